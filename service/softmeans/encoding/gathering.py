"""Gathering the picked features into arrays, with the rows' blanks and weights.

The table's own numbers are not copied, unless some column has to be converted or rows are dropped.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from softmeans.encoding.kinds import read
from softmeans.encoding.picks import CRISP, FuzzyCells, Pick, Reading, Shape
from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import Missing
from softmeans.tables.statistics import UNWEIGHTED
from softmeans.tables.table import Table
from softmeans.wording import counted, joined, listed, quoted
from softmeans_algorithms.core.arrays import Codes, Flags, Floats, Indices
from softmeans_algorithms.core.points import BLANK_CODE, Points, precision_for
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.cuts import NO_DEVIATION, FuzzyRows

# Within these, weighted sums of squares neither overflow nor vanish.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100


class Blanks(NamedTuple):
    by_column: Mapping[str, Flags] = MappingProxyType({})  # For each column that has any.
    empty_rows: Flags | None = None  # Those with no value at all, if there are any to leave out.

    def take(self, rows: Indices) -> "Blanks":
        empty = None if self.empty_rows is None else self.empty_rows[rows]
        return Blanks({name: flags[rows] for name, flags in self.by_column.items()}, empty)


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

    def all_blanks(self, *, empty_rows: bool = True) -> Blanks:
        if not (self.blanks and empty_rows):
            return Blanks(self.blanks)
        empty = np.ones(self.values.shape[1], np.bool_)
        for line in chain((self.values[line] for line in self.lines), self.codes):
            empty &= np.isnan(line) if line.dtype.kind == "f" else line == BLANK_CODE
            if not empty.any():
                return Blanks(self.blanks)
        return Blanks(self.blanks, empty)

    def take(self, rows: Indices) -> "Gathered":
        """A copy of the given rows."""
        values = np.empty((len(self.lines), len(rows)))
        for kept, line in zip(values, self.lines, strict=True):
            kept[:] = self.values[line].take(rows)
        return self._replace(
            values=values,
            lines=np.arange(len(values)),
            has_blank_numbers=bool(np.isnan(values.min(initial=0))),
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
        doubles = self._replace(values=np.asarray(self.values, np.float64))
        return FuzzyRows.of(doubles.points(), np.array(parts, np.intp))


def gather(table: Table, picks: Sequence[Pick]) -> Gathered:
    """Read each pick as its kind. Ordered and category picks bring their levels."""
    # Complete number columns need no reading. Cells are slow to parse, so other faults come first.
    unread: dict[object, list[int]] = {}
    for at, pick in enumerate(picks):
        column = pick.column
        is_stored = pick.type == "number" and column.storage == "numbers" and not pick.blanks
        if not is_stored or column.missing or pick.is_split:
            unread.setdefault((column.name, pick.type) if pick.is_split else at, []).append(at)
    readings: dict[int, Reading] = {}
    blanks, unknown_levels = {}, {}
    notices: list[Notice] = []
    for places in sorted(
        unread.values(), key=lambda each: isinstance(picks[each[0]].fuzzy, FuzzyCells)
    ):
        readings |= zip(places, read(table, [picks[at] for at in places]), strict=True)
        reading = readings[places[0]]
        blanks.update(reading.blanks)
        notices += reading.notices
        if reading.unknown_row is not None:
            unknown_levels[picks[places[0]].column.name] = reading.unknown_row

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
    needed, rows = stored.dtype, stored.shape[1]
    if needed.kind == "f":  # Only many columns of float32, all as they came, stay so.
        needed = precision_for(needed if len(slots) == len(lines) else float, len(lines), rows)
    if len(slots) == len(lines) and needed == stored.dtype:
        return stored, slots
    copied = [stored[line] if isinstance(line, int) else line for line in lines]
    return np.array(copied, needed).reshape(len(lines), rows), list(range(len(lines)))


def rows_to_keep(
    blanks: Blanks, missing: Missing, *, needs_rows: bool = True
) -> tuple[Indices | None, list[Notice]]:
    """The rows to keep, or None for all."""
    columns, empty = blanks
    if not columns:
        return None, []
    incomplete = reduce(np.logical_or, columns.values())
    if missing == "error":
        row = int(incomplete.argmax())
        name = next(name for name, flags in columns.items() if flags[row])
        raise InvalidInputError.at(
            "missing_value",
            f"Row {row}, column {quoted(name)} is blank or unreadable "
            f"({counted(int(incomplete.sum()), 'row')} in all). Fill the cells in, or set "
            '`missing` to "keep" or "drop".',
            row=row,
            column=name,
        )
    notices, dropped, what = [], incomplete, f"blanks in {listed(list(columns))}"
    if missing == "keep":
        if (placed := incomplete if empty is None else incomplete & ~empty).any():
            found = f"{rows_that_have(placed)} {what}. A row is placed by the cells it has."
            notices.append(Notice("missing_values", found))
        if empty is None:
            return None, notices
        dropped, what = empty, "no value in any column used"
    if needs_rows and dropped.all():
        raise InvalidInputError.at(
            "no_rows",
            f"Every row has {what}, so none is left. Leave out the emptiest columns, or set "
            '`missing` to "keep".',
            field="missing",
        )
    found = f"{rows_that_have(dropped)} {what}. Such rows were dropped."
    return np.flatnonzero(~dropped), [*notices, Notice("rows_dropped", found)]


def rows_that_have(flags: Flags, kept: Indices | None = None) -> str:
    """The start of a sentence about the flagged rows, which are among the `kept` ones."""
    rows = np.flatnonzero(flags) if kept is None else kept[flags]
    numbers = joined([str(row) for row in rows[:100]], len(rows))
    return f"Row {numbers} has" if len(rows) == 1 else f"{len(rows):,} rows ({numbers}) have"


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
