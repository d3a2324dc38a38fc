"""The anchored method: crisp memberships, then one pass of interval arithmetic around them."""

from dataclasses import dataclass, replace

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fitting import fit_centers
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Assignment, Partition
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.linguistic.bounds import (
    FuzzyPartition,
    IntervalPass,
    bound_rows,
    objective_details,
)
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, assign
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyRows


@dataclass(frozen=True)
class _WidthTracingSpace(Space):
    widths: Floats

    def describe(self, centers: Floats) -> dict[str, float]:
        return {"width": max(0.0, sum((centers @ self.widths).tolist()) / len(centers))}


def fit_anchors(data: Embedded, options: FitOptions, monitor: Monitor) -> Partition:
    """Plain fuzzy c-means on the coordinates. `options.numbering` is shown positions only."""
    shares = data.widths() / (data.rows.ranges()[data.owners] * data.rows.dimensions)
    by_position = replace(options, numbering=lambda full: options.numbering(full[:, data.leading]))
    return fit_centers(_WidthTracingSpace(data.points, shares), by_position, monitor)


def fit(data: Embedded, options: FitOptions, monitor: Monitor) -> FuzzyPartition:
    """`options.initial_centers` are coordinates of `data`."""
    partition, levels = fit_anchors(data, options, monitor), data.metric.levels
    positions = partition.centers[:, data.leading]
    monitor.report("bounding")
    run_pass = IntervalPass.over(data.rows, levels, len(positions), partition.fuzzifier, monitor)
    bounds = run_pass(Cuts.crisp(positions, len(levels)), keep_rows=True)
    *earlier, last = partition.trace
    partition = replace(partition, trace=(*earlier, last | objective_details(bounds)))
    return FuzzyPartition(partition, data.points, positions, data.cuts(partition.centers), bounds)


def score(
    rows: FuzzyRows, metric: Metric, centers: Cuts, fuzzifier: float
) -> tuple[Assignment, Cuts]:
    """The crisp and the fuzzy memberships of new rows."""
    anchors = Cuts.crisp(centers.positions(), len(metric.levels))
    assignment = assign(rows, metric, centers, fuzzifier).assignment
    return assignment, bound_rows(rows, metric.levels, anchors, fuzzifier)
