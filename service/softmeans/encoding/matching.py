"""Finding a model's features among the columns of new rows."""

from collections.abc import Collection, Sequence

from softmeans.errors import Fault, InvalidInputError
from softmeans.tables.table import Column, Table
from softmeans.wording import counted, listed, quoted


def match_columns(
    table: Table, names: Sequence[str], absent: Collection[str] = ()
) -> dict[str, Column]:
    """The column for each name not in `absent`. Rows that came without names match by position."""
    needed = [name for name in names if name not in absent]
    lacking = [name for name in needed if name not in table]
    if not lacking:
        return {name: table.column(name) for name in needed}
    if not table.named:
        for expected in (needed, names):
            if len(expected) == len(table.columns):
                return dict(zip(expected, table.columns, strict=True))
        advice = (
            f"The rows have {counted(len(table.columns), 'unnamed cell')}: name them in `columns`, "
            f"or send exactly {listed(needed)}, in that order."
        )
    else:
        advice = f"Their columns are {listed(table.names)}. Send null where a value is unknown."
    raise InvalidInputError(
        "missing_feature",
        f"The model needs {listed(lacking)}, which the rows lack. {advice}",
        [Fault(f"Column {quoted(name)} is missing.", column=name) for name in lacking[:20]],
    )
