"""Fits with viewpoints, and measures how far the data support each.

Numeric viewpoints take one run. Intervals take an upper- and a lower-distance run, whose
memberships are the bounds of a type-2 partition (Pedrycz, Loia and Senatore, 2010).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.fitting import build_partition, converge, find_start, solve
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, Numbering
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Partition
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.threads import run_split
from softmeans_algorithms.viewpoints.spaces import Pins, pinned_space

_COST_A_MEMBERSHIP = 30

_TOLERANCE = 1e-3
_ITERATIONS = 60
# A viewpoint is unsupported when its cost is high, or is notable while its cluster has few rows (as
# a fraction of the average cluster's). A small but real group has no cost.
_HIGH_COST = 0.25
_NOTABLE_COST = 0.02
_FEW_ROWS = 0.05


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
        label, strongest = 0, 0.0
        for k in range(middle.shape[1]):
            a, b = least[i, k], most[i, k]
            least[i, k], most[i, k], middle[i, k] = min(a, b), max(a, b), (a + b) / 2
            label = k if a + b > strongest else label
            strongest = max(strongest, a + b)
        mean.labels[i] = label
        mean.distances[i] = (lower.distances[i] + upper.distances[i]) / 2


@dataclass(frozen=True)
class ViewpointFit:
    """With intervals, the partition is the mean of the two runs, with the upper run's trace."""

    partition: Partition
    centers: Ends
    membership_bounds: Ends | None


def fit(points: Points, pins: Pins, options: FitOptions, monitor: Monitor) -> ViewpointFit:
    upper_space = pinned_space(points, pins, upper=True)
    start = find_start(upper_space, options, monitor)
    upper = solve(upper_space, start, options, monitor)
    order = _pinned_first(options.numbering(upper.run.state), len(pins.middles))
    partition = build_partition(upper_space, upper.run.state[order], upper, monitor)
    if not pins.has_intervals:
        return ViewpointFit(partition, Ends(partition.centers, partition.centers), None)

    lower_space = pinned_space(points, pins, upper=False)
    start = replace(start, sample=replace(lower_space, points=start.sample.points))
    lower = solve(lower_space, start, replace(options, fuzzifier=upper.fuzzifier), monitor)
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
    return ViewpointFit(blended, Ends(other.centers, partition.centers), bounds)


def assign(
    points: Points, pins: Pins, centers: Ends, fuzzifier: float
) -> tuple[Assignment, Ends | None]:
    """Score rows as the fit scored its own; with intervals, also their membership bounds."""
    upper, _ = pinned_space(points, pins, upper=True).assign(centers.upper, fuzzifier)
    if not pins.has_intervals:
        return upper, None
    lower, _ = pinned_space(points, pins, upper=False).assign(centers.lower, fuzzifier)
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


@dataclass(frozen=True)
class Evidence:
    rows: int  # Those that belong to it most.
    membership: float  # Its share of all membership.
    cost: float  # How much higher the objective is than with it set free: 0.1 is 10%.
    freed_center: Floats
    supported: bool


def weigh_evidence(
    points: Points, pins: Pins, fitted: ViewpointFit, options: FitOptions, monitor: Monitor
) -> list[Evidence]:
    """Set each viewpoint free in turn, on a sample, and see how much better the fit gets.

    Intervals are judged by the lower distance, which favours them.
    """
    memberships, labels, _ = fitted.partition.assignment
    centers, fuzzifier = fitted.centers.lower, fitted.partition.fuzzifier
    sample = Space(points).sampled(len(centers), np.random.default_rng(options.seed)).points
    rough = replace(options, tolerance=_TOLERANCE, max_iterations=_ITERATIONS)

    def refit(kept: Pins) -> tuple[float, Floats]:
        space = pinned_space(sample, kept, upper=False)
        run = converge(space, centers, fuzzifier, rough, monitor, stage="weighing evidence").run
        return run.trace[-1]["objective"], run.state

    objective, _ = refit(pins)
    weights = points.row_weights()
    shares = weights @ memberships / weights.sum()
    sizes = np.bincount(labels, minlength=len(centers))
    evidence = []
    for viewpoint in range(len(pins.middles)):
        free_objective, free_centers = refit(pins.without(viewpoint))
        gain = max(objective - free_objective, 0.0)
        cost = gain / max(free_objective, 1e-9 * objective) if gain else 0.0
        rows = int(sizes[viewpoint])
        deserted = rows < _FEW_ROWS * points.rows / len(centers) and cost > _NOTABLE_COST
        supported = rows > 0 and cost <= _HIGH_COST and not deserted
        share = float(shares[viewpoint])
        evidence.append(Evidence(rows, share, cost, free_centers[viewpoint], supported))
    return evidence
