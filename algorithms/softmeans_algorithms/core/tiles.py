"""A tile: a few hundred rows, scaled and laid out to stay in cache while a pass works on them."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, subroutine
from softmeans_algorithms.core.lanes import LANES, prefetch
from softmeans_algorithms.core.points import Points

TILE_ROWS = 256
_CACHE_LINE = 8  # In numbers. Lines start on one, so that lanes touch as few as they can.
# Lines a power of two apart would compete for the same few cache sets.
_LINE_LENGTH = TILE_ROWS + _CACHE_LINE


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
    memory = np.empty(count * _LINE_LENGTH + _CACHE_LINE)
    skipped = -(np.intp(memory.ctypes.data) // 8) % _CACHE_LINE
    return memory[skipped : skipped + count * _LINE_LENGTH].reshape((count, _LINE_LENGTH))


@subroutine
def new_tile(points: Points) -> Tile:
    lines = len(points.columns) * (2 if points.has_blanks else 1)
    return Tile(new_lines(lines), new_lines(1), 0, 0, 0)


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
    for part in range(0, LANES, _CACHE_LINE):
        prefetch(points.values, points.columns[j], tile.start + TILE_ROWS + i + part)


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
