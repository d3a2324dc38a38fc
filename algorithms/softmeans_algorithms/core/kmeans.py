"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) and Lloyd's k-means (Lloyd, 1982)."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.distances import measure_euclidean, targets_at
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.results import Assignment, FitError
from softmeans_algorithms.core.sweep import PassOutput, euclidean_sweep
from softmeans_algorithms.core.tiles import TILE_ROWS, load_tile, new_lines, new_tile
from softmeans_algorithms.core.updates import (
    HARD,
    OBJECTIVE,
    TALLY_LINES,
    mass_position,
    weighted_means,
)

LLOYD_ITERATIONS = 10
LEAST_LLOYD_GAIN = 1e-3

# A reading of the rows seeds one more center for every few that are placed already.
_PLACED_FOR_ONE_MORE = 4
_MOST_AT_ONCE = 16


class StartConstraints(NamedTuple):
    """What every start must respect."""

    centers: Floats  # The first centers; the others are seeded away from them.
    pins: Floats  # Their values that must stay, NaN where they may move.
    mean: Floats  # Stands in for the blanks of a row that becomes a center.


@kernel
def kmeans_plusplus(
    points: Points, constraints: StartConstraints, draws: Floats, centers: Floats
) -> int:
    """Fill `centers` by greedy k-means++, and return how many the distinct rows allowed.

    `draws` holds a uniform number for each candidate tried for each center. The candidates for
    several centers are measured together, as reading wide rows costs more than measuring them.
    """
    rows, given, trials = points.values.shape[1], len(constraints.centers), draws.shape[1]
    weights = points.weights if len(points.weights) else np.ones(rows)
    nearest, chances = np.full(rows, np.inf), np.empty(rows)
    most = min(_MOST_AT_ONCE, 1 + len(centers) // _PLACED_FOR_ONE_MORE)
    candidates = np.empty((most * trials, centers.shape[1]))
    distances = np.empty((most * trials, rows))
    placed = 0
    while placed < len(centers):
        first, each = placed, trials if placed >= max(given, 1) else 1
        batch = min(most, 1 + placed // _PLACED_FOR_ONE_MORE, len(centers) - placed)
        if placed < given:
            batch, tried = 1, constraints.centers[placed : placed + 1]
        else:
            total, tried = 0.0, candidates[: batch * each]
            for i in range(rows):
                total += weights[i] * (nearest[i] if placed else 1.0)
                chances[i] = total
            if total == 0:
                return placed
            for trial in range(len(tried)):
                mark = (1 - draws[first + trial // each, trial % each]) * total
                center_on_row(points, _first_above(chances, mark), constraints.mean, tried[trial])
        all_squared_distances(points, tried, distances)
        for lot in range(0, batch * each, each):
            best, gain = _greatest_gain(distances[lot : lot + each], nearest, weights)
            if gain > 0 or placed == first:  # Or else it repeats a center of this batch.
                for j in range(centers.shape[1]):
                    centers[placed, j] = tried[lot + best, j]
                for i in range(rows):
                    nearest[i] = min(nearest[i], distances[lot + best, i])
                placed += 1
    return placed


@kernel
def lloyd(
    points: Points, pins: Floats, centers: Floats, passes: int, unassigned: Assignment
) -> float:
    """Improve `centers` in place by at most `passes` of Lloyd's k-means; return the inertia."""
    objective = np.inf
    for _ in range(passes):
        sums = np.zeros((1, len(centers), mass_position(points) + 1))
        output = PassOutput(sums, np.zeros((1, TALLY_LINES)), unassigned, np.empty(0))
        euclidean_sweep(points, centers, HARD, output, np.intp(0), np.intp(1))  # type: ignore[arg-type]
        means = weighted_means(points, sums[0], centers)
        for k in range(len(centers)):
            for j in range(centers.shape[1]):
                if k >= len(pins) or np.isnan(pins[k, j]):
                    centers[k, j] = means[k, j]
        previous, objective = objective, output.tallies[0, OBJECTIVE]
        if objective >= previous * (1 - LEAST_LLOYD_GAIN):
            break
    return objective


@subroutine
def all_squared_distances(points: Points, centers: Floats, distances: Floats) -> None:
    """Fill the first lines of a (centers × rows) matrix with squared distances."""
    targets, scratch, lines = targets_at(points, centers), new_tile(points), new_lines(len(centers))
    for start in range(0, points.values.shape[1], TILE_ROWS):
        tile = load_tile(points, start, scratch)
        measure_euclidean(points, targets, tile, lines)
        for k in range(len(centers)):
            line = distances[k, start:]
            for i in range(tile.rows):
                line[i] = lines[k, i]


@inlined
def _first_above(ascending: Floats, mark: float) -> int:
    """As `np.searchsorted` does, which takes a second to compile."""
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < mark else (low, middle)
    return low


@inlined
def _greatest_gain(distances: Floats, nearest: Floats, weights: Floats) -> tuple[int, float]:
    """The candidate that lowers the objective most, and by how much."""
    best, greatest = 0, 0.0
    for trial in range(len(distances)):
        gain = 0.0
        for i in range(len(nearest)):
            gain += weights[i] * max(nearest[i] - distances[trial, i], 0.0)
        if gain > greatest:
            best, greatest = trial, gain
    return best, greatest


@kernel
def center_on_row(points: Points, row: int, mean: Floats, center: Floats) -> None:
    dimensions = len(points.columns)
    for j in range(dimensions):
        value = (points.values[points.columns[j], row] - points.offset[j]) * points.factor[j]
        center[j] = mean[j] if np.isnan(value) else value
    for j in range(len(points.codes)):
        first, code = dimensions + points.level_starts[j], points.codes[j, row]
        for position in range(first, dimensions + points.level_starts[j + 1]):
            center[position] = position - first == code if code > BLANK_CODE else mean[position]


class TooFewRowsError(FitError):
    def __init__(self, clusters: int, distinct: int) -> None:
        super().__init__(
            "too_many_clusters",
            f"clusters is {clusters}, but the data has only {distinct} distinct "
            f"row{'s' * (distinct != 1)}. Rows are observations: ask for fewer clusters, or send "
            "more rows.",
        )
