"""Deciding whether each text column holds numbers, dates or words."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from service.schemas.upload import ReadOptions
from service.tables.reading import dates, numbers
from service.tables.reading.numbers import Mark
from service.tables.reading.sheet import Sheet
from service.tables.reading.spellings import BLANKS, FUZZY_START, NUMBER_BLANKS, Kind, kind_of

_NO_OPTIONS = ReadOptions()
_SAMPLED_CELLS = 48
_CHECKED_IN_PYTHON = 2_000  # Below this many cells, that is quicker than one call to polars.
_STRAY_SHARE = 0.05
# With more distinct values than this, numbers are measurements rather than a category's levels.
_MOST_LEVELS = 20
_TWO_CAPITALS = re.compile("[A-Z]{2}")


def parse_columns(
    frame: pl.DataFrame,
    options: ReadOptions = _NO_OPTIONS,
    *,
    marks: Collection[Mark] = (),
    usual_mark: Mark = ".",
) -> Sheet:
    """Type a frame's String columns. `marks` are the decimal marks its other columns showed."""
    columns = {name: _without_blanks(cells, options) for name, cells in frame.to_dict().items()}
    found = {name: _read(cells) for name, cells in columns.items() if cells.dtype == pl.String}
    all_readings = [each[1] for each in found.values() if each]
    seen_marks = {r.proven for r in all_readings if isinstance(r, numbers.Readings) and r.proven}
    seen_orders = {r.proven for r in all_readings if isinstance(r, dates.Readings) and r.proven}

    strays, notices = {}, []
    for name, each in found.items():
        if each is None:
            columns[name] = _words(columns[name])
            continue
        cells, readings = each
        if isinstance(readings, numbers.Readings):
            values, notice = numbers.settle(
                cells, readings, options.decimal, seen_marks.union(marks), usual_mark
            )
            notices += [notice] if notice else []
        else:
            values = dates.settle(cells, readings, options.date_order, seen_orders)
        if values.null_count() > cells.null_count():
            strays[name] = cells.set(values.is_not_null(), None)
        columns[name] = values
    return Sheet(pl.DataFrame(columns), strays, notices=tuple(notices))


def _without_blanks(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Trim text, and blank what the user says is blank."""
    if cells.dtype == pl.String:
        if len(cells) > _CHECKED_IN_PYTHON or not all(map(_is_tidy, set(cells.to_list()))):
            cells = _tidied(cells)
        return cells.set(cells.is_in(options.blanks), None) if options.blanks else cells
    if cells.dtype.is_numeric():
        for blank in options.blanks:
            with suppress(ValueError):
                cells = cells.set((cells == float(blank)).fill_null(False), None)
    return cells


def _is_tidy(cell: str | None) -> bool:
    return cell is None or (
        cell == cell.strip() and cell.isprintable() and unicodedata.is_normalized("NFC", cell)
    )


def _tidied(cells: pl.Series) -> pl.Series:
    """Cells that look the same become the same."""
    if cells.str.contains(r"[^ -~]").any():
        cells = cells.str.normalize("NFC").str.replace_many(
            ["\r\n", "\xa0", "\u200b", "\ufeff", "\0"], ["\n", " ", "", "", ""]
        )
    return cells.str.strip_chars()


def _read(cells: pl.Series) -> tuple[pl.Series, numbers.Readings | dates.Readings] | None:
    """The cells less their blanks, and their readings; or None if the column holds words."""
    kinds = _sampled(cells)
    if kinds["blank"] and not kinds["number"] + kinds["date"] + kinds["word"]:
        kinds = _sampled(_blanked(cells, NUMBER_BLANKS))
    kind: Kind = "date" if len(kinds["date"]) > len(kinds["number"]) else "number"
    # Only a rough test, since the sample is small.
    if kinds["fuzzy"] or 2 * len(kinds[kind]) <= len(kinds["word"]):
        return None

    cells = _blanked(cells, NUMBER_BLANKS)
    read = dates.read_dates if kind == "date" else numbers.read_numbers
    readings = read(cells, kinds[kind])
    if readings is None:
        return None
    one, other = readings[:2]
    values = one if one is other else one.zip_with(one.is_not_null(), other)
    return (cells, readings) if _only_strays_are_left(cells, values) else None


def _sampled(cells: pl.Series) -> dict[Kind, list[str]]:
    """Distinct cells from all along a column, by what they look like."""
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    step = max(1, len(filled) // _SAMPLED_CELLS)
    kinds: dict[Kind, list[str]] = {"blank": [], "number": [], "date": [], "fuzzy": [], "word": []}
    sample = filled.to_list()[::step] if len(filled) <= _CHECKED_IN_PYTHON else filled[::step]
    known: dict[str, Kind] = {}
    for cell in sample:
        if cell not in known:
            known[cell] = kind_of(cell)
        kinds[known[cell]].append(cell)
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


def _words(cells: pl.Series) -> pl.Series:
    levels = _short_levels(cells)
    # Beside EU and AS, NA is North America; beside Cl and Mg, Na is sodium.
    is_code = (
        "NA" in levels and len(levels) > 2 and all(map(_TWO_CAPITALS.fullmatch, levels - {""}))
    )
    if is_code and cells.str.len_bytes().max() == len("NA"):
        return _blanked(cells, BLANKS - {"na"})
    return _blanked(cells, BLANKS, spared={"Na", "Nan", "Nat", "Null"})


def _short_levels(cells: pl.Series) -> set[str]:
    """The distinct cells, or in a long column just those that are short enough to be a blank."""
    if len(cells) > _CHECKED_IN_PYTHON:
        cells = cells.filter(cells.str.contains(r"^[^0-9]{0,9}$|^#DIV/0!$")).unique()
    return set(cells.to_list()) - {None}


def _blanked(cells: pl.Series, blanks: Collection[str], spared: Collection[str] = ()) -> pl.Series:
    present = [c for c in _short_levels(cells) if c.lower() in blanks and c not in spared]
    return cells.set(cells.is_in(present).fill_null(False), None) if present else cells
