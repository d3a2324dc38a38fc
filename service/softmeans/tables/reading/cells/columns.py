"""Deciding whether each text column holds numbers, dates or words."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple

import polars as pl

from softmeans.schemas.upload import NO_OPTIONS, ReadOptions
from softmeans.tables.parallel import map_columns
from softmeans.tables.reading.cells import dates, numbers
from softmeans.tables.reading.cells.numbers import Mark
from softmeans.tables.reading.cells.spellings import FUZZY_START, NUMBER_BLANKS, Kind, kind_of
from softmeans.tables.reading.cells.words import Text, WordColumn, as_words
from softmeans.tables.reading.sheet import Sheet
from softmeans.tables.text import QUICKER_IN_PYTHON

MAY_NAME_ROWS = re.compile(
    r"(?i:(?<![a-z])(id|code|key|ref|sku|version|phone|zip)(?![a-z]))|(?<=[a-z])(I[dD]|Code)$"
)
"""A column so named keeps its spelling too: as an id, `1.10` is not `1.1`."""

_SAMPLED_CELLS = 48
_STRAY_SHARE = 0.05
# With more distinct values than this, numbers are measurements rather than a category's levels.
_MOST_LEVELS = 20


class _Values(NamedTuple):
    cells: pl.Series  # As written, less the blanks.
    readings: numbers.Readings | dates.Readings


def parse_columns(
    frame: pl.DataFrame,
    options: ReadOptions = NO_OPTIONS,
    *,
    marks: Collection[Mark] = (),
    usual_mark: Mark = ".",
    were_floats: Mapping[str, pl.Series | None] = MappingProxyType({}),
) -> Sheet:
    """Type a frame's String columns. `marks` are the decimal marks its other columns showed.

    `were_floats` flags the cells that came as numbers, in a column that also holds text.
    """
    columns, blanks = frame.to_dict(), options.blanks
    found: dict[str, _Values] = {}
    notices = []
    texts = [name for name, cells in columns.items() if cells.dtype == pl.String]
    reads = map_columns(
        lambda name: _read(columns[name], blanks, were_floats.get(name)), texts, frame.height
    )
    for name, read in zip(texts, reads, strict=True):
        if isinstance(read, _Values):
            found[name] = read
        else:
            columns[name], notice = read
            notices.append(notice)

    # What one column proves about the decimal mark or the order of dates settles the others.
    every = [each.readings for each in found.values()]
    seen_marks = {
        each.proven for each in every if isinstance(each, numbers.Readings) and each.proven
    }
    seen_orders = {
        each.proven for each in every if isinstance(each, dates.Readings) and each.proven
    }
    strays, written = {}, {}
    for name, (cells, readings) in found.items():
        if isinstance(readings, dates.Readings):
            columns[name] = dates.settle(cells, readings, options.date_order, seen_orders)
        else:
            columns[name], notice = numbers.settle(
                cells, readings, options.decimal, seen_marks.union(marks), usual_mark
            )
            notices.append(notice)
        if columns[name].null_count() > cells.null_count():
            strays[name] = cells.set(columns[name].is_not_null(), None)
        if MAY_NAME_ROWS.search(name):
            written[name] = cells
    if blanks:
        columns = {name: _without_numbers(cells, blanks) for name, cells in columns.items()}
    return Sheet(
        pl.DataFrame(columns), strays, strays | written, notices=tuple(filter(None, notices))
    )


def _without_numbers(cells: pl.Series, blanks: Collection[str]) -> pl.Series:
    """Blank the codes, such as -999, that the user says are blank."""
    for blank in blanks if cells.dtype.is_numeric() else ():
        with suppress(ValueError):
            cells = cells.set((cells == float(blank)).fill_null(False), None)
    return cells


def _read(
    written: pl.Series, blanks: Collection[str], were_floats: pl.Series | None
) -> _Values | WordColumn:
    """A column's readings as numbers or dates, or else its words."""
    kinds = _sampled(written)
    if not blanks and not kinds["word"] and not kinds["blank"]:
        plain = numbers.read_plain if kinds["number"] else dates.read_plain
        if (sample := kinds["number"] or kinds["date"]) and (readings := plain(written, sample)):
            return _Values(written, readings)

    text = Text.tidied(written).without(blanks)
    if blanks or len(kinds["blank"]) > _SAMPLED_CELLS / 2:
        kinds = _sampled(text.without(text.spelled_as(NUMBER_BLANKS)).cells)
    kind: Kind = "date" if len(kinds["date"]) > len(kinds["number"]) else "number"
    # Only a rough test, since the sample is small.
    if kinds["fuzzy"] or 2 * len(kinds[kind]) <= len(kinds["word"]):
        return as_words(text)

    cells = text.without(text.spelled_as(NUMBER_BLANKS)).cells
    read = dates.read_dates if kind == "date" else numbers.read_numbers
    certain = cells if were_floats is None else numbers.beyond_doubt(cells, were_floats)
    if (readings := read(certain, kinds[kind])) is None:
        return as_words(text)
    one, other = readings[:2]
    values = one if one is other else one.zip_with(one.is_not_null(), other)
    return _Values(cells, readings) if _only_strays_are_left(cells, values) else as_words(text)


def _sampled(cells: pl.Series) -> dict[Kind, list[str]]:
    """Cells from all along a column, by what they look like."""
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    # An odd step, or a column that alternates would show only one of its halves.
    step = len(filled) // _SAMPLED_CELLS | 1
    sample = filled.to_list()[::step] if len(filled) <= QUICKER_IN_PYTHON else list(filled[::step])
    known = {cell: kind_of(cell) for cell in set(sample)}
    kinds: dict[Kind, list[str]] = {"blank": [], "number": [], "date": [], "fuzzy": [], "word": []}
    for cell in sample:
        kinds[known[cell]].append(cell.replace("\xa0", " ").strip())
    return kinds


def _only_strays_are_left(cells: pl.Series, values: pl.Series) -> bool:
    """`1, 2, 3, oops` is a number column with a stray word; `2, 3, 4, 5more` is a category."""
    unread = values.null_count() - cells.null_count()
    if not unread:
        return True
    read = len(values) - values.null_count()
    if read <= unread or cells.str.contains(FUZZY_START).any():
        return False
    return unread <= max(1, _STRAY_SHARE * (read + unread)) or values.n_unique() > _MOST_LEVELS
