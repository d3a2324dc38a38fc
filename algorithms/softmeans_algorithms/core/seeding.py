"""One start: greedy k-means++, then a few hard iterations."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.distances import measure_euclidean, targets_at
from softmeans_algorithms.core.geometry import squared_gap
from softmeans_algorithms.core.means import mass_position, weighted_means
from softmeans_algorithms.core.memberships import HARD, OBJECTIVE, TALLY_LINES
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.sweep import PassOutput, euclidean_sweep
from softmeans_algorithms.core.tiles import TILE_ROWS, load_tile, new_lines, new_tile

HARD_PASSES = 10
_LEAST_HARD_GAIN = 1e-3
# Three even groups in a row reach 3 when either pair is joined, so less would not be enough.
_DOUBT_MARGIN = 4.0


class Givens(NamedTuple):
    """What every start begins with."""

    centers: Floats  # The first centers; the others are seeded away from them.
    pins: Floats  # Their values that must stay, NaN where they may move.
    mean: Floats  # Stands in for the blanks of a row that becomes a center.


@kernel
def seed(points: Points, givens: Givens, draws: Floats, centers: Floats) -> int:
    """Fill `centers`, and return how many could be placed before the distinct rows ran out.

    `draws` holds a uniform number for each candidate tried for each center.
    """
    rows, given = points.values.shape[1], len(givens.centers)
    weights = points.weights if len(points.weights) else np.ones(rows)
    nearest, chances = np.full(rows, np.inf), np.empty(rows)
    distances = np.empty((draws.shape[1], rows))
    for k in range(len(centers)):
        if k < given:
            candidates = givens.centers[k : k + 1]
        else:
            total = 0.0
            for i in range(rows):
                total += weights[i] * (nearest[i] if k else 1.0)
                chances[i] = total
            if total == 0:
                return k
            candidates = np.empty((draws.shape[1] if k else 1, centers.shape[1]))
            for trial in range(len(candidates)):
                row = np.searchsorted(chances, (1 - draws[k, trial]) * total)
                _center_on_row(points, row, givens.mean, candidates[trial])
        measure_all(points, candidates, distances)
        best = _lowest_potential(distances[: len(candidates)], nearest, weights)
        for j in range(centers.shape[1]):
            centers[k, j] = candidates[best, j]
        for i in range(rows):
            nearest[i] = min(nearest[i], distances[best, i])
    return len(centers)


@kernel
def harden(
    points: Points, pins: Floats, centers: Floats, passes: int, unassigned: Assignment
) -> float:
    """Improve `centers` in place by at most `passes` of k-means, and return its objective."""
    objective = np.inf
    for _ in range(passes):
        sums = np.zeros((1, len(centers), mass_position(points) + 1))
        output = PassOutput(sums, np.zeros((1, TALLY_LINES)), unassigned)
        euclidean_sweep(points, centers, HARD, output, np.intp(0), np.intp(1))  # type: ignore[arg-type]
        means = weighted_means(points, sums[0], centers)
        for k in range(len(centers)):
            for j in range(centers.shape[1]):
                if k >= len(pins) or np.isnan(pins[k, j]):
                    centers[k, j] = means[k, j]
        previous, objective = objective, output.tallies[0, OBJECTIVE]
        if objective >= previous * (1 - _LEAST_HARD_GAIN):
            break
    return objective


@kernel
def is_beyond_doubt(points: Points, centers: Floats) -> bool:
    """Whether the clusters lie so far apart that no other start is worth trying.

    To divide one cluster, another start must join two. That gains at most the one's scatter, and
    costs Ward's distance between the two.
    """
    clusters, scratch = len(centers), new_tile(points)
    targets, lines = targets_at(points, centers), new_lines(clusters)
    masses, scatters = np.zeros(clusters), np.zeros(clusters)
    for start in range(0, points.values.shape[1], TILE_ROWS):
        tile = load_tile(points, start, scratch)
        measure_euclidean(points, targets, tile, lines)
        for i in range(tile.rows):
            own = 0
            for k in range(1, clusters):
                own = k if lines[k, i] < lines[own, i] else own
            masses[own] += tile.weights[0, i]
            scatters[own] += tile.weights[0, i] * lines[own, i]
    gain = _DOUBT_MARGIN * max(scatters)
    for a in range(clusters):
        for b in range(a):
            mass = masses[a] * masses[b] / (masses[a] + masses[b])
            if not mass * squared_gap(points, centers[a], centers[b]) > gain:
                return False
    return True


@subroutine
def measure_all(points: Points, centers: Floats, distances: Floats) -> None:
    """Fill the first lines of a (centers × rows) matrix with squared distances."""
    targets, scratch, lines = targets_at(points, centers), new_tile(points), new_lines(len(centers))
    for start in range(0, points.values.shape[1], TILE_ROWS):
        tile = load_tile(points, start, scratch)
        measure_euclidean(points, targets, tile, lines)
        for k in range(len(centers)):
            line = distances[k, start:]
            for i in range(tile.rows):
                line[i] = lines[k, i]


@subroutine
def _lowest_potential(distances: Floats, nearest: Floats, weights: Floats) -> int:
    best, lowest = 0, np.inf
    for trial in range(len(distances)):
        potential = 0.0
        for i in range(len(nearest)):
            potential += weights[i] * min(nearest[i], distances[trial, i])
        if potential < lowest:
            best, lowest = trial, potential
    return best


@subroutine
def _center_on_row(points: Points, row: int, mean: Floats, center: Floats) -> None:
    dimensions = len(points.columns)
    for j in range(dimensions):
        value = (points.values[points.columns[j], row] - points.offset[j]) * points.factor[j]
        center[j] = mean[j] if np.isnan(value) else value
    for j in range(len(points.codes)):
        first, code = dimensions + points.level_starts[j], points.codes[j, row]
        for position in range(first, dimensions + points.level_starts[j + 1]):
            center[position] = position - first == code if code > BLANK_CODE else mean[position]
