"""Runs a whole fit in any space: sample, start, choose the fuzzifier, converge, number, assign.

The automatic fuzzifier is the largest candidate at which the clusters do not collapse into one.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.linkage import axis_weights
from softmeans_algorithms.core.loop import Anderson, Ending, Run, Step, iterate
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import DEFAULT_TOLERANCE, FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice, Partition
from softmeans_algorithms.core.slivers import USUAL_SHARE
from softmeans_algorithms.core.space import Pass, Space
from softmeans_algorithms.core.starts import best_start, usual_restarts
from softmeans_algorithms.core.sweep import SINGLE_REACH, pass_cost
from softmeans_algorithms.core.updates import mass_position

_LONG_PASS = 2e7  # Multiply-adds: about a millisecond.

# A sample's centers differ from the table's by more than this, so closer would be wasted.
_SAMPLE_TOLERANCE = 2e-3
_SAMPLE_SLACK = 3  # Times the tolerance that was asked for, if that is more.
_SAMPLE_ITERATIONS = 100

# 1 / (m − 1) is whole for every candidate, which turns powers into multiplications.
_EXPONENTS = (1, *(factor << doublings for doublings in range(10) for factor in (2, 3)))
FUZZIFIERS = tuple(1 + 1 / exponent for exponent in _EXPONENTS)
_ROWS_TO_TRY = 1024
LEAST_CRISPNESS_AT_START = 0.5
LEAST_CRISPNESS_IN_FIT = 0.4
# Rows without structure get only enough to keep their centers from merging.
_AT_START_FOR_NOISE, _IN_FIT_FOR_NOISE = 0.2, 0.1

# A small cluster's center has been drawn into a large one when its share of the weight has grown
# this many times over. Only the first few fuzzifiers are given up for that, and not for a cluster
# of a few strays.
_SWAMPED = 3
_TRIES_TO_SPARE = 4

# Two centers have merged when their squared gap is under this share of the clusters' mean squared
# radius, and under this share of the least gap at the start, which a user may have made small.
_MERGED_BY_RADIUS = 1e-2
_MERGED_BY_START = 0.25
# Steps are in single precision while centers move by more than this. Below it the objective falls
# by less than that rounds, unless the rows themselves are no more exact.
_SINGLE_SHIFT = 1e-3
_SHIFT_OF_SINGLE_ROWS = 1e-5
# Keeps rounding error from counting as movement when every row sits on a center.
_ROUNDING = 1e-16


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


def automatic_tolerance(points: Points, clusters: int, more_a_row: int = 0) -> float:
    """Where passes are long, centers settle to a tenth of their sampling error, and no further.

    `more_a_row` is the multiply-adds that a method's pass adds to the plain one.
    """
    if pass_cost(points, clusters) + more_a_row * points.rows < _LONG_PASS:
        return DEFAULT_TOLERANCE
    return float(f"{math.sqrt(clusters / points.rows) / 10:.2g}")


def fit_centers(space: Space, options: FitOptions, monitor: Monitor) -> Partition:
    solution = solve(space, find_start(space, options, monitor), options, monitor)
    centers = solution.run.state
    return build_partition(space, centers[options.numbering(centers)], solution, monitor)


def find_start(space: Space, options: FitOptions, monitor: Monitor) -> Start:
    if options.initial_centers is not None:
        centers = np.array(options.initial_centers, np.float64, order="C")
        return Start(space.constrain(centers), space, 1)
    rng = np.random.default_rng(options.seed)
    sample = space.sampled(options.clusters, rng)
    restarts = options.restarts or usual_restarts(sample.points, options.clusters)

    def start_on(rows: Space) -> Start:
        constraints = rows.constraints()
        centers = best_start(rows.points, constraints, options.clusters, restarts, rng, monitor)
        return Start(space.constrain(centers), rows, restarts)

    try:
        return start_on(sample)
    except TooFewRowsError:
        if sample is space:
            raise
        return start_on(space)  # The sample may have missed rare rows.


def solve(space: Space, start: Start, options: FitOptions, monitor: Monitor) -> Solution:
    """Converge from the start, going back to it with a smaller fuzzifier after each collapse."""
    fuzzifiers = (
        (options.fuzzifier,)
        if options.fuzzifier
        else candidate_fuzzifiers(start.sample, start.centers, options)
    )
    stages = [(options.all_rows(space) if options.all_rows else space, options, "iterating")]
    if start.sample.points is not space.points:
        tolerance = max(_SAMPLE_TOLERANCE, _SAMPLE_SLACK * options.tolerance)
        rough = replace(options, tolerance=tolerance, max_iterations=_SAMPLE_ITERATIONS)
        stages.insert(0, (start.sample, rough, "starting"))
    # At this tolerance a few centers may wander on within their clusters, which is only noise.
    by_mean = (
        DEFAULT_TOLERANCE
        < automatic_tolerance(space.points, len(start.centers))
        <= options.tolerance
    )
    for tries, fuzzifier in enumerate(fuzzifiers):
        centers, may_retry = start.centers, fuzzifier != fuzzifiers[-1]
        may_spare = may_retry and tries < _TRIES_TO_SPARE and options.initial_centers is None
        for rows, limits, stage in stages:
            run, merged = converge(
                rows,
                centers,
                fuzzifier,
                limits,
                monitor,
                give_up_on_collapse=may_retry,
                give_up_on_swamping=may_spare,
                by_mean_move=by_mean and centers.shape[1] == space.points.width,
                stage=stage,
            )
            centers = run.state
            if run.ending is Ending.GIVEN_UP:
                break
        else:
            break
    notices = (*run.notices, _merged_notice(options)) if merged else run.notices
    return Solution(run, fuzzifier, start.restarts, notices)


def build_partition(
    space: Space, centers: Floats, solution: Solution, monitor: Monitor
) -> Partition:
    """Assign every row to `centers`: the solution's, in their final order."""
    monitor.report("assigning")
    assignment, objective = space.in_single(len(centers)).assign(centers, solution.fuzzifier)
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


def crispness(partition_coefficient: float, clusters: int) -> float:
    """The normalised partition coefficient: 0 when all memberships are 1/c, 1 when all are hard."""
    return (clusters * partition_coefficient - 1) / (clusters - 1) if clusters > 1 else 1.0


def candidate_fuzzifiers(space: Space, start: Floats, options: FitOptions) -> tuple[float, ...]:
    """The fuzzifiers to try, down from the largest that is crisp enough at the start."""
    least = _AT_START_FOR_NOISE if options.structureless else LEAST_CRISPNESS_AT_START
    space = space.in_single(len(start))
    if space.single or pass_cost(space.points, len(start)) >= _LONG_PASS:
        space = replace(space, points=space.points.sample(_ROWS_TO_TRY, np.random.default_rng(0)))

    def is_crisp(fuzzifier: float) -> bool:
        coefficient = space.step(start, fuzzifier).partition_coefficient
        return crispness(coefficient, len(start)) >= least

    # Narrow tables stop at one of the first few, and wide ones far down: gallop, then bisect.
    last = len(FUZZIFIERS) - 1
    low = high = sum(fuzzifier > space.largest_fuzzifier for fuzzifier in FUZZIFIERS[:last])
    while high < last and not is_crisp(FUZZIFIERS[high]):
        low, high = high + 1, min(last, max(high + 1, 2 * high))
    return FUZZIFIERS[bisect_left(FUZZIFIERS, True, low, high, key=is_crisp) :]


class Convergence(NamedTuple):
    run: Run[Floats]
    merged: bool


def converge(
    space: Space,
    start: Floats,
    fuzzifier: float,
    options: FitOptions,
    monitor: Monitor,
    *,
    give_up_on_collapse: bool = False,
    give_up_on_swamping: bool = False,
    by_mean_move: bool = False,
    stage: str = "iterating",
) -> Convergence:
    """Iterate until the longest move of a center, or the mean, is under the tolerance in radii."""
    _, start_gap, _ = space.center_shift(start, start)
    merged, position = False, mass_position(space.points)
    first_shares: list[float] = []
    least = _IN_FIT_FOR_NOISE if options.structureless else LEAST_CRISPNESS_IN_FIT
    stepping = space.in_single(len(start))
    single_shift = _SHIFT_OF_SINGLE_ROWS if space.points.is_single else _SINGLE_SHIFT

    def is_swamped(found: Pass) -> bool:
        masses = found.sums[:, position].tolist()
        if not first_shares and found.mass:
            first_shares.extend(mass / found.mass for mass in masses)
        return any(
            share >= USUAL_SHARE and mass > _SWAMPED * share * found.mass
            for share, mass in zip(first_shares, masses, strict=False)
        )

    def step(centers: Floats) -> Step[Floats]:
        nonlocal merged, stepping
        found = stepping.step(centers, fuzzifier)
        move, gap, norm = space.center_shift(centers, found.following)
        if by_mean_move:
            squares = np.square(found.following - centers) @ axis_weights(space.points)
            move = float(np.sqrt(squares).mean()) ** 2
        radius = (found.objective / found.mass if found.mass else 0.0) + _ROUNDING * norm
        merged = gap <= min(_MERGED_BY_RADIUS * radius, _MERGED_BY_START * start_gap)
        collapsing = crispness(found.partition_coefficient, len(start)) < least
        shift = math.sqrt(move / radius) if radius else 0.0
        if shift < single_shift or norm > SINGLE_REACH * radius:
            stepping = space
        return Step(
            found.objective,
            found.following,
            shift,
            space.describe(found.following),
            give_up=(give_up_on_collapse and (merged or collapsing))
            or (give_up_on_swamping and is_swamped(found)),
        )

    run = iterate(step, start, options, monitor, Anderson(start.size), stage)
    return Convergence(run, merged)
