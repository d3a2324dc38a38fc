"""A tile: a few hundred rows, scaled and laid out to stay in cache while a pass works on them."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, subroutine
from softmeans_algorithms.core.lanes import LANES, is_single, prefetch
from softmeans_algorithms.core.points import Points

TILE_ROWS = 256
_CACHE_LINE = 64  # In bytes. Lines start on one, so that lanes touch as few as they can.


class Tile(NamedTuple):
    """Rows `start` to `start + rows` of some points. Rows past those, up to `padded`, weigh 0."""

    # A line a coordinate, 0 where blank. With blanks, as many lines again: 1 where observed.
    numbers: Floats
    weights: Floats  # One line.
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


@subroutine
def tile_like(precision: Floats, points: Points) -> Tile:
    lines = len(points.columns) * (2 if points.has_blanks else 1)
    return Tile(lines_like(precision, lines), new_lines(1), 0, 0, 0)


@subroutine
def load_tile(points: Points, start: int, scratch: Tile) -> Tile:
    """The tile that begins at row `start`, in the memory of `scratch`."""
    rows = min(TILE_ROWS, points.values.shape[1] - start)
    tile = Tile(scratch.numbers, scratch.weights, start, rows, -(-rows // LANES) * LANES)
    _fill(points, tile)
    return tile


@inlined
def prefetch_next_tile(points: Points, tile: Tile, j: int, i: int) -> None:
    """Ask memory for the next tile's lanes at this place, so that they are there when it loads."""
    column, row = points.columns[j], tile.start + TILE_ROWS + i
    prefetch(points.values, column, row)
    if not is_single(points.values):
        prefetch(points.values, column, row + LANES // 2)


@inlined
def _fill(points: Points, tile: Tile) -> None:
    numbers, weights, start, rows = tile.numbers, tile.weights[0], tile.start, tile.rows
    dimensions = len(points.columns)
    for j in range(dimensions):
        column, line = points.values[points.columns[j], start:], numbers[j]
        offset, factor = points.offset[j], points.factor[j]
        if points.has_blanks:
            observed = numbers[dimensions + j]
            for i in range(rows):
                value = (column[i] - offset) * factor
                line[i] = 0.0 if np.isnan(value) else value
                observed[i] = 0.0 if np.isnan(value) else 1.0
        else:
            for i in range(rows):
                line[i] = (column[i] - offset) * factor
    if len(points.weights):
        given = points.weights[start:]
        for i in range(rows):
            weights[i] = given[i]
    else:
        for i in range(rows):
            weights[i] = 1.0
    for i in range(rows, tile.padded):
        weights[i] = 0.0
        for j in range(len(numbers)):
            numbers[j, i] = 0.0
