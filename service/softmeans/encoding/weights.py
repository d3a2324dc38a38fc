"""The weights of the rows."""

from softmeans.errors import InvalidInputError
from softmeans.tables.statistics import UNWEIGHTED
from softmeans.tables.table import Table
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats, Indices

# Within these, weighted sums of squares neither overflow nor vanish.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100


def read_weights(table: Table, name: str | None, kept: Indices | None = None) -> Floats:
    """The checked `weight_column` for the kept rows; empty if there is none."""
    if name is None:
        return UNWEIGHTED
    if table.column(name, "weight_column").storage != "numbers":
        raise _bad_weights(name, f"`weight_column` names {quoted(name)}, which is not numbers.")
    weights = table.values(name) if kept is None else table.values(name)[kept]
    usable = (weights >= 0) & (weights <= _HEAVIEST)
    if not usable.all():
        row = int(usable.argmin() if kept is None else kept[usable.argmin()])
        cell = table.cell(name, row)
        raise _bad_weights(
            name,
            f"Row {row}, column {quoted(name)}: {'a blank' if cell is None else quoted(cell)} "
            f"is no weight. Use a number from 0 to {_HEAVIEST:g}.",
            row,
        )
    if weights.max() < _LIGHTEST:
        raise _bad_weights(name, f"Every weight in {quoted(name)} is 0. Give some rows a weight.")
    return weights


def _bad_weights(name: str, detail: str, row: int | None = None) -> InvalidInputError:
    return InvalidInputError.at("bad_weight", detail, field="weight_column", row=row, column=name)
