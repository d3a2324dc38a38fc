"""Squared Euclidean distances: from the rows of a tile to the centers, and among centers."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.lanes import (
    LANES,
    Lanes,
    any_less,
    fill,
    if_less,
    is_single,
    load,
    prefetch,
    store,
)
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.products import (
    BLOCK_LINES,
    BLOCK_VECTORS,
    VECTOR_BYTES,
    multiply_block,
)
from softmeans_algorithms.core.tiles import Tile, indicator_count

# Up to this many coordinates, squaring differences beats expanding ‖x − v‖² into a product.
FEW_DIMENSIONS = 4
# Below this share of ‖x‖², the expansion has cancelled too many digits to be trusted.
CANCELLED = 1e-5
_CANCELLED_IN_SINGLE = 1e-3


class Targets(NamedTuple):
    """Centers, and what measuring distances to them needs."""

    centers: Floats
    # ‖x − v‖² = ‖x‖² + constant + the product of these slopes with a tile's lines.
    slopes: Floats
    constants: Floats
    level_costs: Floats  # The distance from each level of each category.


@subroutine
def targets_at(points: Points, centers: Floats) -> Targets:
    return targets_like(np.empty(0), points, centers)


@subroutine
def targets_like(precision: Floats, points: Points, centers: Floats) -> Targets:
    dimensions, starts = len(points.columns), points.level_starts
    lines = dimensions * (2 if points.has_blanks else 1)
    slopes = np.empty((len(centers), lines + indicator_count(points)), precision.dtype)
    constants, costs = np.zeros(len(centers)), np.empty((len(centers), starts[-1]))
    for k in range(len(centers)):
        for j in range(dimensions):
            slopes[k, j] = -2 * centers[k, j]
            square = np.float64(slopes[k, j]) ** 2 / 4  # Of the center as it was rounded.
            if points.has_blanks:
                slopes[k, dimensions + j] = square
            else:
                constants[k] += square
        shares = centers[k, dimensions:]
        for j in range(len(points.codes)):
            norm = 1.0
            for level in range(starts[j], starts[j + 1]):
                norm += shares[level] * shares[level]
            for level in range(starts[j], starts[j + 1]):
                costs[k, level] = points.code_weights[j] * max(norm / 2 - shares[level], 0.0)
        for level in range(indicator_count(points)):
            slopes[k, lines + level] = costs[k, level]
    return Targets(centers, slopes, constants, costs)


@subroutine
def measure_euclidean(points: Points, targets: Targets, tile: Tile, distances: Floats) -> None:
    """Fill a line of `distances` for each center. A row on a center is at exactly 0."""
    if len(points.columns) > FEW_DIMENSIONS or indicator_count(points):
        strip = BLOCK_VECTORS * VECTOR_BYTES // (4 if is_single(tile.numbers) else 8)
        for start in range(0, tile.padded, strip):
            for k in range(0, len(targets.slopes), BLOCK_LINES):
                multiply_block(targets.slopes, tile.lines, distances, tile.ahead, k, start)
            for i in range(start, min(start + strip, tile.padded), LANES):
                _add_norms(points, targets, tile, i, distances)
    else:
        for i in range(0, tile.padded, LANES):
            for _ in range(2 * len(points.columns)):
                prefetch(tile.ahead)
            for k in range(len(targets.centers)):
                store(distances, k, i, _squared_gaps(points, targets.centers[k], tile, i))
    if not indicator_count(points):
        _add_level_costs(points, targets, tile, distances)


@inlined
def _squared_gaps(points: Points, center: Floats, tile: Tile, i: int) -> Lanes:
    dimensions = len(points.columns)
    total = fill(0.0)
    for j in range(dimensions):
        gap = load(tile.numbers, j, i) - center[j]
        if points.has_blanks:
            gap *= load(tile.numbers, dimensions + j, i)
        total += gap * gap
    return total


@inlined
def _add_norms(points: Points, targets: Targets, tile: Tile, i: int, distances: Floats) -> None:
    """Turn some lanes' products with the slopes into distances."""
    numbers, clusters = tile.numbers, len(targets.slopes)
    norms, nearest = fill(0.0), fill(np.inf)
    for j in range(len(points.columns)):
        norms += load(numbers, j, i) * load(numbers, j, i)
    for k in range(clusters):
        distance = load(distances, k, i) + (norms + targets.constants[k])
        nearest = if_less(distance, nearest, distance, nearest)
        store(distances, k, i, distance)
    floor = norms * (_CANCELLED_IN_SINGLE if is_single(numbers) else CANCELLED)
    if any_less(nearest, floor):
        for k in range(clusters):
            rough = load(distances, k, i)
            if any_less(rough, floor):
                exact = _squared_gaps(points, targets.centers[k], tile, i)
                for line in range(len(numbers), len(tile.lines)):
                    exact += load(tile.lines, line, i) * np.float64(targets.slopes[k, line])
                store(distances, k, i, if_less(rough, floor, exact, rough))


@inlined
def _add_level_costs(points: Points, targets: Targets, tile: Tile, distances: Floats) -> None:
    for j in range(len(points.codes)):
        codes = points.codes[j, tile.start :]
        for k in range(len(targets.centers)):
            costs, line = targets.level_costs[k, points.level_starts[j] :], distances[k]
            for i in range(tile.rows):
                if codes[i] > BLANK_CODE:
                    line[i] += costs[codes[i]]


@inlined
def squared_gap(points: Points, a: Floats, b: Floats) -> float:
    """The squared distance between two centers, in the metric of the points."""
    dimensions, starts = len(points.columns), points.level_starts
    gap = 0.0
    for j in range(dimensions):
        gap += (a[j] - b[j]) ** 2
    for j in range(len(points.codes)):
        for level in range(dimensions + starts[j], dimensions + starts[j + 1]):
            gap += points.code_weights[j] / 2 * (a[level] - b[level]) ** 2
    return gap


@kernel
def center_shift(points: Points, before: Floats, after: Floats) -> tuple[float, float, float]:
    """The largest shift of a center; the least gap and least norm after it. All are squared."""
    origin = np.zeros(after.shape[1])
    move, gap, norm = 0.0, np.inf, np.inf
    for k in range(len(after)):
        move = max(move, squared_gap(points, before[k], after[k]))
        norm = min(norm, squared_gap(points, origin, after[k]))
        for other in range(k):
            gap = min(gap, squared_gap(points, after[other], after[k]))
    return move, gap, norm
