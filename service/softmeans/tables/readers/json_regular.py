"""The fast way through JSON rows that are all laid out like the first, as libraries write them.

A kernel reads plain decimals. Other cells are copied out for a library to decode in one call:
Arrow takes the longest numbers and finds the distinct words, without the GIL and without making an
object of any.
"""

import math
import re
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from softmeans.tables.cells.digits import (
    DIGITS_IN_64_BITS,
    MOST_DIGITS,
    NONE,
    OCTET,
    ONE,
    Octets,
    decimal,
    digit_run,
    long_decimal,
    octets_of,
)
from softmeans.tables.cells.sheet import LONG_INTEGER
from softmeans.tables.readers.json_syntax import STRING, Body, Bytes, end_of_items
from softmeans_algorithms.core.arrays import Codes, Flags, Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.points import place_rows
from softmeans_algorithms.core.threads import run_split

_LONGEST_ROW = 1 << 21
_SEPARATOR = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*")
_TOKEN = re.compile(rb"%b(?=[ \t\r\n]*:)|(%b|[-\d][-+.\deE]*|null|true|false)" % (STRING, STRING))
_NUMBERS = {int, float}
_NUMBERS_OR_NULL = _NUMBERS | {type(None)}
_SCALARS = _NUMBERS_OR_NULL | {str, bool}
# A slice stays in the processor's cache.
_SLICE_BYTES = 1 << 18
_MULTIPLY_ADDS_A_BYTE = 16
_NULL = np.uint64(int.from_bytes(b"null", "little"))
_MINUS, _POINT, _ZERO, _E, _SPACE, _QUOTE, _BACKSLASH, _COMMA = b'-.0e "\\,'
_IS_IN_A_LITERAL = np.array([chr(byte).isalnum() or byte in b"+-." for byte in range(256)])


class Pieces(NamedTuple):
    """`text[edges[j]:edges[j + 1]]` precedes cell j. Two more pieces close and separate rows."""

    text: Bytes
    edges: Indices
    are_words: Flags  # For each cell: whether it may be any scalar, rather than a number or null.


class Skeleton(NamedTuple):
    pieces: Pieces
    shape: tuple[int, ...]  # (columns,), or (columns, points) if each cell is a list of numbers.
    keys: list[str] | None  # If the rows are objects.
    closing: bytes
    separator: bytes
    opening: bytes


class Block(NamedTuple):
    numbers: Floats  # rows × number cells
    words: bytes  # The other cells' distinct texts, as a JSON array that is still to be checked.
    codes: Codes  # rows × other cells: each one's place in that array.
    start: int
    end: int


class _Cells(NamedTuple):
    numbers: Floats
    long_text: Octets  # That of the long numbers, end to end.
    long_ends: NDArray[np.int32]  # Where each ends in it.
    long_places: NDArray[np.int32]  # Where each belongs in `numbers`.
    words: Bytes  # Each after a comma.
    word_ends: NDArray[np.int32]


def skeleton_of(body: Body, start: int) -> Skeleton | None:
    """None unless the row at `start` is flat, or holds lists of one length, and another follows."""
    text = bytes(body[start : end_of_items(body, start)[0]]).rstrip()
    separator = _SEPARATOR.match(body, start + len(text))
    if separator is None or len(text) > _LONGEST_ROW:
        return None
    try:
        row = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    cells = list(row.values()) if isinstance(row, dict) else row
    shape = _shape(cells)
    spans = [token.span() for token in _TOKEN.finditer(text) if token.lastindex]
    # With a repeated key, the text has more cells than the row.
    if shape is None or len(spans) != math.prod(shape):
        return None

    starts, ends = zip(*spans, strict=True)
    pieces = [text[end:start] for end, start in zip((0, *ends), (*starts, None), strict=True)]
    pieces.append(bytes(separator[0]))
    are_words = np.zeros(len(spans), bool)
    if len(shape) == 1 and not set(map(type, cells)) <= _NUMBERS_OR_NULL:
        are_words[:] = [type(cell) not in _NUMBERS for cell in cells]
    edges = np.array([0, *accumulate(map(len, pieces))])
    return Skeleton(
        Pieces(np.frombuffer(b"".join(pieces), np.uint8), edges, are_words),
        shape,
        list(row) if isinstance(row, dict) else None,
        closing=pieces[-2],
        separator=pieces[-1],
        opening=pieces[0],
    )


def _shape(cells: Any) -> tuple[int, ...] | None:
    if not isinstance(cells, list) or not cells:
        return None
    if set(map(type, cells)) <= _SCALARS:
        return (len(cells),)
    points = len(cells[0]) if isinstance(cells[0], list) else 0
    alike = (
        isinstance(cell, list) and len(cell) == points and set(map(type, cell)) <= _NUMBERS_OR_NULL
        for cell in cells
    )
    return (len(cells), points) if points and all(alike) else None


def read_blocks(body: Body, start: int, skeleton: Skeleton) -> list[Block]:
    """Read rows from `start` for as long as they are regular."""
    closing, separator = skeleton.closing, skeleton.separator
    edges = [start]
    between_rows = re.compile(re.escape(closing + separator + skeleton.opening))
    while found := between_rows.search(body, edges[-1] + _SLICE_BYTES):
        edges.append(found.start() + len(closing + separator))
    edges.append(len(body))
    blocks: list[Block | None] = [None] * (len(edges) - 1)

    def read(first: int, last: int) -> None:
        for index in range(first, last):
            block = _read_block(body, edges[index], edges[index + 1], skeleton.pieces)
            blocks[index] = block
            if block is None or block.end + len(separator) != edges[index + 1]:
                break

    run_split(read, len(blocks), _MULTIPLY_ADDS_A_BYTE * len(body))
    # A slice counts only if the one before it ran right up to it: a later field may look alike.
    joined: list[Block] = []
    for block in blocks:
        if block is None or (joined and joined[-1].end + len(separator) != block.start):
            break
        joined.append(block)
    return joined


def matrix_of(blocks: list[Block], skeleton: Skeleton) -> Floats:
    """For blocks of numbers alone: rows × columns (× points), a view of column-major memory."""
    starts = [0, *accumulate(len(block.numbers) for block in blocks)]
    columns = np.empty((len(skeleton.pieces.are_words), starts[-1]))

    def place(first: int, last: int) -> None:
        for index in range(first, last):
            place_rows(blocks[index].numbers, columns, starts[index])

    run_split(place, len(blocks), columns.nbytes)
    return columns.reshape(*skeleton.shape, -1).transpose(-1, *range(len(skeleton.shape)))


def _read_block(body: Body, start: int, stop: int, pieces: Pieces) -> Block | None:
    """The rows from `start` for as long as they fit. None if they need the general path."""
    size = min(stop - start, 2 * _LONGEST_ROW)
    text, long_text, words = np.empty((3, size + 8), np.uint8)
    text[:size], text[size:] = np.frombuffer(body, np.uint8, size, start), 0
    ends, places, word_ends = np.empty((3, size // 2 + 2), np.int32)
    cells = _Cells(np.empty(len(ends)), octets_of(long_text), ends, places, words, word_ends)
    rows, count, long, worded, read = map(int, _read_cells(text, octets_of(text), pieces, cells))
    if not rows:
        return None
    numbers = cells.numbers[:count].copy()
    if long:
        texts = pa.StringArray.from_buffers(long, pa.py_buffer(ends), pa.py_buffer(long_text))
        try:
            decoded = np.frombuffer(texts.cast(pa.float64()).buffers()[1], np.float64, long)
        except pa.ArrowInvalid:
            return None
        # A huge number may be a long key, which only the general path keeps digit for digit.
        if np.abs(decoded).max() >= LONG_INTEGER:
            return None
        numbers.put(places[:long], decoded)
    listed, codes = _distinct(words, word_ends, worded) if worded else (b"[]", places[:0].copy())
    return Block(numbers.reshape(rows, -1), listed, codes.reshape(rows, -1), start, start + read)


def _distinct(words: Bytes, ends: NDArray[np.int32], count: int) -> tuple[bytes, Codes]:
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(words)]
    found = pa.Array.from_buffers(pa.binary(), count, buffers).dictionary_encode()
    _, offsets, text = found.dictionary.buffers()
    end = np.frombuffer(offsets, np.int32)[len(found.dictionary)]
    codes = np.frombuffer(found.indices.buffers()[1], np.int32, count)
    return b"[%b]" % text[1:end].to_pybytes(), codes


@kernel
def _read_cells(
    text: Bytes, octets: Octets, pieces: Pieces, cells: _Cells
) -> tuple[np.uint64, ...]:
    """Read or copy the cells of the rows that fit.

    Returns the count of those rows, of their numbers, of the long ones and of their words, and
    where they end in `text`. `text` ends in an octet of zeros, which no piece matches.
    """
    between, edges, are_words = pieces
    read = count = long = worded = NONE
    done = NONE, NONE, NONE, NONE, NONE
    cells.long_ends[0] = cells.word_ends[0] = 0
    while True:
        for piece in range(np.uint64(len(are_words) + 2)):
            index, next_piece = np.uint64(edges[piece]), np.uint64(edges[piece + ONE])
            while index < next_piece and text[read] == between[index]:
                read, index = read + ONE, index + ONE
            if index < next_piece:
                return done
            if piece >= np.uint64(len(are_words)):
                if piece == np.uint64(len(are_words)):
                    done = done[0] + ONE, count, long, worded, read
                continue
            if are_words[piece]:
                spelled = np.uint64(cells.word_ends[worded])
                length, worded = _copy_word(text, read, cells.words, spelled), worded + ONE
                cells.word_ends[worded] = spelled + length + ONE
            else:
                cells.numbers[count], length, is_long = _number(text, octets, read)
                if is_long:
                    _copy_long_number(octets, read, length, cells, long)
                    cells.long_places[long], long = count, long + ONE
                count += ONE
            if not length:
                return done
            read += length


@inlined
def _number(text: Bytes, octets: Octets, start: np.uint64) -> tuple[float, np.uint64, bool]:
    """Its value, NaN for null; its length, 0 for no number; and whether it is too long to read."""
    negative = text[start] == _MINUS
    first, places = start + np.uint64(negative), NONE
    digits, end = digit_run(octets, first, NONE)
    whole = end - first
    if not whole or (whole > ONE) & (text[first] == _ZERO):  # 007 was meant as a code.
        return np.nan, np.uint64(4 * (octets[start] & np.uint64(0xFFFFFFFF) == _NULL)), False
    if text[end] == _POINT:
        digits, end = digit_run(octets, end + ONE, digits)
        places = end - first - whole - ONE
        if not places:
            return np.nan, NONE, False
    if whole <= np.uint64(MOST_DIGITS) and text[end] | _SPACE != _E:
        value, count = np.nan, whole + places - np.uint64(text[first] == _ZERO)
        if count <= np.uint64(MOST_DIGITS):
            value = decimal(digits, places)
        elif count <= np.uint64(DIGITS_IN_64_BITS):
            value = long_decimal(digits, places)
        if value >= 0:
            return (1.0 - 2.0 * negative) * value, end - start, False
    while _IS_IN_A_LITERAL[text[end]]:
        end += ONE
    return np.nan, end - start, True


@inlined
def _copy_long_number(
    octets: Octets, start: np.uint64, length: np.uint64, cells: _Cells, number: np.uint64
) -> None:
    written, offset = np.uint64(cells.long_ends[number]), NONE
    while offset < length:
        cells.long_text[written + offset] = octets[start + offset]
        offset += OCTET
    cells.long_ends[number + ONE] = written + length


@inlined
def _copy_word(text: Bytes, start: np.uint64, words: Bytes, spelled: np.uint64) -> np.uint64:
    """Copy a comma, then a string or a bare literal. Returns its length, or 0 for neither."""
    end = start
    if text[start] == _QUOTE:
        end += ONE
        while text[end] != _QUOTE:
            if not text[end]:
                return NONE
            end += ONE + np.uint64(text[end] == _BACKSLASH)
        end += ONE
    else:
        while _IS_IN_A_LITERAL[text[end]]:
            end += ONE
    words[spelled] = _COMMA
    for offset in range(end - start):
        words[spelled + ONE + offset] = text[start + offset]
    return end - start
