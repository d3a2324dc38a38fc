"""Learning the attractors and the balance.

Neither rule lowers the objective, and applied afresh on every pass the attractors never converge.
So each is learned in a few damped rounds before the fit, and then held.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.mixed.metric import Metric
from softmeans_algorithms.mixed.published import inverse_shares
from softmeans_algorithms.mixed.space import DispersionSpace, MixedSpace

_ROUNDS = 12
# A row is on its center within this share of the cluster's mean squared distance. The attractor
# adds up reciprocals, so one row that happened to lie very near would otherwise decide it.
_ON_CENTER = 0.01
# Neither kind of column is ever left with less than this.
_LEAST_BALANCE = 0.05


def settle_attractors(
    space: MixedSpace, state: Floats, fuzzifier: float, attraction: float, monitor: Monitor
) -> tuple[Floats, Floats]:
    """The attractors, and the state that the rounds led to."""
    attractors = np.full(len(state), 1 / len(state))
    for damping in _rounds(monitor):
        assignment, _ = space.assign(state, fuzzifier)
        wanted = _paper_attractors(assignment, space.points.weights) ** attraction
        attractors = attractors ** (1 - damping) * wanted**damping
        attractors /= attractors.sum()
        space = replace(space, attractors=attractors)
        state = space.step(state, fuzzifier).following
    return attractors, state


def settle_balance(
    points: Points, metric: Metric, centers: Floats, fuzzifier: float, modes: bool, monitor: Monitor
) -> float:
    """The weights' rule, applied to the two groups. Points and centers are unstretched."""
    for damping in _rounds(monitor):
        stretch = metric.stretch()
        space = DispersionSpace(stretch.points(points), modes)
        found = space.step(stretch.centers(centers), fuzzifier)
        centers = stretch.undo(found.following)
        parts = space.dispersions(found, found.following).sum(axis=0)
        groups = np.add.reduceat(parts, [0, metric.numbers]) / [metric.balance, 1 - metric.balance]
        wanted = inverse_shares(groups, metric.exponent, _LEAST_BALANCE)[0]
        metric = replace(
            metric, balance=float(metric.balance + damping * (wanted - metric.balance))
        )
    return metric.balance


def _rounds(monitor: Monitor) -> Iterator[float]:
    """How far each round moves towards what the rule wants: half-way at first, then ever less."""
    for done in range(_ROUNDS):
        monitor.report("starting", done)
        yield 2 / (done + 4)
        if monitor.out_of_time:
            return


def _paper_attractors(assignment: Assignment, row_weights: Floats) -> Floats:
    """Σ R / d over each cluster's rows off its center, R being the mean d of all its rows."""
    labels, clusters = assignment.labels, assignment.memberships.shape[1]
    weights = row_weights if len(row_weights) else np.ones(len(labels))
    squared = assignment.distances.astype(np.float64) ** 2
    sizes = np.bincount(labels, weights, clusters)
    totals = np.bincount(labels, weights * squared, clusters)
    radii = (totals / np.where(sizes > 0, sizes, 1))[labels]
    off = squared > _ON_CENTER * radii
    sums = np.bincount(labels[off], weights[off] * radii[off] / squared[off], clusters)
    # A cluster with no row off its center is like one whose rows all lie at the mean distance.
    sums = np.where(sums > 0, sums, sizes)
    return np.where(sums > 0, sums, sums[sums > 0].min())
