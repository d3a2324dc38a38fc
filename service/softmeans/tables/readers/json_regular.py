"""The fast way through JSON rows that are all laid out like the first, as libraries write them.

Their cells are copied out for a library to decode in one call. Arrow decodes the numbers, without
the GIL and without making an object of any.
"""

import math
import re
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from softmeans.tables.cells.sheet import LONG_INTEGER
from softmeans.tables.readers.json_syntax import STRING, Body, Bytes, end_of_items
from softmeans_algorithms.core.arrays import Flags, Floats, Indices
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
_FEWEST_ROWS_OF_WORDS = 32  # In a slice, each of whose columns has a fixed cost.
_OCTET = 8
_NULL, _HUGE = (np.uint64(int.from_bytes(text, "little")) for text in (b"null", b"1e20"))
_MINUS, _POINT, _ZERO, _NINE, _QUOTE, _BACKSLASH, _COMMA = b'-.09"\\,'
_IS_IN_A_LITERAL = np.array([chr(byte).isalnum() or byte in b"+-." for byte in range(256)])
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
# Unsigned positions spare every access a test for negative indices.
_NONE, _ONE = np.uint64(0), np.uint64(1)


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
    words: bytes  # The other cells, row after row, as a JSON array that is still to be checked.
    start: int
    end: int


class _Copies(NamedTuple):
    digits: NDArray[np.uint64]  # The numbers' text, end to end, as octets.
    ends: NDArray[np.int32]  # Where each number ends in it.
    words: Bytes  # Each after a comma.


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
    if are_words.any() and len(text) > _SLICE_BYTES // _FEWEST_ROWS_OF_WORDS:
        return None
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
    text, digits, words = np.empty((3, size + _OCTET), np.uint8)
    text[:size], text[size:] = np.frombuffer(body, np.uint8, size, start), 0
    copies = _Copies(_octets(digits), np.empty(size // 2 + 2, np.int32), words)
    rows, count, nulls, spelled, read = _copy_cells(text, _octets(text), pieces, copies)
    if not rows:
        return None
    try:
        texts = pa.StringArray.from_buffers(count, pa.py_buffer(copies.ends), pa.py_buffer(digits))
        decoded = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    numbers = np.frombuffer(decoded.buffers()[1], np.float64, count)
    # Any other huge number may be a long key, which only the general path keeps digit for digit.
    if _blank_the_huge(numbers) != nulls:
        return None
    listed = b"[%b]" % words[1:spelled].tobytes()
    return Block(numbers.reshape(rows, -1), listed, start, start + read)


def _octets(text: Bytes) -> NDArray[np.uint64]:
    """The eight bytes that start at each position."""
    return np.ndarray(len(text) - _OCTET + 1, np.uint64, text, strides=(1,))


@kernel
def _blank_the_huge(numbers: Floats) -> int:
    count = 0
    for i in range(len(numbers)):
        is_exact = abs(numbers[i]) < LONG_INTEGER
        numbers[i] = numbers[i] if is_exact else np.nan
        count += not is_exact
    return count


@kernel
def _copy_cells(
    text: Bytes, octets: NDArray[np.uint64], pieces: Pieces, copies: _Copies
) -> tuple[int, int, int, int, int]:
    """Copy the cells of the rows that fit, a null among numbers as 1e20.

    Returns the count of those rows, of their numbers and of their nulls, the length of their words,
    and where they end in `text`. `text` ends in an octet of zeros, which no piece matches.
    """
    between, edges, are_words = pieces
    nulls, read, written, spelled, copied = 0, _NONE, _NONE, _NONE, _NONE
    done: tuple[Any, ...] = (0, 0, 0, 0, 0)
    copies.ends[0] = 0
    while True:
        for piece in range(len(are_words) + 2):
            index, next_piece = np.uint64(edges[piece]), np.uint64(edges[piece + 1])
            while index < next_piece and text[read] == between[index]:
                read, index = read + _ONE, index + _ONE
            if index < next_piece:
                return done
            if piece >= len(are_words):
                if piece == len(are_words):
                    done = done[0] + 1, np.int64(copied), nulls, np.int64(spelled), np.int64(read)
                continue
            if are_words[piece]:
                length = _copy_word(text, read, copies.words, spelled)
                spelled += length + _ONE
            else:
                if octets[read] & np.uint64(0xFFFFFFFF) == _NULL:
                    copies.digits[written], length, nulls = _HUGE, np.uint64(4), nulls + 1
                else:
                    stop = between[next_piece]
                    length = _copy_number(text, octets, read, stop, copies.digits, written)
                written, copied = written + length, copied + _ONE
                copies.ends[copied] = written
            if not length:
                return done
            read += length


@inlined
def _copy_number(
    text: Bytes,
    octets: NDArray[np.uint64],
    start: np.uint64,
    stop: np.uint8,
    digits: NDArray[np.uint64],
    written: np.uint64,
) -> np.uint64:
    """Copy an octet at a time until one holds `stop`. Returns the length, or 0 for no number."""
    # Arrow would also take `.5`, `1.`, `inf` and the `007` that was meant as a code.
    first = start + np.uint64(text[start] == _MINUS)
    if not _is_digit(text[first]) or (text[first] == _ZERO and _is_digit(text[first + _ONE])):
        return _NONE
    while _is_digit(text[first]):
        first += _ONE
    if text[first] == _POINT and not _is_digit(text[first + _ONE]):
        return _NONE
    length, stops = _NONE, _LOW_BITS * np.uint64(stop)
    while start + length < np.uint64(len(octets)):
        digits[written + length] = octets[start + length]
        differs = octets[start + length] ^ stops
        found = (differs - _LOW_BITS) & ~differs & _HIGH_BITS
        if found:
            return length + np.uint64(trailing_zeros(found) >> np.uint64(3))
        length += np.uint64(_OCTET)
    return _NONE


@inlined
def _is_digit(byte: np.uint8) -> bool:
    return bool(_ZERO <= byte <= _NINE)


@inlined
def _copy_word(text: Bytes, start: np.uint64, words: Bytes, spelled: np.uint64) -> np.uint64:
    """Copy a comma, then a string or a bare literal. Returns its length, or 0 for neither."""
    end = start
    if text[start] == _QUOTE:
        end += _ONE
        while text[end] != _QUOTE:
            if not text[end]:
                return _NONE
            end += _ONE + np.uint64(text[end] == _BACKSLASH)
        end += _ONE
    else:
        while _IS_IN_A_LITERAL[text[end]]:
            end += _ONE
    words[spelled] = _COMMA
    for offset in range(end - start):
        words[spelled + _ONE + offset] = text[start + offset]
    return end - start
