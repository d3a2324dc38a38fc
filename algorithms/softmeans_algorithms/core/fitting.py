"""A whole fit in any space: sample, start, choose the fuzzifier, converge, number and assign."""

from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.descent import descend
from softmeans_algorithms.core.fuzzifier import rungs_to_try
from softmeans_algorithms.core.loop import Ending, Run
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Notice, Partition
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.starts import TooFewRowsError, best_start

# A sample's centers differ from the table's by more than this, so closer would be wasted.
_SAMPLE_TOLERANCE = 2e-3
_SAMPLE_ITERATIONS = 100


@dataclass(frozen=True)
class Start:
    centers: Floats
    sample: Space  # The rows that the centers were chosen on.
    restarts: int


@dataclass(frozen=True)
class Solution:
    """Converged centers, not yet numbered, to which no row has been assigned."""

    run: Run[Floats]
    fuzzifier: float
    restarts: int
    notices: tuple[Notice, ...]


def fit_centers(space: Space, options: FitOptions, monitor: Monitor) -> Partition:
    solution = solve(space, find_start(space, options, monitor), options, monitor)
    centers = solution.run.state
    return conclude(space, centers[options.numbering(centers)], solution, monitor)


def find_start(space: Space, options: FitOptions, monitor: Monitor) -> Start:
    if options.initial_centers is not None:
        centers = np.array(options.initial_centers, np.float64, order="C")
        return Start(space.constrain(centers), space, 1)
    rng = np.random.default_rng(options.seed)

    def start_on(rows: Space) -> Start:
        centers, restarts = best_start(
            rows.points, rows.givens(), options.clusters, options.restarts, rng, monitor
        )
        return Start(space.constrain(centers), rows, restarts)

    sample = space.sampled(options.clusters, rng)
    try:
        return start_on(sample)
    except TooFewRowsError:
        if sample is space:
            raise
        return start_on(space)  # The sample may have missed rare rows.


def solve(space: Space, start: Start, options: FitOptions, monitor: Monitor) -> Solution:
    """Converge from the start, going back to it with a smaller fuzzifier after each collapse."""
    rungs = (options.fuzzifier,) if options.fuzzifier else rungs_to_try(start.sample, start.centers)
    stages = [(space, options, "iterating")]
    if start.sample.points is not space.points:
        rough = replace(options, tolerance=_SAMPLE_TOLERANCE, max_iterations=_SAMPLE_ITERATIONS)
        stages.insert(0, (start.sample, rough, "starting"))
    for fuzzifier in rungs:
        centers, may_retreat = start.centers, fuzzifier != rungs[-1]
        for rows, limits, stage in stages:
            run, merged = descend(
                rows,
                centers,
                fuzzifier,
                limits,
                monitor,
                give_up_on_collapse=may_retreat,
                stage=stage,
            )
            centers = run.state
            if run.ending is Ending.GIVEN_UP:
                break
        else:
            break
    notices = (*run.notices, _merged_notice(options)) if merged else run.notices
    return Solution(run, fuzzifier, start.restarts, notices)


def conclude(space: Space, centers: Floats, solution: Solution, monitor: Monitor) -> Partition:
    """Assign every row to `centers`: the solution's, in their final order."""
    monitor.report("assigning")
    assignment, objective = space.assign(centers, solution.fuzzifier)
    return Partition(
        centers=centers,
        assignment=assignment,
        fuzzifier=solution.fuzzifier,
        objective=objective,
        converged=solution.run.converged,
        iterations=solution.run.iterations,
        restarts=solution.restarts,
        trace=solution.run.trace,
        notices=solution.notices,
    )


def _merged_notice(options: FitOptions) -> Notice:
    remedy = 'Use fuzzifier "auto", or ask' if options.fuzzifier else "Ask"
    return Notice(
        "centers_merged",
        f"Some centers merged, and cannot be told apart. {remedy} for fewer clusters.",
    )
