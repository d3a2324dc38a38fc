"""Squared Euclidean distances: from the rows of a tile to the centers, and among centers."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.lanes import LANES, Lanes, any_less, fill, if_less, load, store
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.tiles import Tile, prefetch_next_tile
from softmeans_algorithms.core.updates import least_distance

# Up to this many coordinates, squaring differences beats expanding ‖x − v‖² into a product.
FEW_DIMENSIONS = 4
# Below this share of ‖x‖², the expansion has cancelled too many digits to be trusted.
CANCELLED = 1e-5


class Targets(NamedTuple):
    """Centers, and what measuring distances to them needs."""

    centers: Floats
    # ‖x − v‖² = ‖x‖² + constant + the product of these slopes with a tile's lines.
    slopes: Floats
    constants: Floats
    level_costs: Floats  # The distance from each level of each category.


@subroutine
def targets_at(points: Points, centers: Floats) -> Targets:
    dimensions, starts = len(points.columns), points.level_starts
    slopes, constants = np.empty((len(centers), 2 * dimensions)), np.zeros(len(centers))
    costs = np.empty((len(centers), starts[-1]))
    for k in range(len(centers)):
        for j in range(dimensions):
            slopes[k, j] = -2 * centers[k, j]
            slopes[k, dimensions + j] = centers[k, j] * centers[k, j]
            if not points.has_blanks:
                constants[k] += slopes[k, dimensions + j]
        shares = centers[k, dimensions:]
        for j in range(len(points.codes)):
            norm = 1.0
            for level in range(starts[j], starts[j + 1]):
                norm += shares[level] * shares[level]
            for level in range(starts[j], starts[j + 1]):
                costs[k, level] = points.code_weights[j] * max(norm / 2 - shares[level], 0.0)
    return Targets(centers, slopes, constants, costs)


@inlined
def measure_euclidean(points: Points, targets: Targets, tile: Tile, distances: Floats) -> None:
    """Fill a line of `distances` for each center. A row on a center is at exactly 0."""
    for i in range(0, tile.padded, LANES):
        if len(points.columns) > FEW_DIMENSIONS:
            _measure_by_products(points, targets, tile, i, distances)
        else:
            for j in range(len(points.columns)):
                prefetch_next_tile(points, tile, j, i)
            for k in range(len(targets.centers)):
                store(distances, k, i, _squared_gaps(points, targets.centers[k], tile, i))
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
def _measure_by_products(
    points: Points, targets: Targets, tile: Tile, i: int, distances: Floats
) -> None:
    numbers, slopes, clusters = tile.numbers, targets.slopes, len(targets.slopes)
    norms = fill(0.0)
    for j in range(len(points.columns)):
        norms += load(numbers, j, i) * load(numbers, j, i)
        prefetch_next_tile(points, tile, j, i)
    # Two centers at a time, so that each load serves both. Three would not fit in the registers.
    for a in range(0, clusters, 2):
        b = min(a + 1, clusters - 1)
        to_a, to_b = norms + targets.constants[a], norms + targets.constants[b]
        for j in range(len(numbers)):
            x = load(numbers, j, i)
            to_a += x * slopes[a, j]
            to_b += x * slopes[b, j]
        store(distances, a, i, to_a)
        store(distances, b, i, to_b)
    floor = norms * CANCELLED
    if any_less(least_distance(distances[:clusters], i), floor):
        for k in range(clusters):
            rough = load(distances, k, i)
            if any_less(rough, floor):
                exact = _squared_gaps(points, targets.centers[k], tile, i)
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
