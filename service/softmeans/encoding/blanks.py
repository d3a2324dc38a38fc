"""What becomes of rows with blank cells."""

from collections.abc import Mapping

import numpy as np

from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import Missing
from softmeans.wording import counted, joined, listed, quoted
from softmeans_algorithms.core.arrays import Flags, Indices
from softmeans_algorithms.core.results import Notice


def rows_to_keep(
    blanks: Mapping[str, Flags], missing: Missing, *, needs_rows: bool = True
) -> tuple[Indices | None, list[Notice]]:
    """The rows to keep, or None for all. `blanks` flags the rows of each column that has any."""
    if not blanks:
        return None, []
    incomplete = np.zeros_like(next(iter(blanks.values())))
    for flags in blanks.values():
        incomplete |= flags
    rows = np.flatnonzero(incomplete)
    if missing == "error":
        row = int(rows[0])
        name = next(name for name, flags in blanks.items() if flags[row])
        raise InvalidInputError.at(
            "missing_value",
            f"Row {row}, column {quoted(name)} is blank or unreadable ({counted(len(rows), 'row')} "
            'in all). Fill the cells in, or set `missing` to "keep" or "drop".',
            row=row,
            column=name,
        )
    numbers = joined([str(row) for row in rows[:100]], len(rows))
    which = f"row {numbers} has" if len(rows) == 1 else f"{len(rows):,} rows ({numbers}) have"
    found = f"{which.capitalize()} blanks in {listed(list(blanks))}."
    if missing == "keep":
        handling = "A row is placed by the cells it has; with none, it is shared equally."
        return None, [Notice("missing_values", f"{found} {handling}")]
    if needs_rows and len(rows) == len(incomplete):
        raise InvalidInputError.at(
            "no_rows",
            f"Every row has a blank in {listed(list(blanks))}, so none is left. Leave out the "
            'emptiest columns, or set `missing` to "keep".',
            field="missing",
        )
    return np.flatnonzero(~incomplete), [Notice("rows_dropped", f"{found} Such rows were dropped.")]
