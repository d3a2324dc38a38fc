"""Finds starting centers by seeding too many, and merging them by Ward's rule.

k-means++ alone leaves some of many groups without a center, and Lloyd's algorithm cannot move one
there. When the merged clusters are not plainly right, they are compared with plain k-means++
starts, and the best is split and merged again for as long as that helps.
"""

import math
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.kmeans import (
    LEAST_LLOYD_GAIN,
    LLOYD_ITERATIONS,
    StartConstraints,
    TooFewRowsError,
    center_on_row,
    kmeans_plusplus,
    lloyd,
)
from softmeans_algorithms.core.linkage import Groups
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.sweep import (
    NO_ASSIGNMENT,
    euclidean_sweep,
    means_and_mass,
    pass_cost,
    run_sweep,
    suits_single,
)
from softmeans_algorithms.core.threads import run_split, thread_count
from softmeans_algorithms.core.updates import HARD, OBJECTIVE

SEEDING_TRIALS = 3
LEAF_PASSES = 3
_ROWS_A_LEAF, _SEEDING_BUDGET = 12, 5e7
_SPARE_LEAVES = 4  # Beyond two for each cluster.
# Three equal groups on a line give a ratio of 3 when either pair is joined, so it must be above 3.
_SEPARATION_MARGIN = 4.0

_MOST_SPLITS = 8
_LEAST_SPLIT_GAIN = 0.03  # As a share of the average cluster's scatter.
_NUDGE = 0.01

USUAL_RESTARTS = 6
_TRIAL_PASSES = 3  # Enough to rank starts; only the winner gets more.
PASSES_A_START = 8
_RESTART_BUDGET = 1e9  # Multiply-adds: some tens of milliseconds.
_COST_BETWEEN_REPORTS = 2e9


class _Trial(NamedTuple):
    centers: Floats
    objective: float
    # Joining any two of its clusters would cost several times what dividing any one gained.
    is_clear: bool = False


def usual_restarts(points: Points, clusters: int) -> int:
    affordable = _RESTART_BUDGET // (PASSES_A_START * pass_cost(points, clusters))
    return int(min(USUAL_RESTARTS, max(1, affordable)))


def best_start(
    points: Points,
    constraints: StartConstraints,
    clusters: int,
    restarts: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Floats:
    """The centers with the lowest k-means objective, out of at most `restarts` starts."""
    monitor.report("starting")
    if len(constraints.pins):  # Ward's rule knows nothing of centers that cannot move.
        best = _best_plain(points, constraints, clusters, restarts, rng, monitor)
        return _polished(points, constraints, best.centers)

    seeds = seed_leaves(points, constraints, 2 * clusters + _SPARE_LEAVES, rng)
    if len(seeds) < clusters:
        raise TooFewRowsError(clusters, len(seeds))
    best = _merged(points, seeds, clusters, monitor)
    if best.is_clear or monitor.out_of_time:
        return best.centers
    least_gain, splits = max(_LEAST_SPLIT_GAIN / clusters, LEAST_LLOYD_GAIN), _MOST_SPLITS
    if restarts > 1:
        rival = _best_plain(points, constraints, clusters, restarts - 1, rng, monitor)
        if math.isclose(rival.objective, best.objective, rel_tol=least_gain):
            splits = 0  # Two different searches agree.
        best = rival if rival.objective < best.objective else best
    for _ in range(splits):
        halves = _split(points, constraints, best.centers, rng)
        found = _merged(points, halves, clusters, monitor)
        gained = found.objective < best.objective * (1 - least_gain)
        best = found if found.objective < best.objective else best
        if not gained or best.is_clear or monitor.out_of_time:
            break
    if suits_single(points, clusters):  # The same, with passes long enough for threads.
        return settle(points, best.centers, LLOYD_ITERATIONS, monitor)[0].means
    return _polished(points, constraints, best.centers)


def seed_leaves(
    points: Points, constraints: StartConstraints, count: int, rng: np.random.Generator
) -> Floats:
    """So many centers on rows, unless the distinct rows run out."""
    seeds = np.empty((min(count, points.rows), points.width))
    draws = rng.random((len(seeds), SEEDING_TRIALS))
    affordable = int(_SEEDING_BUDGET * points.rows / pass_cost(points, count))
    if (size := max(_ROWS_A_LEAF * count, affordable)) < points.rows:
        # Seeding takes one thread, and a rough choice will do, since the passes refine it.
        placed = kmeans_plusplus(points.sample(size, rng), constraints, draws, seeds)
        if placed == len(seeds):
            return seeds
    return seeds[: kmeans_plusplus(points, constraints, draws, seeds)]


def settle(
    points: Points, centers: Floats, passes: int, monitor: Monitor, stage: str = "starting"
) -> tuple[Groups, float]:
    """The groups that some threaded passes of k-means make, and their objective."""
    objective, single = math.inf, suits_single(points, len(centers))
    for _ in range(passes):
        monitor.report(stage)
        sums, tally = run_sweep(euclidean_sweep, points, centers, len(centers), HARD, single=single)
        measured, centers = centers, means_and_mass(points, sums, centers)[0]
        previous, objective = objective, float(tally[OBJECTIVE])
        if objective >= previous * (1 - LEAST_LLOYD_GAIN) or monitor.out_of_time:
            break
    groups = Groups.from_sums(points, sums, centers)
    return groups, max(objective - groups.scatter(measured), 0.0)


def _polished(points: Points, constraints: StartConstraints, centers: Floats) -> Floats:
    lloyd(points, constraints.pins, centers, LLOYD_ITERATIONS, NO_ASSIGNMENT)
    return centers


def _merged(points: Points, seeds: Floats, clusters: int, monitor: Monitor) -> _Trial:
    leaves, scatter = settle(points, seeds, LEAF_PASSES, monitor)
    owners, costs = leaves.linkage()
    centers = leaves.merged(owners[clusters - 1])
    if clusters == 1 or costs[clusters - 2] > _SEPARATION_MARGIN * costs[clusters - 1]:
        return _Trial(centers, scatter + costs[clusters - 1 :].sum(), is_clear=True)
    groups, scatter = settle(points, centers, _TRIAL_PASSES - 1, monitor)
    return _Trial(groups.means, scatter)


def _split(
    points: Points, constraints: StartConstraints, centers: Floats, rng: np.random.Generator
) -> Floats:
    """The centers, and beside each a twin, nudged toward a random row.

    In many columns a twin on the row itself would be nearest to no other row.
    """
    rows = np.empty_like(centers)
    for row, center in zip(rng.integers(points.rows, size=len(rows)).tolist(), rows, strict=True):
        center_on_row(points, row, constraints.mean, center)
    return np.concatenate([centers, centers + _NUDGE * (rows - centers)])


def _best_plain(
    points: Points,
    constraints: StartConstraints,
    clusters: int,
    count: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> _Trial:
    """The best of several runs of greedy k-means++ and a few passes, made side by side."""
    cost = PASSES_A_START * pass_cost(points, clusters)
    batch = max(
        thread_count(), int(_COST_BETWEEN_REPORTS // (cost + clusters * points.width * 100))
    )
    trials: list[_Trial] = []
    for done in range(0, count, batch):
        monitor.report("starting", done)
        draws = rng.random((min(batch, count - done), clusters, 2 + int(math.log(clusters))))
        trials += _plain_starts(points, constraints, draws, cost)
        trials = [min(trials, key=lambda trial: trial.objective)]
        if monitor.out_of_time:
            break
    return trials[0]


def _plain_starts(
    points: Points, constraints: StartConstraints, draws: Floats, cost: int
) -> list[_Trial]:
    count, clusters, _ = draws.shape
    starts, objectives = np.empty((count, clusters, points.width)), [math.inf] * count

    def start_each(first: int, last: int) -> None:
        for index in range(first, last):
            placed = kmeans_plusplus(points, constraints, draws[index], starts[index])
            if placed < clusters:
                raise TooFewRowsError(clusters, placed)
            objectives[index] = lloyd(
                points, constraints.pins, starts[index], _TRIAL_PASSES, NO_ASSIGNMENT
            )

    run_split(start_each, count, count * cost)
    return list(map(_Trial, starts, objectives))
