"""Starting centers: the best of several seeded starts."""

import math

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.errors import FitError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.seeding import HARD_PASSES, Givens, harden, is_beyond_doubt, seed
from softmeans_algorithms.core.sweep import NO_ASSIGNMENT, pass_cost
from softmeans_algorithms.core.threads import run_split, thread_count

USUAL_RESTARTS = 10
_FEWEST_RESTARTS = 2
_TRIAL_PASSES = 3  # Enough to rank starts; only the winner gets more.
PASSES_A_START = 8
_RESTART_BUDGET = 4e10  # Multiply-adds: a second or two.
_COST_BETWEEN_REPORTS = 2e9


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
    givens: Givens,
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
    best, lowest, done = givens.centers, math.inf, 0
    while done < wanted:
        monitor.report("starting", done)
        may_suffice = done == 0 and restarts is None and not len(givens.pins)
        count = 1 if may_suffice else min(batch, wanted - done)
        draws = rng.random((count, clusters, 2 + int(math.log(clusters))))
        starts, objectives = _start_batch(points, givens, draws, cost)
        if done == 0 or objectives.min() < lowest:
            best, lowest = starts[objectives.argmin()], objectives.min()
        done += count
        if monitor.out_of_time or (may_suffice and is_beyond_doubt(points, best)):
            break
    harden(points, givens.pins, best, HARD_PASSES, NO_ASSIGNMENT)
    return best, done


def _start_batch(points: Points, givens: Givens, draws: Floats, cost: int) -> tuple[Floats, Floats]:
    count, clusters, _ = draws.shape
    starts, objectives = np.empty((count, clusters, points.width)), np.empty(count)

    def start_each(first: int, last: int) -> None:
        for index in range(first, last):
            placed = seed(points, givens, draws[index], starts[index])
            if placed < clusters:
                raise TooFewRowsError(clusters, placed)
            objectives[index] = harden(
                points, givens.pins, starts[index], _TRIAL_PASSES, NO_ASSIGNMENT
            )

    run_split(start_each, count, count * cost)
    return starts, objectives
