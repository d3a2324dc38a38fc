"""A tile: a few hundred rows, scaled and laid out to stay in cache while a pass works on them."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, subroutine
from softmeans_algorithms.core.lanes import LANES, fill, is_single, load, store
from softmeans_algorithms.core.points import BLANK_CODE, Points

TILE_ROWS = 256
_CACHE_LINE = 64  # In bytes. Lines start on one, so that lanes touch as few as they can.
# With up to this many levels a category on average, products on their indicators beat look-ups.
_FEW_LEVELS = 10


class Tile(NamedTuple):
    """Rows `start` to `start + rows` of some points. Rows past those, up to `padded`, weigh 0."""

    # A line a coordinate, 0 where blank. With blanks, as many lines again: 1 where observed.
    numbers: Floats
    lines: Floats  # Those, and then any indicators: a line a level, 1 on the rows that have it.
    weights: Floats  # One line.
    # The next tile's cache lines, for `prefetch`. Asked for all at once, most would be dropped.
    ahead: Indices
    start: int
    rows: int
    padded: int


@subroutine
def new_lines(count: int) -> Floats:
    """Uninitialised space for `count` numbers on each row of a tile."""
    return lines_like(np.empty(0), count)


@subroutine
def lines_like(precision: Floats, count: int) -> Floats:
    size = precision.itemsize
    # Lines a power of two apart would compete for the same few cache sets.
    length = TILE_ROWS + _CACHE_LINE // size
    memory = np.empty(count * length + _CACHE_LINE // size, precision.dtype)
    skipped = -np.intp(memory.ctypes.data) % _CACHE_LINE // size
    return memory[skipped : skipped + count * length].reshape((count, length))


@subroutine
def new_tile(points: Points) -> Tile:
    return tile_like(np.empty(0), points)


@inlined
def indicator_count(points: Points) -> int:
    """One for every level, or none."""
    levels = int(points.level_starts[-1])
    return levels if levels <= _FEW_LEVELS * len(points.codes) else 0


@subroutine
def tile_like(precision: Floats, points: Points) -> Tile:
    numbers = len(points.columns) * (2 if points.has_blanks else 1)
    lines = lines_like(precision, numbers + indicator_count(points))
    ahead = np.empty(2 + len(points.columns) * TILE_ROWS * 8 // _CACHE_LINE, np.intp)
    return Tile(lines[:numbers], lines, new_lines(1), ahead, 0, 0, 0)


@subroutine
def load_tile(points: Points, start: int, scratch: Tile) -> Tile:
    """The tile that begins at row `start`, in the memory of `scratch`."""
    rows = min(TILE_ROWS, points.values.shape[1] - start)
    padded = -(-rows // LANES) * LANES
    tile = Tile(scratch.numbers, scratch.lines, scratch.weights, scratch.ahead, start, rows, padded)
    _fill(points, tile)
    _look_ahead(points, start + TILE_ROWS, tile.ahead)
    return tile


@inlined
def _look_ahead(points: Points, start: int, ahead: Indices) -> None:
    values, columns = points.values, points.columns
    size = 4 if is_single(values) else 8
    each = TILE_ROWS * size // _CACHE_LINE
    ahead[0] = 1 + (each * len(columns) if start < values.shape[1] else 0)
    ahead[1] = ahead.ctypes.data
    for j in range(len(columns)):
        first = np.intp(values.ctypes.data) + (columns[j] * values.shape[1] + start) * size
        lines = ahead[2 + (len(columns) - 1 - j) * each :]
        for line in range(each):
            lines[line] = first + (each - 1 - line) * _CACHE_LINE


@inlined
def _fill_column(points: Points, tile: Tile, j: int) -> None:
    values, column, numbers = points.values, points.columns[j], tile.numbers
    offset, factor, observed = points.offset[j], points.factor[j], len(points.columns) + j
    whole = tile.rows - tile.rows % LANES
    for i in range(0, whole, LANES):
        store(numbers, j, i, (load(values, column, tile.start + i) - offset) * factor)
    for i in range(whole, tile.rows):
        numbers[j, i] = (values[column, tile.start + i] - offset) * factor
    if points.has_blanks:
        for i in range(tile.rows):
            is_blank = np.isnan(numbers[j, i])
            numbers[j, i], numbers[observed, i] = 0.0 if is_blank else numbers[j, i], not is_blank


@inlined
def _fill_indicators(points: Points, tile: Tile, j: int) -> None:
    first, codes = len(tile.numbers) + points.level_starts[j], points.codes[j, tile.start :]
    for line in range(first, len(tile.numbers) + points.level_starts[j + 1]):
        for i in range(0, tile.padded, LANES):
            store(tile.lines, line, i, fill(0.0))
    for i in range(tile.rows):
        if codes[i] > BLANK_CODE:
            tile.lines[np.uintp(first + codes[i]), i] = 1.0


@inlined
def _fill(points: Points, tile: Tile) -> None:
    numbers, weights, start, rows = tile.numbers, tile.weights[0], tile.start, tile.rows
    for j in range(len(points.columns)):
        _fill_column(points, tile, j)
    for j in range(len(points.codes) if indicator_count(points) else 0):
        _fill_indicators(points, tile, j)
    if len(points.weights):
        given = points.weights[start:]
        for i in range(rows):
            weights[i] = given[i]
    else:
        for i in range(0, rows, LANES):
            store(tile.weights, 0, i, fill(1.0))
    for i in range(rows, tile.padded):
        weights[i] = 0.0
        for j in range(len(numbers)):
            numbers[j, i] = 0.0
