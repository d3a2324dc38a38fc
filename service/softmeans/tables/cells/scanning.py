"""Picking the plain numbers out of some columns' bytes, and copying out their other cells."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from softmeans.tables.cells.digits import (
    MOST_DIGITS,
    OCTET,
    ONE,
    ZEROS,
    Octets,
    decimal,
    non_digits,
    octets_of,
    value_of,
)
from softmeans.tables.text import UNSPELLED, WORD, Places
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel

_CR, _SPACE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _E = b"\r +,-.09e"
_BLANKS, _WORDS, _LONG, _PADDED = range(4)


class Spans(NamedTuple):
    """Cells, row after row. Cell k lies between `edges[k] + gap` and `edges[k + 1]`."""

    letters: NDArray[np.uint8]  # Read-only, so that the kernels are compiled once.
    edges: Indices
    width: int = 1
    gap: int = 0  # For the separator.

    @property
    def rows(self) -> int:
        return (len(self.edges) - 1) // self.width


def spans_of(text: pa.Array) -> Spans:
    _, offsets, content = text.buffers()
    edges = np.frombuffer(offsets, np.int64 if text.type == pa.large_string() else np.int32)
    letters = np.frombuffer(memoryview(content or b"").toreadonly(), np.uint8)
    return Spans(letters, edges[text.offset :][: len(text) + 1].astype(np.intp))


def scan(spans: Spans, numbers: Floats, first_row: int) -> tuple[Places, list[list[int]]]:
    """Put cells like `-12.50` or `12,5` into (columns × rows) `numbers`, from `first_row` on.

    For each column, also counts the blanks; the words; the numbers that are too long for this, such
    as `1.5e-07`, which are marked UNSPELLED; and those that are padded.
    """
    places, counts = (
        np.empty((spans.width, spans.rows), np.int8),
        np.zeros((spans.width, 4), np.intp),
    )
    _scan(spans, octets_of(spans.letters), numbers, first_row, places, counts)
    return places, counts.tolist()


def cells_at(spans: Spans, column: int, rows: Indices) -> pa.Array:
    """Without their padding, and null where empty."""
    ends, letters = _copy(spans, rows * spans.width + column)
    filled = np.packbits(ends[1:] > ends[:-1], bitorder="little")
    return pa.LargeStringArray.from_buffers(len(rows), *map(pa.py_buffer, (ends, letters, filled)))


@kernel
def _scan(
    spans: Spans,
    octets: Octets,
    numbers: Floats,
    first_row: int,
    places: Places,
    counts: Indices,
) -> None:
    letters, cell = spans.letters, np.uint64(0)
    for row in range(np.uint64(places.shape[1])):
        for column in range(np.uint64(spans.width)):
            first, end = _trimmed(spans, cell)
            cell += ONE
            value, spelling = np.nan, 0
            if first == end:
                counts[column, _BLANKS] += 1
            else:
                negative = letters[first] == _MINUS
                start = first + np.uint64(negative)
                digits, mark, stop = _short_digits(octets, start, end)
                if stop != end:
                    digits, mark, stop = _digits(letters, start, end)
                spelling = _spelling(letters, start, mark, stop, end)
                if spelling < UNSPELLED:
                    value = (1.0 - 2.0 * negative) * decimal(digits, np.uint64(abs(spelling)))
                    ends_in_zero = (spelling > 0) & (letters[end - ONE] == _ZERO)
                    counts[column, _PADDED] += (spelling < 0) | ends_in_zero
                else:
                    counts[column, _WORDS if spelling == WORD else _LONG] += 1
            numbers[column, np.uint64(first_row) + row], places[column, row] = value, spelling


@inlined
def _digits(
    letters: NDArray[np.uint8], start: np.uint64, end: np.uint64
) -> tuple[int, np.uint64, np.uint64]:
    """Digits with at most one other letter among them: their value, its place, and their end."""
    digits, mark, at = 0, end, start
    while at < end:
        if _ZERO <= letters[at] <= _NINE:
            digits = 10 * digits + int(letters[at] - _ZERO)
        elif mark == end and (letters[at] == _POINT or letters[at] == _COMMA):
            mark = at
        else:
            break
        at += ONE
    return digits, mark, at


@inlined
def _short_digits(
    octets: Octets, start: np.uint64, end: np.uint64
) -> tuple[int, np.uint64, np.uint64]:
    """The same for up to eight letters, all at once."""
    if end < OCTET or end - start - ONE >= OCTET:
        return 0, end, end + ONE
    unused = OCTET * (OCTET - (end - start))
    word = (octets[end - OCTET] ^ ZEROS) >> unused << unused
    others = non_digits(word)
    if others & (others - ONE):
        return 0, end, end + ONE
    mark = end
    if others:
        mark = end - OCTET + np.uint64(trailing_zeros(others)) // OCTET
        before = (others >> np.uint64(7)) - ONE
        word = (word & before) << OCTET | word & ~(before << OCTET | np.uint64(0xFF))
    return int(np.int64(value_of(word))), mark, end


@inlined
def _spelling(
    letters: NDArray[np.uint8], start: np.uint64, mark: np.uint64, stop: np.uint64, end: np.uint64
) -> int:
    """A cell's `Places`, from where its digits start, have their mark and stop."""
    whole = int(np.int64(min(mark, stop) - start))
    if whole == 0 or (whole > 1) & (letters[start] == _ZERO):
        return WORD
    decimals = 0
    if mark < end:
        decimals = int(np.int64(stop - mark)) - 1
        if not decimals or (letters[mark] != _POINT and letters[mark] != _COMMA):
            return WORD
        if letters[mark] == _COMMA:
            return -decimals if stop == end and whole + decimals <= MOST_DIGITS else WORD
    if stop == end:
        return decimals if whole + decimals <= MOST_DIGITS else UNSPELLED if decimals else WORD
    return UNSPELLED if _is_exponent(letters, stop, end) else WORD


@inlined
def _is_exponent(letters: NDArray[np.uint8], at: np.uint64, end: np.uint64) -> bool:
    """With its sign, as programs write it. `1e5` may be a code."""
    if at + ONE + ONE >= end or letters[at] | _SPACE != _E:
        return False
    for position in range(at + ONE + ONE, end):
        if not _ZERO <= letters[position] <= _NINE:
            return False
    return bool((letters[at + ONE] == _PLUS) | (letters[at + ONE] == _MINUS))


@kernel
def _copy(spans: Spans, cells: Indices) -> tuple[Indices, NDArray[np.uint8]]:
    ends, firsts = np.zeros(len(cells) + 1, np.intp), np.empty(len(cells), np.uint64)
    for at, cell in enumerate(cells):
        firsts[at], end = _trimmed(spans, np.uint64(cell))
        ends[at + 1] = ends[at] + np.int64(end - firsts[at])
    letters = np.empty(ends[-1], np.uint8)
    for at, first in enumerate(firsts):
        for offset in range(np.uint64(ends[at + 1] - ends[at])):
            letters[np.uint64(ends[at]) + offset] = spans.letters[first + offset]
    return ends, letters


@inlined
def _trimmed(spans: Spans, cell: np.uint64) -> tuple[np.uint64, np.uint64]:
    letters = spans.letters
    first, end = np.uint64(spans.edges[cell] + spans.gap), np.uint64(spans.edges[cell + ONE])
    while first < end and letters[first] == _SPACE:
        first += ONE
    while first < end and (letters[end - ONE] == _SPACE or letters[end - ONE] == _CR):
        end -= ONE
    return first, end
