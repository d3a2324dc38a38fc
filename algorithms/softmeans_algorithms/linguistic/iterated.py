"""The iterated method (Auephanwiriyakul and Keller, 2002): fuzzy centers are fed back in."""

from dataclasses import replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.loop import Step, iterate
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, FitOptions
from softmeans_algorithms.core.results import Assignment, Notice
from softmeans_algorithms.linguistic.anchored import fit_anchors
from softmeans_algorithms.linguistic.bounds import (
    FuzzyPartition,
    IntervalPass,
    objective_details,
)
from softmeans_algorithms.linguistic.coordinates import Assigned, Embedded, Metric, assign
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyCenters, FuzzyRows

# A center has saturated once it has grown this far from its anchor's width to the data's range.
_SATURATED = 0.5
# The loop multiplies any width, so one that is only rounding error must not get started.
_ROUNDING = 1e-13


def fit(data: Embedded, options: FitOptions, monitor: Monitor) -> FuzzyPartition:
    """Start from `options.initial_centers`, coordinates of `data`, or else from the anchors.

    Categories have no cuts to feed back, so they keep the anchors' shares.
    """
    rows, levels = data.rows, data.metric.levels
    usual = replace(options, max_iterations=DEFAULT_MAX_ITERATIONS, tolerance=DEFAULT_TOLERANCE)
    anchors = fit_anchors(data, usual, monitor)
    typical = data.fuzzy_centers(anchors.centers)
    start = Cuts.crisp(anchors.centers[:, data.leading], len(levels))
    if options.initial_centers is not None:
        start = data.fuzzy_centers(options.initial_centers).cuts

    run_pass = IntervalPass(rows, levels, typical.shares, anchors.fuzzifier, monitor)
    ranges = rows.ranges()
    # As in plain fuzzy c-means, a shift is measured against the clusters' radius.
    radius = float(anchors.assignment.distances.mean(dtype=np.float64))
    radius = max(radius, _ROUNDING**0.5 * ranges[np.isfinite(ranges)].max(initial=0)) or 1.0

    def step(centers: Cuts) -> Step[Cuts]:
        bounds = run_pass(_without_rounding(centers, ranges), keep_rows=False, near=True)
        move = np.linalg.norm(np.subtract(bounds.centers, centers), axis=-1).max()
        details = {"width": float(_widths(bounds.centers, ranges)[0].mean())}
        objective = float(bounds.objective[-1].mean())
        return Step(
            objective, bounds.centers, float(move / radius), details | objective_details(bounds)
        )

    run = iterate(step, start, options, monitor)
    cuts = _without_rounding(run.state, ranges)
    natural = _widths(typical.cuts, ranges).mean(axis=1, keepdims=True)
    notices = (*run.notices, *_saturation(levels, _widths(cuts, ranges), natural))
    positions = np.hstack([_top(cuts).positions(), typical.shares])
    order = options.numbering(positions)
    centers = FuzzyCenters(Cuts(cuts.lower[:, order], cuts.upper[:, order]), typical.shares[order])

    monitor.report("bounding")
    bounds = replace(run_pass, shares=centers.shares, moves=False)(centers.cuts, keep_rows=True)
    crisp = _assign_at_top(rows, data.metric, centers, anchors.fuzzifier)
    partition = replace(
        anchors,
        centers=crisp.centers,
        assignment=crisp.assignment,
        objective=crisp.objective,
        converged=run.converged,
        iterations=run.iterations,
        trace=run.trace,
        notices=notices,
    )
    return FuzzyPartition(partition, crisp.points, positions[order], centers, bounds)


def score(
    rows: FuzzyRows, metric: Metric, centers: FuzzyCenters, fuzzifier: float
) -> tuple[Assignment, Cuts]:
    """The crisp and the fuzzy memberships of new rows."""
    assignment = _assign_at_top(rows, metric, centers, fuzzifier).assignment
    run_pass = IntervalPass(rows, metric.levels, centers.shares, fuzzifier, Monitor(), moves=False)
    return assignment, run_pass(centers.cuts, keep_rows=True).memberships


def _top(centers: Cuts) -> Cuts:
    return Cuts(centers.lower[-1:], centers.upper[-1:])


def _assign_at_top(
    rows: FuzzyRows, metric: Metric, centers: FuzzyCenters, fuzzifier: float
) -> Assigned:
    """The highest level is the last to saturate, so the crisp answer is read from it."""
    top = centers._replace(cuts=_top(centers.cuts))
    return assign(rows, metric._replace(levels=metric.levels[-1:]), top, fuzzifier)


def _without_rounding(centers: Cuts, ranges: Floats) -> Cuts:
    is_crisp = centers.upper - centers.lower < _ROUNDING * np.nan_to_num(ranges, posinf=0)
    return Cuts(*(np.where(is_crisp, centers.lower[-1], ends) for ends in centers))


def _widths(centers: Cuts, ranges: Floats) -> Floats:
    """Levels × clusters: the share of a column's range that a center covers, on average."""
    shares: Floats = ((centers.upper - centers.lower) / ranges).mean(axis=2)
    return shares


def _saturation(levels: tuple[float, ...], widths: Floats, natural: Floats) -> list[Notice]:
    saturated = np.flatnonzero((widths - natural > _SATURATED * (1 - natural)).any(axis=1))
    if not len(saturated):
        return []
    highest = levels[saturated[-1]]
    labels = "The labels mean little" if highest == levels[-1] else "Higher levels held"
    message = (
        f"The centers widened until they covered up to {widths.max():.0%} of the data's range, so "
        f'the bounds up to α = {highest:g} say next to nothing. {labels}. Use method "anchored".'
    )
    return [Notice("widths_saturated", message)]
