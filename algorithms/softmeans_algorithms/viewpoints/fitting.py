"""One run for numeric viewpoints; for intervals, an upper- and a lower-distance run."""

from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.fitting import conclude, find_start, solve
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, Numbering
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Partition
from softmeans_algorithms.viewpoints.blending import Ends, blend
from softmeans_algorithms.viewpoints.spaces import Pins, pinned_space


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
    partition = conclude(upper_space, upper.run.state[order], upper, monitor)
    if not pins.has_intervals:
        return ViewpointFit(partition, Ends(partition.centers, partition.centers), None)

    lower_space = pinned_space(points, pins, upper=False)
    start = replace(start, sample=replace(lower_space, points=start.sample.points))
    lower = solve(lower_space, start, replace(options, fuzzifier=upper.fuzzifier), monitor)
    other = conclude(lower_space, lower.run.state[order], lower, monitor)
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
