"""Deciding, from all of a column's cells, whether it holds numbers, dates, times or words."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from softmeans.schemas.upload import ReadOptions
from softmeans.tables.cells import dates, numbers
from softmeans.tables.cells.lists import are_option_codes
from softmeans.tables.cells.sheet import Cells, Mark, Precedent, Sheet, Source
from softmeans.tables.cells.spellings import LIST_START, NUMBER_BLANKS, Look, look_of
from softmeans.tables.cells.words import Words
from softmeans.tables.text import (
    FIRST_DAY,
    LAST_DAY,
    QUICKER_IN_PYTHON,
    SECONDS_A_DAY,
    Places,
    as_text,
    count_levels,
    days_from_dates,
    sample_of,
    scattered,
)
from softmeans.wording import counted, quoted
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.threads import map_split

Unit: TypeAlias = Literal["number", "date", "time"]

_STRAY_SHARE = 0.05
# With more distinct values than this, numbers are measurements rather than a category's levels.
_MOST_LEVELS = 20
_MOST_STEPS = 11
# With fewer, the time goes on Python, which threads cannot share.
_ROWS_WORTH_THREADS = 50_000


class Values(NamedTuple):
    """A column of numbers, of days since 1970, or of seconds since midnight."""

    values: Floats
    unit: Unit = "number"
    written: pl.Series | None = None  # The cells that are not plain, and null in other rows.
    places: Places | None = None  # If some plain cell is padded.
    guess: str | None = None
    doubt: str | None = None  # About its decimal mark.

    @property
    def strays(self) -> pl.Series | None:
        """The cells that could not be read, and null in other rows."""
        if self.written is None:
            return None
        unread = self.written.is_not_null() & pl.Series(np.isnan(self.values))
        return self.written.set(~unread, None) if unread.any() else None


class Text(NamedTuple):
    cells: pl.Series  # Words, or short lists of numbers.
    counts: Counter[str] | None = None
    doubt: str | None = None  # About its spellings.


class _Open(NamedTuple):
    """A column whose reading may hang on what the others prove."""

    cells: Cells
    readings: numbers.Numbers | dates.Dates


def read_columns(
    names: Sequence[str], sheet: Sheet, options: ReadOptions, like: Precedent
) -> tuple[list[Values | Text], dict[str, str]]:
    """What one column proves about the decimal mark or the order of dates settles the others.

    Also returns what they proved, for `Precedent.reading`.
    """

    def read(at: int) -> Values | Text | _Open:
        column, levels = sheet.columns[at], like.levels.get(names[at], ())
        if isinstance(column, Cells) and any(level.lower() in NUMBER_BLANKS for level in levels):
            return _as_words(Words.tidied(column.text(), options.blanks), levels)
        return _read(column, options)

    found = map_split(read, range(len(names)), threading_cost(sheet.rows, len(names)))
    proofs = {each.readings.proven for each in found if isinstance(each, _Open)}

    def proved(field: str, choices: tuple[Any, ...]) -> list[Any]:
        own = [each for each in choices if each in proofs]
        return own or [each for each in choices if each == like.reading.get(field)]

    marks = proved("usual_decimal", get_args(Mark))
    orders = proved("usual_date_order", get_args(dates.Order))
    columns = [
        _settled(name, each, options, marks, orders, sheet.usual_mark)
        if isinstance(each, _Open)
        else each
        for name, each in zip(names, found, strict=True)
    ]
    usual = {"usual_decimal": marks, "usual_date_order": orders}
    return columns, {field: seen[0] for field, seen in usual.items() if len(seen) == 1}


def read_as(name: str, text: pl.Series, unit: Unit) -> Values:
    """Text that a request or a model says is of this unit, however few of its cells are."""
    words = Words.tidied(text).among_numbers().cells
    if unit == "time":
        return Values(dates.read_clock(words), unit, words)
    if unit == "date":
        cells = Cells.of_words(words)
        dashed = words.str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", "${1}-${2}-${3}")
        read = _Open(cells, dates.read_dates(dashed, sample_of(dashed)))
    else:
        cells = Cells.of_words(words).scanned()
        read = _Open(cells, numbers.read_numbers(cells))
    return _settled(name, read, ReadOptions(), (), (), ".")


def threading_cost(rows: int, columns: int) -> int:
    return 10 * rows * columns if rows >= _ROWS_WORTH_THREADS else 0


def stray_note(strays: pl.Series) -> str:
    row = int(strays.is_not_null().arg_true()[0])
    others = strays.count() - 1
    also = f" and {counted(others, 'other cell')}" if others else ""
    return f"{quoted(strays[row])} in row {row}{also} could not be read, so counted as blank"


def _read(column: Source, options: ReadOptions) -> Values | Text | _Open:
    if isinstance(column, pl.Series):
        return _typed(column)
    blanks = options.blanks
    cells = column._replace(numbers=_without(column.numbers, blanks)) if blanks else column
    if cells.is_unspelled:
        return Values(cells.numbers)
    if len(cells.words) == cells.words.null_count():
        return _as_numbers(cells, options) or _as_words(Words.tidied(cells.text()))
    if cells.is_text and not blanks and (iso := dates.read_iso(cells.words)) is not None:
        return Values(days_from_dates(iso), "date")

    words = Words.tidied(cells.words, blanks)
    look, sample = _usual_look(cells, words)
    filled = cells if look == "word" else cells._replace(words=words.among_numbers().cells)
    found: Values | _Open | None = None
    if look == "number":
        found = _as_numbers(filled.scanned(), options)
    elif look == "date":
        found = _as_dates(filled.text(), sample)
    elif look == "clock":
        found = _as_clock(filled.text())
    return found or _as_words(words if cells.is_text else Words.tidied(cells.text(), blanks))


def _typed(column: pl.Series) -> Values | Text:
    if column.dtype == pl.Time:
        return Values(column.to_physical().to_numpy() / 1e9, "time", as_text(column))
    if column.dtype == pl.Boolean:
        cells = as_text(column).cast(pl.Enum(["false", "true"]))  # A byte each, not sixteen.
        return Text(cells, count_levels(cells))
    if column.dtype.is_nested():
        return Text(column)
    days = days_from_dates(column)
    if not (beyond := (days < FIRST_DAY) | (days >= LAST_DAY + 1)).any():
        return Values(days, "date")
    written = as_text(column.to_physical()).set(pl.Series(~beyond), None)
    return Values(np.where(beyond, np.nan, days), "date", written)


def _usual_look(cells: Cells, words: Words) -> tuple[Look, list[str]]:
    """The only look worth trying on every cell, and some cells that have it."""
    if cells.is_text and words.counts and all(look_of(cell) == "word" for cell in words.counts):
        return "word", []
    sample = sample_of(words.cells)
    if 2 * sum(look_of(cell) == "blank" for cell in sample) > len(sample):
        words = words.among_numbers()
        sample = sample_of(words.cells)
    looks = {cell: look_of(cell) for cell in set(sample)}
    plain = 0 if cells.is_text else np.count_nonzero(~np.isnan(cells.numbers))
    if plain or any(map(str.isdecimal, looks)):
        looks |= {cell: "number" for cell in looks if numbers.is_labelled(cell)}
    counts = Counter(map(looks.__getitem__, sample))
    counts["number"] += int(plain * max(len(sample), 1) / max(words.cells.count(), 1)) + bool(plain)
    likely: tuple[Look, ...] = ("number", "date", "clock")
    look = max(likely, key=counts.__getitem__)
    if counts["list"] or 2 * counts[look] <= counts["word"]:
        return "word", []
    return look, [cell for cell in sample if looks[cell] == look]


def _as_numbers(cells: Cells, options: ReadOptions) -> _Open | None:
    if options.decimal != "," and _may_list_options(cells):
        return None
    read = numbers.read_numbers(cells)
    if read.values is cells.numbers:
        return _Open(cells, read)
    filled = int(np.count_nonzero(~np.isnan(cells.numbers))) + cells.words.count()
    if read.are_codes or not _only_strays_are_left(cells.words, read.values, filled):
        return None
    if read.limits or read.labels:
        levels = np.unique(read.values[np.isfinite(read.values)])
        are_steps = len(levels) <= _MOST_STEPS and not (2 * levels % 1).any()
        if are_steps != bool(read.labels) or read.limits + read.labels == filled:
            return None  # Bands, such as `1`, `2` and `>2`; or measurements with remarks.
    return _Open(cells, read)


def _may_list_options(cells: Cells) -> bool:
    decimals = cells.places[:QUICKER_IN_PYTHON].min()
    if decimals not in (-1, -2) and (decimals or not len(cells.words)):
        return False
    head = cells.take(slice(QUICKER_IN_PYTHON))
    tenths = head.numbers[head.places < 0]
    if len(tenths) and (tenths.min() < 1 or tenths.max() >= 100):
        return False
    return are_option_codes(count_levels(head.text()) or {})


def _as_dates(text: pl.Series, sample: Sequence[str]) -> _Open | None:
    read = dates.read_dates(text, sample)
    either = np.fmax(days_from_dates(read.dmy), days_from_dates(read.mdy))
    fits = _only_strays_are_left(text, either, text.count())
    return _Open(Cells.of_words(text), read) if fits else None


def _as_clock(text: pl.Series) -> Values | None:
    seconds = dates.read_clock(text)
    if not _only_strays_are_left(text, seconds, text.count()):
        return None
    if np.nanmax(seconds) > SECONDS_A_DAY or text.str.contains("day|^P").any():
        return Values(seconds, "number", text, guess="durations")
    return Values(seconds, "time", text)


def _as_words(words: Words, known: Collection[str] = ()) -> Text:
    levels, doubt = words.as_levels(known)
    return Text(levels.cells, levels.counts, doubt)


def _only_strays_are_left(words: pl.Series, values: Floats, filled: int) -> bool:
    """`1, 2, 3, oops` is a number column with a stray word; `2, 3, 4, 5more` is a category."""
    read = values[~np.isnan(values)]
    unread = filled - len(read)
    if not unread:
        return True
    if len(read) <= unread or words.str.contains(LIST_START).any():
        return False
    return unread <= max(1, _STRAY_SHARE * filled) or len(np.unique(read)) > _MOST_LEVELS


def _settled(
    name: str,
    column: _Open,
    options: ReadOptions,
    marks: Collection[Mark],
    orders: Collection[dates.Order],
    usual_mark: Mark,
) -> Values:
    cells, read = column
    if isinstance(read, dates.Dates):
        moments = dates.settle(name, cells.words, read, options.date_order, orders)
        return Values(days_from_dates(moments), "date", cells.words)
    values, doubt = numbers.settle(cells, read, options.decimal, marks, usual_mark)
    written, places = None, cells.places if cells.padded else None
    if values is not read.values or read.unit:
        written, places = cells.text(), None
    elif cells.words.count():
        written = scattered(cells.words, cells.word_rows, cells.rows)
    if written is not None and options.blanks:
        read_as_blank = ~np.isnan(values) & np.isnan(values := _without(values, options.blanks))
        written = written.set(pl.Series(read_as_blank), None)
    guess = "detection_limits" if read.limits else "labelled_steps" if read.labels else None
    return Values(values, "number", written, places, guess, doubt)


def _without(values: Floats, blanks: Collection[str]) -> Floats:
    """Less the codes, such as -999, that the user says are blank."""
    for blank in blanks:
        with suppress(ValueError):
            if (found := values == float(blank.replace(",", "."))).any():
                values = np.where(found, np.nan, values)
    return values
