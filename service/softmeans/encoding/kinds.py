"""The kinds of feature: how each is recognised, read from a table and shown again.

A new kind is an entry in `KINDS`, under a name in `FeatureType`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from softmeans.encoding.fuzzy_cells import read_cells
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import (
    DeclaredType,
    level_text,
)
from softmeans.schemas.encoding import Feature, FeatureType
from softmeans.schemas.linguistic import (
    Group,
)
from softmeans.tables.building.build import stray_note
from softmeans.tables.dates import day_of, day_text, days_from_dates
from softmeans.tables.notation import CORNERS, Words
from softmeans.tables.notices import ColumnNotice
from softmeans.tables.table import Column, Table
from softmeans.tables.text import codes_of, take_census
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Flags
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.cuts import DEVIATION, NO_DEVIATION

Shape: TypeAlias = tuple[int, ...]
"""Which of a feature's lines each corner of its trapezoid is, and then its deviation."""

CRISP: Shape = (*CORNERS[1], NO_DEVIATION)
_BOOLEANS = {"false": "0", "true": "1", "no": "0", "yes": "1"}
_A_DATE = "a date such as 2024-01-31"


class Cells(NamedTuple):
    """A column to read cell by cell, as fuzzy numbers and words."""

    column: str
    words: Words


class Pick(NamedTuple):
    """Where a feature is in a table, and what to read it as."""

    column: Column
    type: FeatureType  # A fuzzy number is a "number".
    levels: tuple[str, ...] = ()
    fuzzy: Group | Cells | None = None  # Read in place of `column`, which only stands for it.
    absent: bool = False  # Left out of new rows on purpose, so blank without a word.

    @property
    def has_fuzzy_cells(self) -> bool:
        return self.type == "number" and self.column.type == "fuzzy" and not self.column.is_numeric


class Reading(NamedTuple):
    """One feature's values, unscaled. A crisp number is a fuzzy one that has a single line."""

    lines: list[int | np.ndarray]  # An int is the slot of a line that the table already holds.
    blanks: dict[str, Flags]  # The blank rows of each column that has any.
    notices: Sequence[Notice] = ()
    shape: Shape = CRISP
    unknown_row: int | None = None  # The first with a level that the feature lacks.


class Kind(NamedTuple):
    read: Callable[[Table, Pick], Reading]
    show: Callable[[Feature, float], float | str]  # An unscaled value, as users see it.
    parse: Callable[[Feature, object], float]  # The reverse. Its ValueError says what is wanted.
    recognises: Callable[[Table, Column], bool] = lambda table, column: False


def pick_column(table: Table, column: Column, declared: DeclaredType | None) -> Pick:
    """As its declared type, else as the first kind that recognises it, else as a category."""
    if isinstance(declared, list):
        return Pick(column, "ordered", tuple(declared))
    if declared is not None and declared != "id":
        is_timed = declared == "date" and _has_times(table, column)
        return Pick(column, "datetime" if is_timed else declared)
    for name, kind in KINDS.items():
        if kind.recognises(table, column):
            return Pick(column, name)
    return Pick(column, "category")


def read(table: Table, pick: Pick) -> Reading:
    if pick.absent:
        return Reading([np.full(table.rows, BLANK_CODE if pick.type == "category" else np.nan)], {})
    return KINDS[pick.type].read(table, pick)


def members(group: Group) -> list[str]:
    return group if isinstance(group, list) else [group["mean"], group["sd"]]


def _is_number(table: Table, column: Column) -> bool:
    return column.type == "fuzzy" or (column.storage == "numbers" and column.type != "date")


def _read_number(table: Table, pick: Pick) -> Reading:
    if isinstance(pick.fuzzy, Cells):
        return _read_fuzzy_cells(table, pick.column.name, pick.fuzzy)
    if pick.fuzzy is not None:
        return _read_group(table, pick.fuzzy)
    if pick.column.storage == "numbers":
        return _stored(table, pick.column)
    return _converted(table, pick.column, _numbers_from, "not_a_number", "a number")


def _numbers_from(text: pl.Series) -> pl.Series:
    values = text.str.to_lowercase().replace(_BOOLEANS).cast(pl.Float64, strict=False)
    return values.set(values.is_finite().not_().fill_null(False), None)


def _parse_number(feature: Feature, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("a number")
    return value


def _read_group(table: Table, group: Group) -> Reading:
    columns = [_read_number(table, Pick(table.column(name), "number")) for name in members(group)]
    return Reading(
        [line for column in columns for line in column.lines],
        {name: rows for column in columns for name, rows in column.blanks.items()},
        [notice for column in columns for notice in column.notices],
        (*CORNERS[len(group)], NO_DEVIATION) if isinstance(group, list) else (*CORNERS[1], 1),
    )


def _read_fuzzy_cells(table: Table, name: str, cells: Cells) -> Reading:
    """Corners that are equal in every row share a line."""
    parts = read_cells(table, *cells)
    lines, shape = [parts[0]], [0]
    for corner in parts[1:DEVIATION]:
        if (corner > lines[-1]).any():
            lines.append(corner)
        shape.append(len(lines) - 1)
    blanks = _if_any(name, np.isnan(parts[0]))
    if (parts[DEVIATION] > 0).any():
        return Reading([*lines, parts[DEVIATION]], blanks, shape=(*shape, len(lines)))
    return Reading(lines, blanks, shape=(*shape, NO_DEVIATION))


def _is_date(table: Table, column: Column) -> bool:
    return column.storage == "days" or column.type == "date"


def _has_times(table: Table, column: Column) -> bool:
    return column.storage == "days" and bool(table.statistics.fractions[column.slot])


def _read_date(table: Table, pick: Pick) -> Reading:
    if pick.column.storage == "days":
        return _stored(table, pick.column)
    return _converted(table, pick.column, _days_from, "not_a_date", _A_DATE)


def _days_from(text: pl.Series) -> pl.Series:
    digits = text.str.replace_all("-", "", literal=True)
    return days_from_dates(digits.str.to_date("%Y%m%d", strict=False))


def _show_date(feature: Feature, day: float) -> str:
    return day_text(day, with_time=feature.type == "datetime")


def _parse_date(feature: Feature, value: object) -> float:
    try:
        return day_of(str(value))
    except ValueError:
        raise ValueError(_A_DATE) from None


def levels_of(table: Table, column: Column, limits: Limits) -> tuple[str, ...]:
    if column.storage == "codes":
        return column.levels
    census = take_census(table.text(column.name), limits.max_levels)
    if census.levels is None:
        raise InvalidInputError.at(
            "too_many_levels",
            f"Column {quoted(column.name)} has {census.distinct:,} levels and the limit is "
            f"{limits.max_levels:,}. Leave it out, or raise SOFTMEANS_MAX_LEVELS.",
            column=column.name,
        )
    return census.levels


def _read_category(table: Table, pick: Pick) -> Reading:
    """Each cell's position among the levels."""
    column = pick.column
    if column.storage == "codes" and column.levels == pick.levels:
        return Reading([column.slot], _if_any(column.name, table.codes[column.slot] == BLANK_CODE))
    text = table.text(column.name)
    codes = codes_of(text, pick.levels)
    unknown = (codes == BLANK_CODE) & text.is_not_null().to_numpy()
    if unknown.any():
        # Files differ in how they spell a level: `TRUE` and `true`, `1.50` and `1.5`, `07` and `7`.
        positions = {_plain(level): position for position, level in enumerate(pick.levels)}
        odd = text.filter(unknown)
        spellings = odd.unique().to_list()
        found = np.array([positions.get(_plain(each), BLANK_CODE) for each in spellings])
        codes[unknown] = found[codes_of(odd, spellings)]
        unknown &= codes == BLANK_CODE
    row = int(unknown.argmax()) if unknown.any() else None
    return Reading([codes], _if_any(column.name, codes == BLANK_CODE), unknown_row=row)


def _read_ordered(table: Table, pick: Pick) -> Reading:
    reading = _read_category(table, pick)
    codes = table.codes[line] if isinstance(line := reading.lines[0], int) else line
    return reading._replace(lines=[np.where(codes == BLANK_CODE, np.nan, codes)])


def _plain(level: str) -> str | float:
    try:
        return float(level) if len(level) < 16 else level.strip().casefold()
    except ValueError:
        return level.strip().casefold()


def _show_level(feature: Feature, position: float) -> str:
    return feature.levels[min(max(round(position), 0), len(feature.levels) - 1)]


def _parse_level(feature: Feature, value: object) -> float:
    level = str(level_text(value))
    if level not in feature.levels:
        raise ValueError(f"one of {listed(feature.levels)}")
    return feature.levels.index(level)


KINDS: dict[FeatureType, Kind] = {
    "number": Kind(_read_number, lambda _, value: value, _parse_number, _is_number),
    "datetime": Kind(_read_date, _show_date, _parse_date, _has_times),
    "date": Kind(_read_date, _show_date, _parse_date, _is_date),
    "ordered": Kind(_read_ordered, _show_level, _parse_level),
    "category": Kind(_read_category, _show_level, _parse_level),
}


def _stored(table: Table, column: Column) -> Reading:
    if not column.missing:
        return Reading([column.slot], {})
    blanks = {column.name: np.isnan(table.numbers[column.slot])}
    return Reading([column.slot], blanks, _stray_notices(column.name, column.note))


def _converted(
    table: Table, column: Column, convert: Callable[[pl.Series], pl.Series], code: str, wanted: str
) -> Reading:
    """Convert a column's text. Cells that will not convert are blanks, unless they are half."""
    name = column.name
    if column.missing == table.rows:
        return Reading([np.full(table.rows, np.nan)], {name: np.ones(table.rows, bool)})
    text = table.text(name)
    if column.type == "fuzzy" and not column.is_numeric:
        raise _fuzzy_cell(name, text)
    values, note = convert(text), None
    if (is_stray := values.is_null() & text.is_not_null()).any():
        if is_stray.sum() >= len(values) - values.null_count():
            row = int(is_stray.arg_true()[0])
            raise InvalidInputError.at(
                code,
                f"Row {row}, column {quoted(name)}: {quoted(text[row])} is not {wanted}. "
                "Correct it, or leave it blank.",
                row=row,
                column=name,
            )
        note = stray_note(text.set(~is_stray, None))
    line = values.to_numpy()
    return Reading([line], _if_any(name, np.isnan(line)), _stray_notices(name, note))


def _if_any(name: str, blank: Flags) -> dict[str, Flags]:
    return {name: blank} if blank.any() else {}


def _stray_notices(name: str, note: str | None) -> list[Notice]:
    if note is None:
        return []
    advice = "Correct the data, or declare the column a category in `column_types`."
    return [ColumnNotice("stray_words", f"In column {quoted(name)}, {note}. {advice}", name)]


def _fuzzy_cell(name: str, text: pl.Series) -> InvalidInputError:
    row = int((text.is_not_null() & text.cast(pl.Float64, strict=False).is_null()).arg_true()[0])
    return InvalidInputError.at(
        "nested_cell",
        f"Row {row}, column {quoted(name)}: {quoted(text[row])} is not a single number. Send one "
        "value a cell, `exclude` the column, or use the linguistic algorithm for intervals.",
        row=row,
        column=name,
    )
