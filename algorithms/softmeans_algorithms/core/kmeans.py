"""Finds starting centers: the best of several k-means runs.

Each run is greedy k-means++ (Arthur and Vassilvitskii, 2007), then a few iterations of Lloyd's
algorithm (Lloyd, 1982).
"""

import math
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.distances import measure_euclidean, squared_gap, targets_at
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.results import Assignment, FitError
from softmeans_algorithms.core.sweep import NO_ASSIGNMENT, PassOutput, euclidean_sweep, pass_cost
from softmeans_algorithms.core.threads import run_split, thread_count
from softmeans_algorithms.core.tiles import TILE_ROWS, load_tile, new_lines, new_tile
from softmeans_algorithms.core.updates import (
    HARD,
    OBJECTIVE,
    TALLY_LINES,
    mass_position,
    weighted_means,
)

LLOYD_ITERATIONS = 10
_LEAST_LLOYD_GAIN = 1e-3
# Three equal groups on a line give a ratio of 3 when either pair is joined, so it must be above 3.
_SEPARATION_MARGIN = 4.0

USUAL_RESTARTS = 10
_FEWEST_RESTARTS = 2
_TRIAL_PASSES = 3  # Enough to rank starts; only the winner gets more.
PASSES_A_START = 8
_RESTART_BUDGET = 4e10  # Multiply-adds: a second or two.
_COST_BETWEEN_REPORTS = 2e9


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

    `draws` holds a uniform number for each candidate tried for each center.
    """
    rows, given = points.values.shape[1], len(constraints.centers)
    weights = points.weights if len(points.weights) else np.ones(rows)
    nearest, chances = np.full(rows, np.inf), np.empty(rows)
    distances = np.empty((draws.shape[1], rows))
    for k in range(len(centers)):
        if k < given:
            candidates = constraints.centers[k : k + 1]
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
                _center_on_row(points, row, constraints.mean, candidates[trial])
        all_squared_distances(points, candidates, distances)
        best = _lowest_potential(distances[: len(candidates)], nearest, weights)
        for j in range(centers.shape[1]):
            centers[k, j] = candidates[best, j]
        for i in range(rows):
            nearest[i] = min(nearest[i], distances[best, i])
    return len(centers)


@kernel
def lloyd(
    points: Points, pins: Floats, centers: Floats, passes: int, unassigned: Assignment
) -> float:
    """Improve `centers` in place by at most `passes` of Lloyd's k-means; return the inertia."""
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
        if objective >= previous * (1 - _LEAST_LLOYD_GAIN):
            break
    return objective


@kernel
def is_well_separated(points: Points, centers: Floats) -> bool:
    """Whether the clusters lie so far apart that no other start is worth trying.

    A start that splits one cluster must merge two others. The split gains at most that cluster's
    scatter, and the merge costs Ward's distance between the two.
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
    gain = _SEPARATION_MARGIN * max(scatters)
    for a in range(clusters):
        for b in range(a):
            mass = masses[a] * masses[b] / (masses[a] + masses[b])
            if not mass * squared_gap(points, centers[a], centers[b]) > gain:
                return False
    return True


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


class TooFewRowsError(FitError):
    def __init__(self, clusters: int, distinct: int) -> None:
        super().__init__(
            "too_many_clusters",
            f"clusters is {clusters}, but the data has only {distinct} distinct "
            f"row{'s' * (distinct != 1)}. Rows are observations: ask for fewer clusters, or send "
            "more rows.",
        )


def best_start(
    points: Points,
    constraints: StartConstraints,
    clusters: int,
    restarts: int | None,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[Floats, int]:
    """The start with the lowest k-means objective, and how many were compared."""
    cost = PASSES_A_START * pass_cost(points, clusters)
    wanted = restarts or int(min(USUAL_RESTARTS, max(_FEWEST_RESTARTS, _RESTART_BUDGET // cost)))
    batch = max(
        thread_count(), int(_COST_BETWEEN_REPORTS // (cost + clusters * points.width * 100))
    )
    best, lowest, done = constraints.centers, math.inf, 0
    while done < wanted:
        monitor.report("starting", done)
        may_suffice = done == 0 and restarts is None and not len(constraints.pins)
        count = 1 if may_suffice else min(batch, wanted - done)
        draws = rng.random((count, clusters, 2 + int(math.log(clusters))))
        starts, objectives = _start_batch(points, constraints, draws, cost)
        if done == 0 or objectives.min() < lowest:
            best, lowest = starts[objectives.argmin()], objectives.min()
        done += count
        if monitor.out_of_time or (may_suffice and is_well_separated(points, best)):
            break
    lloyd(points, constraints.pins, best, LLOYD_ITERATIONS, NO_ASSIGNMENT)
    return best, done


def _start_batch(
    points: Points, constraints: StartConstraints, draws: Floats, cost: int
) -> tuple[Floats, Floats]:
    count, clusters, _ = draws.shape
    starts, objectives = np.empty((count, clusters, points.width)), np.empty(count)

    def start_each(first: int, last: int) -> None:
        for index in range(first, last):
            placed = kmeans_plusplus(points, constraints, draws[index], starts[index])
            if placed < clusters:
                raise TooFewRowsError(clusters, placed)
            objectives[index] = lloyd(
                points, constraints.pins, starts[index], _TRIAL_PASSES, NO_ASSIGNMENT
            )

    run_split(start_each, count, count * cost)
    return starts, objectives
