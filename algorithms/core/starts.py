"""Starting centers: the best of several seeded starts."""

import math

import numpy as np

from algorithms.core.arrays import Floats
from algorithms.core.errors import FitError
from algorithms.core.monitor import Monitor
from algorithms.core.points import Points
from algorithms.core.seeding import HARD_PASSES, Givens, harden, seed
from algorithms.core.sweep import NO_ASSIGNMENT, pass_cost
from algorithms.core.threads import run_split, thread_count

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


def affordable_restarts(points: Points, clusters: int) -> int:
    affordable = _RESTART_BUDGET // (PASSES_A_START * pass_cost(points, clusters))
    return int(min(USUAL_RESTARTS, max(_FEWEST_RESTARTS, affordable)))


def best_start(
    points: Points,
    givens: Givens,
    clusters: int,
    restarts: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Floats:
    """The start with the lowest k-means objective; the earliest of equals."""
    cost = PASSES_A_START * pass_cost(points, clusters)
    batch = max(
        thread_count(), int(_COST_BETWEEN_REPORTS // (cost + clusters * points.width * 100))
    )
    best, lowest = givens.centers, math.inf
    for done in range(0, restarts, batch):
        monitor.report("starting", done)
        draws = rng.random((min(batch, restarts - done), clusters, 2 + int(math.log(clusters))))
        starts, objectives = _start_batch(points, givens, draws, cost)
        if done == 0 or objectives.min() < lowest:
            best, lowest = starts[objectives.argmin()], objectives.min()
        if monitor.out_of_time:
            break
    harden(points, givens.pins, best, HARD_PASSES, NO_ASSIGNMENT)
    return best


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
