"""The fast path for JSON rows that hold only numbers and nulls, all laid out like the first.

A kernel checks each row against the first one's skeleton and copies its cells into one flat
array, which Arrow decodes without the GIL and without making an object of any number.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from algorithms.core.arrays import Floats, Indices
from algorithms.core.compiled import inlined, kernel
from algorithms.core.threads import run_split
from service.tables.json.scanning import STRING, Body, Bytes, end_of_items
from service.tables.table import LARGEST_EXACT_INTEGER

# A slice stays in the processor's cache.
_SLICE_BYTES = 1 << 18
_LONGEST_ROW = 1 << 21
_WORD = 8
_SEPARATOR = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*")
_TOKEN = re.compile(STRING + rb"|(?P<cell>[-\d][-+.\deE]*|null)")
_NULL, _HUGE = (np.uint64(int.from_bytes(word, "little")) for word in (b"null", b"1e20"))
_MINUS, _ZERO, _NINE = b"-09"
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


class Matrix(NamedTuple):
    values: Floats  # rows × columns, or rows × columns × points; a view of column-major memory
    keys: list[str] | None  # If the rows are objects.
    end: int  # Where the last row ends.


class _Skeleton(NamedTuple):
    """`text[edges[j]:edges[j + 1]]` precedes cell j. Two more pieces close and separate rows."""

    text: Bytes
    edges: Indices


class _Block(NamedTuple):
    cells: Floats  # rows × cells
    end: int


def read_matrix(body: Body, start: int) -> Matrix | None:
    """Read rows from `start` for as long as they are regular. None if the first ones are not."""
    first_text = bytes(body[start : end_of_items(body, start)[0]]).rstrip()
    separator = _SEPARATOR.match(body, start + len(first_text))
    if separator is None or len(first_text) > _LONGEST_ROW:
        return None
    try:
        first = orjson.loads(first_text)
    except orjson.JSONDecodeError:
        return None
    shape = _shape(first)
    pieces = [*_pieces(first_text), bytes(separator[0])]
    # With a repeated key, the text has more cells than the row.
    if shape is None or len(pieces) - 2 != np.prod(shape):
        return None
    blocks = _read_blocks(body, start, pieces)
    if not blocks:
        return None
    columns = np.empty((len(pieces) - 2, sum(len(block.cells) for block in blocks)))
    np.concatenate([block.cells.T for block in blocks], axis=1, out=columns)
    values = np.moveaxis(columns.reshape(*shape, -1), -1, 0)
    return Matrix(values, list(first) if isinstance(first, dict) else None, blocks[-1].end)


def _shape(row: Any) -> tuple[int, ...] | None:
    """(columns,) for a row of numbers; (columns, points) for a row of equally long lists."""
    cells = list(row.values()) if isinstance(row, dict) else row
    if not isinstance(cells, list) or not cells:
        return None
    if all(map(_is_scalar, cells)):
        return (len(cells),)
    points = len(cells[0]) if isinstance(cells[0], list) else 0
    alike = (isinstance(c, list) and len(c) == points and all(map(_is_scalar, c)) for c in cells)
    return (len(cells), points) if points and all(alike) else None


def _is_scalar(cell: object) -> bool:
    return cell is None or type(cell) in (int, float)


def _pieces(row: bytes) -> list[bytes]:
    """The brackets, commas, keys and white space before each cell, and after the last."""
    pieces, position = [], 0
    for token in _TOKEN.finditer(row):
        if token["cell"]:
            pieces.append(row[position : token.start()])
            position = token.end()
    return [*pieces, row[position:]]


def _read_blocks(body: Body, start: int, pieces: list[bytes]) -> list[_Block]:
    closing, separator, opening = pieces[-2], pieces[-1], pieces[0]
    edges = [start]
    between_rows = re.compile(re.escape(closing + separator + opening))
    while found := between_rows.search(body, edges[-1] + _SLICE_BYTES):
        edges.append(found.start() + len(closing + separator))
    edges.append(len(body))
    skeleton = _Skeleton(
        np.frombuffer(b"".join(pieces), np.uint8), np.cumsum([0, *map(len, pieces)])
    )
    blocks: list[_Block | None] = [None] * (len(edges) - 1)

    def read(first: int, last: int) -> None:
        for index in range(first, last):
            block = _read_block(body, edges[index], edges[index + 1], skeleton)
            blocks[index] = block
            if block is None or block.end + len(separator) != edges[index + 1]:
                break

    run_split(read, len(blocks), cost=16 * len(body))
    # A slice counts only if the one before it ran right up to it: a later field may look alike.
    joined: list[_Block] = []
    for edge, block in zip(edges, blocks, strict=False):
        if block is None or (joined and joined[-1].end + len(separator) != edge):
            break
        joined.append(block)
    return joined


def _read_block(body: Body, start: int, stop: int, skeleton: _Skeleton) -> _Block | None:
    size = min(stop - start, 2 * _LONGEST_ROW)
    text, flat = np.empty((2, size + _WORD), np.uint8)
    text[:size], text[size:] = np.frombuffer(body, np.uint8, size, start), 0
    ends = np.empty(size // 2 + 2, np.int32)
    rows, nulls, read = _copy_cells(text, _words(text), *skeleton, _words(flat), ends)
    if not rows:
        return None
    count = rows * (len(skeleton.edges) - 3)
    try:
        texts = pa.StringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(flat))
        cells = np.frombuffer(texts.cast(pa.float64()).buffers()[1], np.float64, count)
    except pa.ArrowInvalid:
        return None
    # Any other huge number may be a long key, which only the general path keeps digit for digit.
    huge = ~(np.abs(cells) < LARGEST_EXACT_INTEGER)
    if np.count_nonzero(huge) != nulls:
        return None
    return _Block(
        (np.where(huge, np.nan, cells) if nulls else cells).reshape(rows, -1), start + read
    )


def _words(text: Bytes) -> NDArray[np.uint64]:
    """The eight bytes that start at each position."""
    return np.ndarray(len(text) - _WORD + 1, np.uint64, text, strides=(1,))


@kernel
def _copy_cells(  # noqa: C901
    text: Bytes,
    text_words: NDArray[np.uint64],
    pieces: Bytes,
    edges: Indices,
    flat_words: NDArray[np.uint64],
    ends: NDArray[np.int32],
) -> tuple[int, int, int]:
    """Copy the cells of the rows that fit the skeleton, a null as 1e20, and note where each ends.

    Returns those rows' count, their nulls, and where they end in `text`. `text` ends in a word of
    zeros, which no piece matches.
    """
    cells = len(edges) - 3
    # Unsigned positions spare every access a test for negative indices.
    one, word, size = np.uint64(1), np.uint64(_WORD), np.uint64(len(text_words))
    nulls, read, written, copied = 0, np.uint64(0), np.uint64(0), np.uint64(0)
    done: tuple[Any, ...] = (0, 0, 0)
    ends[0] = 0
    while True:
        for piece in range(cells + 2):
            index, next_piece = np.uint64(edges[piece]), np.uint64(edges[piece + 1])
            while index < next_piece and text[read] == pieces[index]:
                read, index = read + one, index + one
            if index < next_piece:
                return done
            if piece == cells:
                done = (done[0] + 1, nulls, np.int64(read))
            if piece >= cells:
                continue
            if text_words[read] & np.uint64(0xFFFFFFFF) == _NULL:
                flat_words[written], rest, nulls = _HUGE, np.uint64(4), nulls + 1
            elif _starts_as_json(text, read + np.uint64(text[read] == _MINUS)):
                # Copy a word at a time until one holds the first byte of the next piece.
                stop_bytes = _LOW_BITS * np.uint64(pieces[next_piece])
                while True:
                    flat_words[written] = text_words[read]
                    differs = text_words[read] ^ stop_bytes
                    stops = (differs - _LOW_BITS) & ~differs & _HIGH_BITS
                    if stops:
                        break
                    read, written = read + word, written + word
                    if read >= size:
                        return done
                rest = np.uint64(trailing_zeros(stops) >> np.uint64(3))
            else:
                return done
            read, written, copied = read + rest, written + rest, copied + one
            ends[copied] = written


@inlined
def _starts_as_json(text: Bytes, digit: np.uint64) -> bool:
    """Arrow would also take `.5`, `inf` and the `007` that was meant as a code."""
    padded = (text[digit] == _ZERO) & (_ZERO <= text[digit + np.uint64(1)] <= _NINE)
    return bool((_ZERO <= text[digit] <= _NINE) & ~padded)
