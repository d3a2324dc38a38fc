"""Measures how far the data support each viewpoint: what it costs, and where its members lie."""

from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.fitting import converge
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points, rows_by_weight, sample_rows
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.viewpoints.fitting import ViewpointFit
from softmeans_algorithms.viewpoints.pins import Pins
from softmeans_algorithms.viewpoints.spaces import pinned_space

_TOLERANCE = 1e-3
_ITERATIONS = 60
# A viewpoint is unsupported when its cost is high, or is notable while its cluster has few rows (as
# a fraction of the average cluster's). A small but real group has no cost.
_HIGH_COST = 0.25
_NOTABLE_COST = 0.02
_FEW_ROWS = 0.05
# Or when fewer of its members than this are near it.
LEAST_NEAR = 0.5
# A member is near within one interquartile range of its side, rising to two as the viewpoint gets
# this share of its members at or behind it. Of a normal group, 90% are then near its mean.
_SURROUNDED = 0.25
_FEWEST_FOR_A_SPREAD = 12
_MOST_MEMBERS = 2048


@dataclass(frozen=True)
class Evidence:
    rows: int  # Those that belong to it most: its members.
    membership: float  # Its share of all membership.
    near: float  # The least share of its members that are within or near it on a pinned column.
    column: int  # That column, among the numbers and then the categories.
    # How much higher the objective is than with it set free: 0.1 is 10%. None if time ran out.
    cost: float | None
    freed_center: Floats | None
    supported: bool


def weigh_evidence(
    points: Points, pins: Pins, fitted: ViewpointFit, options: FitOptions, monitor: Monitor
) -> list[Evidence]:
    memberships, labels, _ = fitted.partition.assignment
    weights, rng = points.row_weights(), np.random.default_rng(options.seed)
    shares = weights @ memberships / weights.sum()
    freed = _set_free(points, pins, fitted, options, monitor)
    evidence = []
    for viewpoint in range(len(pins)):
        monitor.report("weighing evidence")
        members = np.flatnonzero(labels == viewpoint)
        typical = points.take(typical_rows(points, members, _MOST_MEMBERS, rng))
        near = _shares_near(typical, pins, viewpoint, points)
        cost, center = freed[viewpoint] if viewpoint < len(freed) else (None, None)
        is_deserted = len(members) < _FEW_ROWS * points.rows / len(shares)
        is_cheap = (cost or 0) <= (_NOTABLE_COST if is_deserted else _HIGH_COST)
        least, column = float(near.min()), int(pins.columns(points, viewpoint)[near.argmin()])
        share, supported = float(shares[viewpoint]), is_cheap and least >= LEAST_NEAR
        evidence.append(Evidence(len(members), share, least, column, cost, center, supported))
    return evidence


def typical_rows(points: Points, rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    """Some of the given rows, each of which counts once."""
    if len(points.weights) and points.weights[rows].any():
        rows = rows[points.weights[rows] > 0]
        if np.ptp(points.weights[rows]):
            return rows[rows_by_weight(points.weights[rows], min(most, 2 * len(rows)), rng)]
    return rows[sample_rows(len(rows), most, rng)]


def _set_free(
    points: Points, pins: Pins, fitted: ViewpointFit, options: FitOptions, monitor: Monitor
) -> list[tuple[float, Floats]]:
    """Each viewpoint's cost and its center once free, on a sample, for as long as there is time.

    Intervals are judged by the lower distance, which favours them.
    """
    if not len(pins) or monitor.out_of_time:
        return []
    centers, fuzzifier = fitted.centers.lower, fitted.partition.fuzzifier
    sample = Space(points).sampled(len(centers), np.random.default_rng(options.seed)).points
    rough = replace(
        options, tolerance=max(_TOLERANCE, options.tolerance), max_iterations=_ITERATIONS
    )

    def refit(kept: Pins) -> tuple[float, Floats]:
        space = pinned_space(sample, kept, fitted.noise, upper=False)
        run = converge(space, centers, fuzzifier, rough, monitor, stage="weighing evidence").run
        return run.trace[-1]["objective"], run.state

    objective, freed = refit(pins)[0], []
    for viewpoint in range(len(pins)):
        free_objective, free_centers = refit(pins.without(viewpoint))
        if monitor.out_of_time:
            break
        gain = max(objective - free_objective, 0.0)
        cost = gain / max(free_objective, 1e-9 * objective) if gain else 0.0
        freed.append((cost, free_centers[viewpoint]))
    return freed


def _shares_near(members: Points, pins: Pins, viewpoint: int, everyone: Points) -> Floats:
    """For each pinned column, the share of the members with a value there that are near the pin.

    A member is near if its gap is small beside the spread of the members on its own side. So a
    viewpoint in the empty space between two groups is near neither, and a long tail hides nothing.
    """
    gaps, columns = pins.gaps(members, viewpoint), pins.columns(members, viewpoint)
    if not members.rows:
        return np.zeros(len(columns))
    numbers = columns[columns < members.dimensions]
    steps, overall = np.zeros(len(columns)), _interquartile_ranges(gaps)
    steps[: len(numbers)] = _steps(everyone, numbers)
    near = np.count_nonzero(gaps == 0, axis=1)
    filled = np.maximum(np.count_nonzero(gaps == gaps, axis=1), 1)
    for signed in (gaps, -gaps):
        side, count = np.where(signed > 0, signed, np.nan), np.count_nonzero(signed > 0, axis=1)
        spread = np.where(count >= _FEWEST_FOR_A_SPREAD, _interquartile_ranges(side), overall)
        reach = np.fmax(spread * (1 + np.minimum((1 - count / filled) / _SURROUNDED, 1)), steps)
        reach[len(numbers) :] = 0
        near += np.count_nonzero(side <= reach[:, None], axis=1)
    shares: Floats = near / filled
    return shares


def _interquartile_ranges(lines: Floats) -> Floats:
    ordered, last = np.sort(lines), np.maximum(np.count_nonzero(lines == lines, axis=1) - 1, 0)
    each = np.arange(len(lines))
    ranges: Floats = ordered[each, last - last // 4] - ordered[each, last // 4]
    return ranges


def _steps(points: Points, numbers: Indices) -> Floats:
    """Ties have no spread, but the next rating or count is near. A flag's other value is not."""
    stride = 1 + points.rows // _MOST_MEMBERS
    steps = np.diff(np.sort(points.values[points.columns[numbers], ::stride]))
    least = np.min(steps, axis=1, where=steps > 0, initial=np.inf)
    reach: Floats = np.minimum(least, np.nansum(steps, axis=1) / 2) * points.factor[numbers]
    return reach * (1 + 1e-9)
