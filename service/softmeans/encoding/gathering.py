"""Gathering the picked features into arrays, with the rows' blanks and weights.

The table's own numbers are not copied, unless some column has to be converted or rows are dropped.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from softmeans.encoding.kinds import CRISP, Cells, Pick, Shape, read
from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import Missing
from softmeans.tables.statistics import UNWEIGHTED
from softmeans.tables.table import Table
from softmeans.wording import counted, joined, listed, quoted
from softmeans_algorithms.core.arrays import Codes, Flags, Floats, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.cuts import NO_DEVIATION, FuzzyRows

# Within these, weighted sums of squares neither overflow nor vanish.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100


class Gathered(NamedTuple):
    """Features in their own units."""

    values: Floats
    lines: Indices  # The lines of `values` that the numeric features take, one after another.
    shapes: list[Shape]  # One for each numeric feature.
    has_blank_numbers: bool
    codes: Codes
    level_counts: list[int]
    blanks: dict[str, Flags]  # The blank rows of each column that has any.
    unknown_levels: dict[str, int]  # The first row with a level that a feature lacks.
    notices: list[Notice]
    weights: Floats = UNWEIGHTED

    def only_complete(self, rows: Indices) -> "Gathered":
        """A copy of the given rows, which have no blanks."""
        values = np.empty((len(self.lines), len(rows)))
        for kept, line in zip(values, self.lines, strict=True):
            self.values[line].take(rows, out=kept, mode="clip")
        return self._replace(
            values=values,
            lines=np.arange(len(values)),
            has_blank_numbers=False,
            codes=self.codes.take(rows, axis=1),
        )

    def points(self, offset: Floats | None = None, factor: Floats | None = None) -> Points:
        return Points.from_columns(
            self.values,
            has_blanks=self.has_blank_numbers,
            columns=self.lines,
            offset=offset,
            factor=factor,
            codes=self.codes,
            level_counts=self.level_counts,
            weights=self.weights,
        )

    def fuzzy_rows(self) -> FuzzyRows:
        lines, parts, first = self.lines.tolist(), [], 0
        for shape in self.shapes:
            parts.append([at if at == NO_DEVIATION else lines[first + at] for at in shape])
            first += max(shape) + 1
        return FuzzyRows.unscaled(
            self.values, np.array(parts, np.intp), self.has_blank_numbers, self.weights
        )


def gather(table: Table, picks: Sequence[Pick]) -> Gathered:
    """Read each pick as its kind. Ordered and category picks bring their levels."""
    # Complete number columns need no reading. Cells are slow to parse, so other faults come first.
    unread = [
        (isinstance(pick.fuzzy, Cells), at)
        for at, pick in enumerate(picks)
        if pick.type != "number" or pick.column.storage != "numbers" or pick.column.missing
    ]
    readings, blanks, unknown_levels = {}, {}, {}
    notices: list[Notice] = []
    for _, at in sorted(unread):
        readings[at] = reading = read(table, picks[at])
        blanks.update(reading.blanks)
        notices += reading.notices
        if reading.unknown_row is not None:
            unknown_levels[picks[at].column.name] = reading.unknown_row

    numbers: list[int | Floats] = []
    shapes, categories, level_counts, has_blanks = [], [], [], False
    for at, pick in enumerate(picks):
        if at not in readings:
            numbers.append(pick.column.slot)
            shapes.append(CRISP)
        elif pick.type == "category":
            categories += readings[at].lines
            level_counts.append(len(pick.levels))
        else:
            numbers += readings[at].lines
            shapes.append(readings[at].shape)
            has_blanks = has_blanks or pick.absent or bool(readings[at].blanks)
    values, lines = _matrix(table.numbers, numbers)
    codes, slots = _matrix(table.codes, categories)
    if slots != list(range(len(codes))):
        codes = codes[slots]
    return Gathered(
        values,
        np.array(lines, np.intp),
        shapes,
        has_blanks,
        codes,
        level_counts,
        blanks,
        unknown_levels,
        notices,
    )


def _matrix(stored: np.ndarray, lines: list[int | np.ndarray]) -> tuple[np.ndarray, list[int]]:
    """A matrix with the lines in it, and their places: the table's own, if it has them all."""
    slots = [line for line in lines if isinstance(line, int)]
    if len(slots) == len(lines):
        return stored, slots
    copied = [stored[line] if isinstance(line, int) else line for line in lines]
    return np.array(copied, stored.dtype), list(range(len(lines)))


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


def read_weights(table: Table, name: str, kept: Indices | None) -> Floats:
    """The checked `weight_column` for the kept rows."""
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
    return np.require(weights, requirements="W")  # Kernels compile anew for read-only arrays.


def _bad_weights(name: str, detail: str, row: int | None = None) -> InvalidInputError:
    return InvalidInputError.at("bad_weight", detail, field="weight_column", row=row, column=name)
