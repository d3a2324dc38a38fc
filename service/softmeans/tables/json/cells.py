"""The cells of JSON rows that fit a skeleton, copied out for a library to decode in one call.

Arrow decodes the numbers, without the GIL and without making an object of any.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from softmeans.tables.json.scanning import Body, Bytes
from softmeans.tables.json.skeleton import LONGEST_ROW, Pieces
from softmeans.tables.table import LARGEST_EXACT_INTEGER
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel

_OCTET = 8
_NULL, _HUGE = (np.uint64(int.from_bytes(text, "little")) for text in (b"null", b"1e20"))
_MINUS, _ZERO, _NINE, _QUOTE, _BACKSLASH, _COMMA = b'-09"\\,'
_IS_IN_A_LITERAL = np.array([chr(byte).isalnum() or byte in b"+-." for byte in range(256)])
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
# Unsigned positions spare every access a test for negative indices.
_NONE, _ONE = np.uint64(0), np.uint64(1)


class Block(NamedTuple):
    numbers: Floats  # rows × number cells
    words: bytes  # The other cells, row after row, as a JSON array that is still to be checked.
    start: int
    end: int


class _Copies(NamedTuple):
    digits: NDArray[np.uint64]  # The numbers' text, end to end, as octets.
    ends: NDArray[np.int32]  # Where each number ends in it.
    words: Bytes  # Each after a comma.


def read_block(body: Body, start: int, stop: int, pieces: Pieces) -> Block | None:
    """The rows from `start` for as long as they fit. None if they need the general path."""
    size = min(stop - start, 2 * LONGEST_ROW)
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
        is_exact = abs(numbers[i]) < LARGEST_EXACT_INTEGER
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
    # Arrow would also take `.5`, `inf` and the `007` that was meant as a code.
    first = start + np.uint64(text[start] == _MINUS)
    if not _is_digit(text[first]) or (text[first] == _ZERO and _is_digit(text[first + _ONE])):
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
