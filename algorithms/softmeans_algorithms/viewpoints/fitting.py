"""Fits with viewpoints, from the free fit and from a start of their own.

Numeric viewpoints take one run. Intervals take an upper- and a lower-distance run, whose
memberships are the bounds of a type-2 partition (Pedrycz, Loia and Senatore, 2010).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.fitting import (
    FUZZIFIERS,
    Solution,
    Start,
    build_partition,
    converge,
    find_start,
    solve,
)
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    FitOptions,
    Numbering,
    as_fitted,
)
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import NOISE_LABEL, Assignment, Partition
from softmeans_algorithms.core.threads import run_split
from softmeans_algorithms.fcm import variants
from softmeans_algorithms.viewpoints.pins import Pins
from softmeans_algorithms.viewpoints.spaces import PinnedSpace, pinned_space

_COST_A_MEMBERSHIP = 30
# Pins that raise the free fit's objective by less than this share agree with it, and keep it.
_NO_COST = 1e-3
_FEWEST_SEEDED_STARTS = 3
_TRIAL_TOLERANCE, _TRIAL_ITERATIONS = 2e-3, 30


class Ends(NamedTuple):
    """The same thing from the lower-distance run and from the upper-distance run."""

    lower: Floats
    upper: Floats

    def bounds(self) -> "Ends":
        return Ends(np.minimum(*self), np.maximum(*self))


def blend(lower: Assignment, upper: Assignment) -> tuple[Assignment, Ends]:
    """The mean assignment and the memberships' bounds, in the memory of the two given."""
    mean = lower._replace(memberships=np.empty_like(lower.memberships))
    run_split(
        lambda first, last: _blend_rows(lower, upper, mean, first, last),
        len(mean.labels),
        _COST_A_MEMBERSHIP * mean.memberships.size,
    )
    return mean, Ends(lower.memberships, upper.memberships)


@kernel
def _blend_rows(
    lower: Assignment, upper: Assignment, mean: Assignment, first: int, last: int
) -> None:
    least, most, middle = lower.memberships, upper.memberships, mean.memberships
    for i in range(first, last):
        label, strongest, noise = 0, 0.0, 2.0
        for k in range(middle.shape[1]):
            a, b = least[i, k], most[i, k]
            least[i, k], most[i, k], middle[i, k] = min(a, b), max(a, b), (a + b) / 2
            label = k if a + b > strongest else label
            strongest, noise = max(strongest, a + b), noise - (a + b)
        mean.labels[i] = NOISE_LABEL if noise > strongest else label
        mean.distances[i] = (lower.distances[i] + upper.distances[i]) / 2


@dataclass(frozen=True)
class ViewpointFit:
    """With intervals, the partition is the mean of the two runs, with the upper run's trace."""

    partition: Partition
    centers: Ends
    membership_bounds: Ends | None
    noise: float  # The distance of the noise cluster, or 0.


def fit(
    points: Points, pins: Pins, options: FitOptions, monitor: Monitor, noise: bool | float = False
) -> ViewpointFit:
    """The free fit chooses the fuzzifier, and the noise distance if `noise` is True."""
    usual = replace(
        options,
        max_iterations=DEFAULT_MAX_ITERATIONS,
        tolerance=options.tolerance or DEFAULT_TOLERANCE,
        numbering=as_fitted,
        all_rows=None,
    )
    found = variants.fit(points, variants.Variant(noise=noise), usual if pins else options, monitor)
    free, noise = found.partition, found.noise or 0.0
    if not pins:
        return ViewpointFit(free, Ends(free.centers, free.centers), None, noise)

    upper_space = pinned_space(points, pins, noise, upper=True)
    smaller = [] if options.fuzzifier else [each for each in FUZZIFIERS if each < free.fuzzifier]
    for fuzzifier in (free.fuzzifier, *smaller):
        options = replace(options, fuzzifier=fuzzifier)
        start, upper = _best_run(upper_space, free, options, monitor)
        if monitor.out_of_time or all(each.code != "centers_merged" for each in upper.notices):
            break
    del found, free  # Their memberships are as large as ours will be.
    order = _pinned_first(options.numbering(upper.run.state), len(pins))
    partition = build_partition(upper_space, upper.run.state[order], upper, monitor)
    if not pins.has_intervals:
        return ViewpointFit(partition, Ends(partition.centers, partition.centers), None, noise)

    lower_space = pinned_space(points, pins, noise, upper=False)
    lower = solve(lower_space, Start(start, lower_space, upper.restarts), options, monitor)
    other = build_partition(lower_space, lower.run.state[order], lower, monitor)
    assignment, bounds = blend(other.assignment, partition.assignment)
    notices = {notice.code: notice for notice in (*other.notices, *partition.notices)}
    blended = replace(
        partition,
        centers=(other.centers + partition.centers) / 2,
        assignment=assignment,
        converged=partition.converged and other.converged,
        notices=tuple(notices.values()),
    )
    return ViewpointFit(blended, Ends(other.centers, partition.centers), bounds, noise)


def _best_run(
    space: PinnedSpace, free: Partition, options: FitOptions, monitor: Monitor
) -> tuple[Floats, Solution]:
    """The better of a run from the free fit and one from centers seeded around the viewpoints."""

    def run_from(centers: Floats) -> tuple[Floats, Solution]:
        start = Start(space.constrain(centers), space, free.restarts)
        return start.centers, solve(space, start, options, monitor)

    def objective(run: tuple[Floats, Solution]) -> float:
        return run[1].run.trace[-1]["objective"]

    if options.initial_centers is not None:
        return run_from(np.array(options.initial_centers, np.float64))
    first = run_from(space.pins.matched(space.points, free.centers))
    if monitor.out_of_time or objective(first) <= free.objective * (1 + _NO_COST):
        return first
    restarts, fuzzifier = max(free.restarts, _FEWEST_SEEDED_STARTS), first[1].fuzzifier
    seeded = find_start(space, replace(options, restarts=restarts), monitor)
    rough = replace(options, tolerance=_TRIAL_TOLERANCE, max_iterations=_TRIAL_ITERATIONS)
    trial = converge(seeded.sample, seeded.centers, fuzzifier, rough, monitor, stage="starting").run
    to_beat = seeded.sample.step(first[1].run.state, fuzzifier).objective * (1 - _NO_COST)
    if monitor.out_of_time or trial.trace[-1]["objective"] >= to_beat:
        return first
    return min(first, run_from(trial.state), key=objective)


def assign(
    points: Points, radii: Floats, centers: Ends, fuzzifier: float, noise: float
) -> tuple[Assignment, Ends | None]:
    """Score rows as the fit scored its own; with intervals, also their membership bounds."""
    pins = Pins(-radii, radii)  # Given the centers, only the widths matter.
    upper, _ = pinned_space(points, pins, noise, upper=True).assign(centers.upper, fuzzifier)
    if not pins.has_intervals:
        return upper, None
    lower, _ = pinned_space(points, pins, noise, upper=False).assign(centers.lower, fuzzifier)
    return blend(lower, upper)


def around_pins(numbering: Numbering, viewpoints: int) -> Numbering:
    """Free clusters keep the numbers that `numbering` gives, unless a viewpoint needs them."""

    def order_of(centers: Floats) -> Indices:
        order = numbering(centers)
        first, rest = order[:viewpoints], order[viewpoints:]
        rest[rest < viewpoints] = first[first >= viewpoints]
        return np.concatenate([np.arange(viewpoints), rest])

    return order_of


def _pinned_first(order: Indices, viewpoints: int) -> Indices:
    return np.concatenate([np.arange(viewpoints), order[order >= viewpoints]])
