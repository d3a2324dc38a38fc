"""The kinds of feature: how each is read from a table, shown again, and parsed in a request.

`tables.kinds` recognises a column as one of them. A new kind is an entry there and one in `KINDS`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from softmeans.encoding import compounds
from softmeans.encoding.fuzzy_cells import read_cells
from softmeans.encoding.picks import FuzzyCells, Pick, Reading, if_any
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import DeclaredType, Periodic, level_text
from softmeans.schemas.encoding import Feature, FeatureType, Part
from softmeans.schemas.linguistic import Group
from softmeans.tables.cells.columns import Unit, read_as, stray_note
from softmeans.tables.cells.dates import read_clock
from softmeans.tables.notation import CORNERS
from softmeans.tables.table import Column, ColumnNotice, Table
from softmeans.tables.text import SECONDS_A_DAY, codes_of, day_of, day_text, take_census
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.cuts import DEVIATION, NO_DEVIATION

_BOOLEANS = {"false": "0", "true": "1", "no": "0", "yes": "1"}
_UNTICKED = ["0", "false", "f", "no", "n", "nein", "non", "não", "off", "unchecked", "-", "否", "☐"]
_WANTED: dict[Unit, str] = {
    "number": "a number",
    "date": "a date such as 2024-01-31",
    "time": "a time such as 17:20",
}
_TYPES: dict[str, FeatureType] = {
    "tags": "tag",
    "vector": "number",
    "fuzzy": "number",
    **{same: same for same in ("number", "date", "time", "flag", "ordered", "category")},
}


class Kind(NamedTuple):
    # Gives a line for each of the parts, if its column has any.
    read: Callable[[Table, Pick, Sequence[Part]], Reading]
    show: Callable[[Feature, float], float | str]  # An unscaled value, as users see it.
    parse: Callable[[Feature, object], float]  # The reverse. Its ValueError says what is wanted.


def pick_column(table: Table, column: Column, declared: DeclaredType | None) -> Pick:
    """As its declared type, or else as it was recognised."""
    if isinstance(declared, list):
        blanks = tuple(cell for cell in column.blanks if cell not in declared)
        return Pick(column, "ordered", tuple(declared), blanks=blanks)
    if isinstance(declared, Periodic) and column.type != "time":
        part = Part(column=column.name, index=0, count=2, period=declared.period)
        return Pick(column, "periodic", blanks=column.blanks, part=part)
    name = declared if isinstance(declared, str) else column.type
    stored: FeatureType = "number" if column.storage == "numbers" else "category"
    kind = _TYPES.get(name, "date" if column.storage == "days" else stored)
    if kind == "date" and column.storage == "days" and table.statistics.fractions[column.slot]:
        return Pick(column, "datetime")
    if kind == "time":
        return Pick(
            column, kind, part=Part(column=column.name, index=0, count=2, period=SECONDS_A_DAY)
        )
    if name == "vector" and (column.vector or not column.is_numeric):
        vector = column.vector or column.name
        members = table.vectors.get(vector, {column.name: 0})
        return Pick(
            column, kind, part=Part(column=vector, index=members[column.name], count=len(members))
        )
    if declared is None:
        return Pick(column, kind, column.order, blanks=column.blanks)
    return Pick(column, kind)


def completed(table: Table, pick: Pick, limits: Limits) -> list[Pick]:
    """A fit's pick with its levels, or else as one pick for each feature that its cells hold."""
    if pick.type == "category":
        return [pick._replace(levels=_levels_of(table, pick.column, limits))]
    if pick.type == "tag":
        parts = compounds.tag_parts(table, pick)
    elif pick.part is None or not pick.is_split:
        return [pick]
    elif pick.type == "number":
        parts = compounds.vector_parts(table, pick, limits)
    else:
        parts = [pick.part, pick.part.model_copy(update={"index": 1})]
    return [pick._replace(part=part) for part in parts]


def read(table: Table, picks: Sequence[Pick]) -> list[Reading]:
    """One pick, or all those that split one column."""
    pick = picks[0]
    if pick.absent:
        line = np.full(table.rows, BLANK_CODE if pick.type == "category" else np.nan)
        return [Reading([line], {})] * len(picks)
    parts = [each.part for each in picks if each.part and each.is_split]
    whole = KINDS[pick.type].read(table, pick, parts)
    if not parts:
        return [whole]
    rest = [Reading([line], whole.blanks) for line in whole.lines[1:]]
    return [whole._replace(lines=whole.lines[:1]), *rest]


def members(group: Group) -> list[str]:
    return group if isinstance(group, list) else [group["mean"], group["sd"]]


def _read_number(table: Table, pick: Pick, parts: Sequence[Part] = ()) -> Reading:
    if parts:
        return compounds.read_vector(table, pick, parts)
    if isinstance(pick.fuzzy, FuzzyCells):
        return _read_fuzzy_cells(table, pick.column.name, pick.fuzzy)
    if pick.fuzzy is not None:
        return _read_group(table, pick.fuzzy)
    column = pick.column
    reading = _in_unit(table, column, "number")
    if not pick.blanks:
        return reading
    line = _line(table, reading)
    codes = [code for code in map(_plain, pick.blanks) if isinstance(code, float)]
    line = np.where(np.isin(line, codes), np.nan, line)
    return reading._replace(lines=[line], blanks=if_any(column.name, np.isnan(line)))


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


def _read_fuzzy_cells(table: Table, name: str, cells: FuzzyCells) -> Reading:
    """Corners that are equal in every row share a line."""
    parts = read_cells(table, *cells)
    lines, shape = [parts[0]], [0]
    for corner in parts[1:DEVIATION]:
        if (corner > lines[-1]).any():
            lines.append(corner)
        shape.append(len(lines) - 1)
    blanks = if_any(name, np.isnan(parts[0]))
    if (parts[DEVIATION] > 0).any():
        return Reading([*lines, parts[DEVIATION]], blanks, shape=(*shape, len(lines)))
    return Reading(lines, blanks, shape=(*shape, NO_DEVIATION))


def _read_date(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    return _in_unit(table, pick.column, "date")


def _show_date(feature: Feature, day: float) -> str:
    return day_text(day, with_time=feature.type == "datetime")


def _parse_date(feature: Feature, value: object) -> float:
    try:
        return day_of(str(value))
    except ValueError:
        raise ValueError(_WANTED["date"]) from None


def _read_circle(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    if pick.type == "time":
        reading = _in_unit(table, pick.column, "time")
    else:
        is_date = pick.column.storage == "days"
        reading = _in_unit(table, pick.column, "date") if is_date else _read_number(table, pick)
    period = parts[0].period or 1
    angles = _line(table, reading) % period * (2 * np.pi / period)
    return reading._replace(lines=[np.cos(angles), np.sin(angles)])


def _show_time(feature: Feature, seconds: float) -> float | str:
    if feature.part and feature.part.index:
        return seconds  # The concentration.
    minutes, second = divmod(round(seconds) % SECONDS_A_DAY, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def _parse_time(feature: Feature, value: object) -> float:
    if feature.part and feature.part.index:
        return _parse_number(feature, value)
    seconds = float(read_clock(pl.Series([str(value)]))[0])
    if np.isnan(seconds):
        raise ValueError(_WANTED["time"])
    return seconds


def _read_flag(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    text = table.text(pick.column.name, as_read=True)
    ticked = text.is_not_null() & ~text.str.to_lowercase().is_in(_UNTICKED).fill_null(True)
    return Reading([ticked.to_numpy().astype(np.float64)], {})


def _parse_share(feature: Feature, value: object) -> float:
    if not isinstance(value, int | float):
        raise ValueError("a share from 0 to 1, or true or false")
    return float(value)


def _levels_of(table: Table, column: Column, limits: Limits) -> tuple[str, ...]:
    if column.storage == "codes":
        return column.levels
    census = take_census(table.text(column.name), limits.max_levels)
    if census.counts is None:
        raise InvalidInputError.at(
            "too_many_levels",
            f"Column {quoted(column.name)} has {census.distinct:,} levels and the limit is "
            f"{limits.max_levels:,}. Leave it out, or raise SOFTMEANS_MAX_LEVELS.",
            column=column.name,
        )
    return tuple(census.counts)


def _read_category(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    """Each cell's position among the levels."""
    column, name = pick.column, pick.column.name
    if column.storage == "codes" and column.levels == pick.levels:
        return Reading([column.slot], if_any(name, table.codes[column.slot] == BLANK_CODE))
    text = table.text(name)
    codes = codes_of(text, pick.levels)
    unknown = (codes == BLANK_CODE) & text.is_not_null().to_numpy()
    if unknown.any():
        # Files differ in how they spell a level: `TRUE` and `true`, `1.50` and `1.5`, `07` and `7`.
        known = dict.fromkeys(map(_plain, pick.blanks), BLANK_CODE)
        known |= {_plain(level): position for position, level in enumerate(pick.levels)}
        for cells in (text, table.text(name, as_read=True))[: 1 + column.is_numeric]:
            odd, rows = cells.filter(unknown), np.flatnonzero(unknown)
            spellings = odd.unique().to_list()
            found = [known.get(_plain(each), len(pick.levels)) for each in spellings]
            positions = np.array(found, np.int32)[codes_of(odd, spellings)]
            unknown[rows] = positions == len(pick.levels)
            codes[rows] = np.where(unknown[rows], BLANK_CODE, positions)
    row = int(unknown.argmax()) if unknown.any() else None
    return Reading([codes], if_any(name, codes == BLANK_CODE), unknown_row=row)


def _read_ordered(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    reading = _read_category(table, pick, parts)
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


def _as_it_is(feature: Feature, value: float) -> float:
    return value


KINDS: dict[FeatureType, Kind] = {
    "number": Kind(_read_number, _as_it_is, _parse_number),
    "date": Kind(_read_date, _show_date, _parse_date),
    "datetime": Kind(_read_date, _show_date, _parse_date),
    "time": Kind(_read_circle, _show_time, _parse_time),
    "periodic": Kind(_read_circle, _as_it_is, _parse_number),
    "flag": Kind(_read_flag, _as_it_is, _parse_share),
    "tag": Kind(compounds.read_tags, _as_it_is, _parse_share),
    "ordered": Kind(_read_ordered, _show_level, _parse_level),
    "category": Kind(_read_category, _show_level, _parse_level),
}


def _line(table: Table, reading: Reading) -> Floats:
    line = reading.lines[0]
    return np.asarray(table.numbers[line] if isinstance(line, int) else line, np.float64)


def _in_unit(table: Table, column: Column, unit: Unit) -> Reading:
    """The table's own line, if it is of that unit."""
    stored = {"number": column.storage == "numbers", "date": column.storage == "days"}
    if not stored.get(unit, column.type == "time"):
        return _converted(table, column, unit)
    if not column.missing:
        return Reading([column.slot], {})
    blanks = {column.name: np.isnan(table.numbers[column.slot])}
    return Reading([column.slot], blanks, _stray_notices(column.name, column.note))


def _converted(table: Table, column: Column, unit: Unit) -> Reading:
    """Read a column's text anew. Cells that will not read are blanks, unless they are half."""
    name = column.name
    if column.missing == table.rows:
        return Reading([np.full(table.rows, np.nan)], {name: np.ones(table.rows, bool)})
    text = table.text(name)
    if column.type == "fuzzy" and not column.is_numeric:
        raise _fuzzy_cell(name, text)
    answers = text.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
    found = read_as(name, answers.zip_with(answers.is_not_null(), text), unit)
    line, note = np.where(np.isinf(found.values), np.nan, found.values), None
    if (strays := found._replace(values=line).strays) is not None:
        if strays.count() >= np.count_nonzero(~np.isnan(line)):
            row = int(strays.is_not_null().arg_true()[0])
            raise InvalidInputError.at(
                f"not_a_{unit}",
                f"Row {row}, column {quoted(name)}: {quoted(text[row])} is not {_WANTED[unit]}. "
                "Correct it, or leave it blank.",
                row=row,
                column=name,
            )
        note = stray_note(strays)
    return Reading([line], if_any(name, np.isnan(line)), _stray_notices(name, note))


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
