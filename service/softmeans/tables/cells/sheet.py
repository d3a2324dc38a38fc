"""Columns as a reader hands them over: nothing is typed, and no spelling is lost.

Most cells of most files are plain numbers. Such a cell is held as its value and its count of
decimals, which spell it exactly in a fraction of the memory that its text would take.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType, NoneType
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
import orjson
import polars as pl
import pyarrow as pa

from softmeans.schemas.columns import level_text
from softmeans.tables.cells.digits import MOST_DIGITS
from softmeans.tables.cells.scanning import Spans, cells_at, scan, spans_of
from softmeans.tables.text import UNSPELLED, WORD, Places, as_text, scattered, spelled
from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.results import Notice

Mark: TypeAlias = Literal[".", ","]

LONG_INTEGER = 10.0**MOST_DIGITS
BYTES_A_NUMBER = 9
PANDAS_INDEX = "__index_level_"  # And a number: an index that has no name.

_BYTES_A_WORD = 24  # Besides its text.
_NAN = np.float64("nan").tobytes()
_NO_WORDS = pl.Series([], dtype=pl.String)


class Cells(NamedTuple):
    """A column in which each cell is a number, a word or a blank."""

    numbers: Floats  # NaN at words and blanks.
    places: Places
    words: pl.Series = _NO_WORDS  # One for each row whose places are WORD. Null is a blank.
    padded: bool = False  # Whether some number is spelled otherwise than a program would.
    unreadable: str | None = None  # The type of a column that was left blank.

    @classmethod
    def of_numbers(cls, numbers: Floats) -> "Cells":
        return cls(numbers, np.ndarray(len(numbers), np.int8, bytes([UNSPELLED]), strides=0))

    @classmethod
    def of_words(cls, words: pl.Series) -> "Cells":
        rows = len(words)
        return cls(
            np.ndarray(rows, np.float64, _NAN, strides=0), np.full(rows, WORD, np.int8), words
        )

    @classmethod
    def of_objects(cls, cells: Sequence[Any], kinds: set[type]) -> "Cells":
        """From Python values of these `kinds`. Lists and objects become JSON."""
        if kinds == {str}:
            return cls.of_words(pl.Series("", cells, pl.String))
        if (numbers := exact_floats(cells, kinds)) is not None:
            return cls.of_numbers(numbers)
        words = [cell is not None and not _is_number(cell) for cell in cells]
        pairs = list(zip(cells, words, strict=True))
        return cls(
            np.array([None if is_word else cell for cell, is_word in pairs], np.float64),
            np.where(words, WORD, UNSPELLED).astype(np.int8),
            pl.Series("", [_word(cell) for cell, is_word in pairs if is_word], pl.String),
        )

    @property
    def rows(self) -> int:
        return len(self.places)

    @property
    def is_text(self) -> bool:
        return len(self.words) == self.rows

    @property
    def is_unspelled(self) -> bool:
        """Whether it came as numbers alone, which takes no memory to tell of."""
        return self.places.strides == (0,) and self.words is _NO_WORDS

    @property
    def word_rows(self) -> Indices:
        return np.flatnonzero(self.places == WORD)

    def blanks(self) -> Flags:
        if self.is_text:
            return self.words.is_null().to_numpy(writable=True)
        blanks: Flags = np.isnan(self.numbers)
        if len(self.words):
            blanks[self.word_rows] = self.words.is_null().to_numpy()
        return blanks

    def cell(self, row: int) -> float | str | None:
        """Quickest near the end."""
        if self.places[row] != WORD:
            return None if np.isnan(self.numbers[row]) else float(self.numbers[row])
        word: str | None = self.words[-int(np.count_nonzero(self.places[row:] == WORD))]
        return word

    def text(self) -> pl.Series:
        if self.is_text:
            return self.words
        words = scattered(self.words, self.word_rows, self.rows)
        return words.zip_with(words.is_not_null(), spelled(self.numbers, self.places))

    def take(self, rows: slice | Flags) -> "Cells":
        kept = np.zeros(self.rows, bool)
        kept[rows] = True
        words = self.words.filter(pl.Series(kept[self.word_rows])) if len(self.words) else _NO_WORDS
        return Cells(self.numbers[rows], self.places[rows], words, self.padded)

    def scanned(self) -> "Cells":
        """With the plain numbers among its words made numbers."""
        [inner] = cells_of(text_spans(self.words), np.empty((1, len(self.words))))
        if self.is_text or inner.is_text:
            return inner if self.is_text else self
        numbers, places, rows = self.numbers.copy(), self.places.copy(), self.word_rows
        numbers[rows], places[rows] = inner.numbers, inner.places
        return Cells(numbers, places, inner.words, self.padded or inner.padded)


Source: TypeAlias = Cells | pl.Series
"""A column. A series is of a type that text lacks: dates, times, booleans or lists of numbers."""


@dataclass
class Sheet:
    names: list[str]  # Empty where the file names none.
    columns: list[Source]
    named: bool = True  # False when the names are ours: x0, x1, …
    notices: list[Notice] = field(default_factory=list)
    usual_mark: Mark = "."  # Semicolons between cells suggest decimal commas.
    # Memory with a row for each column's numbers. The table takes it over, and so needs no more.
    room: Floats | None = None

    @property
    def rows(self) -> int:
        first = self.columns[0] if self.columns else _NO_WORDS
        return first.rows if isinstance(first, Cells) else len(first)


class Precedent(NamedTuple):
    """How a fit's table was read, so that new rows, however few, are read alike."""

    reading: Mapping[str, object] = MappingProxyType({})  # That table's.
    levels: Mapping[str, Collection[str]] = MappingProxyType({})  # Those of the model's features.


NO_PRECEDENT = Precedent()


class Matrix(NamedTuple):
    """A sheet of numbers alone, which need no reading."""

    numbers: Floats  # columns × rows
    names: list[str]
    named: bool


def cells_of(spans: Spans, room: Floats, first_row: int = 0) -> list[Cells]:
    """Columns from their text, with their plain numbers put in `room` from `first_row` on."""
    rows, columns = spans.rows, []
    all_places, counts = scan(spans, room, first_row)
    for at, (blanks, words, long, padded) in enumerate(counts):
        numbers, places, kept = room[at, first_row : first_row + rows], all_places[at], _NO_WORDS
        if words and words + blanks == rows:
            columns.append(Cells.of_words(pl.Series("", cells_at(spans, at, np.arange(rows)))))
            continue
        if 0 < long < words:
            places[places == UNSPELLED] = WORD  # Among words, they keep their spelling too.
        elif long:
            long_rows = np.flatnonzero(places == UNSPELLED)
            floats = cells_at(spans, at, long_rows).cast(pa.float64())
            numbers[long_rows] = np.frombuffer(floats.buffers()[1], np.float64, long)
        if words:
            kept = pl.Series("", cells_at(spans, at, np.flatnonzero(places == WORD)))
        columns.append(Cells(numbers, places, kept, bool(padded)))
    return columns


def text_spans(words: pl.Series) -> Spans:
    filled = words.fill_null("") if words.has_nulls() else words  # A null may hide any text.
    return spans_of(filled.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()))


def word_bytes(column: Source) -> int:
    """The memory that all but its plain numbers take, and what they will become."""
    if isinstance(column, pl.Series):
        return int(column.estimated_size()) + (1 if column.dtype == pl.Boolean else 8) * len(column)
    if column.words is _NO_WORDS:
        return 0
    return _BYTES_A_WORD * len(column.words) + int(column.words.estimated_size())


@overload
def joined(parts: Sequence[Cells], room: Floats | None = None) -> Cells: ...
@overload
def joined(parts: Sequence[Source], room: Floats | None = None) -> Source: ...
def joined(parts: Sequence[Source], room: Floats | None = None) -> Source:
    """One column from its batches, with its numbers in `room`. Where they were cut never shows."""
    if len(parts) == 1:
        return parts[0]
    typed = [part for part in parts if isinstance(part, pl.Series)]
    if typed and all(part.blanks().all() for part in parts if isinstance(part, Cells)):
        blank = typed[0].clear
        return pl.concat([blank(each.rows) if isinstance(each, Cells) else each for each in parts])
    cells = [part if isinstance(part, Cells) else Cells.of_words(as_text(part)) for part in parts]
    words = pl.concat([part.words for part in cells if part.words is not _NO_WORDS] or [_NO_WORDS])
    rows = sum(part.rows for part in cells)
    if len(words) == rows:
        return Cells.of_words(words)
    numbers, first = np.empty(rows) if room is None else room[:rows], 0
    for part in cells:
        numbers[first : first + part.rows] = part.numbers  # Costs nothing if it is in place.
        first += part.rows
    if all(part.is_unspelled for part in cells):
        return Cells.of_numbers(numbers)
    places = np.concatenate([part.places for part in cells])
    return Cells(numbers, places, words, any(part.padded for part in cells))


def kinds_of(cells: Iterable[object]) -> set[type]:
    return set(map(type, cells)) - {NoneType}


def exact_floats(cells: Sequence[Any], kinds: set[type]) -> Floats | None:
    """None unless all are numbers or null, and no integer is a long one."""
    if not kinds <= {int, float}:
        return None
    numbers = np.array(cells, np.float64)
    is_long = int in kinds and np.fmax.reduce(np.abs(numbers), axis=None) >= LONG_INTEGER
    return None if is_long else numbers


def _is_number(cell: object) -> bool:
    return isinstance(cell, float) or (type(cell) is int and abs(cell) < LONG_INTEGER)


def _word(cell: object) -> str:
    if not isinstance(cell, list | dict):
        return str(level_text(cell))
    try:
        return orjson.dumps(cell).decode()
    except TypeError:  # It holds an integer beyond 64 bits, or what JSON lacks.
        return str(cell)
