"""The anchored method: crisp memberships, then one pass of interval arithmetic around them."""

from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fitting import fit_centers
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Assignment, Partition
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.linguistic.bounds import (
    FuzzyPartition,
    IntervalPass,
    objective_details,
)
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, assign
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyCenters, FuzzyRows


@dataclass(frozen=True)
class _WidthTracingSpace(Space):
    widths: Floats

    def describe(self, centers: Floats) -> dict[str, float]:
        widths = centers[:, : len(self.widths)] @ self.widths
        return {"width": max(0.0, sum(widths.tolist()) / len(centers))}


def fit_anchors(data: Embedded, options: FitOptions, monitor: Monitor) -> Partition:
    """Plain fuzzy c-means on the coordinates. `options.numbering` is shown positions only."""
    shares = data.widths() / (data.rows.ranges()[data.owners] * data.rows.dimensions)
    by_position = replace(options, numbering=lambda full: options.numbering(full[:, data.crisp]))
    return fit_centers(_WidthTracingSpace(data.points, shares), by_position, monitor)


def fit(data: Embedded, options: FitOptions, monitor: Monitor) -> FuzzyPartition:
    """`options.initial_centers` are coordinates of `data`."""
    partition, levels = fit_anchors(data, options, monitor), data.metric.levels
    centers, positions = data.fuzzy_centers(partition.centers), partition.centers[:, data.crisp]
    monitor.report("bounding")
    run_pass = IntervalPass(
        data.rows, levels, centers.shares, partition.fuzzifier, monitor, narrowed=True
    )
    bounds = run_pass(Cuts.crisp(partition.centers[:, data.leading], len(levels)), keep_rows=True)
    _take_in(partition.assignment, bounds.memberships, levels)
    *earlier, last = partition.trace
    partition = replace(partition, trace=(*earlier, last | objective_details(bounds)))
    return FuzzyPartition(partition, data.points, positions, centers, bounds)


def score(
    rows: FuzzyRows, metric: Metric, centers: FuzzyCenters, fuzzifier: float
) -> tuple[Assignment, Cuts]:
    """The crisp and the fuzzy memberships of new rows."""
    assignment, levels = assign(rows, metric, centers, fuzzifier).assignment, metric.levels
    run_pass = IntervalPass(
        rows, levels, centers.shares, fuzzifier, Monitor(), narrowed=True, moves=False
    )
    bounds = run_pass(Cuts.crisp(centers.cuts.positions(), len(levels)), keep_rows=True).memberships
    _take_in(assignment, bounds, levels)
    return assignment, bounds


def _take_in(crisp: Assignment, bounds: Cuts, levels: tuple[float, ...]) -> None:
    """At α = 0 the bounds also hold the crisp memberships, which see width as no point does."""
    if levels[0] == 0:
        np.minimum(bounds.lower[0], crisp.memberships, out=bounds.lower[0])
        np.maximum(bounds.upper[0], crisp.memberships, out=bounds.upper[0])
