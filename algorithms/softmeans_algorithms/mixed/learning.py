"""Learns the feature weights, the attractors and the balance by the paper's rules.

Weights are learned with the centers: a column that is tight in its clusters gains. The other two
rules do not lower the objective, and applied on every pass the attractors never converge. So each
is learned in a few damped rounds before the fit, and then held.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.space import Pass, mean_center
from softmeans_algorithms.mixed.space import ColumnScaling, DispersionSpace, Metric, MixedSpace

# Once one column is explained perfectly the rule gives the others no weight at all, and rounding
# error decides the memberships. So the weights are held once a column keeps less than this share of
# its spread, and no column counts for less than that share of what the narrowest did at first.
_EXPLAINED = 1e-5
_LEAST_INFLUENCE = 1e-8

_ROUNDS = 12
# A row is on its center within this share of the cluster's mean squared distance. The attractor
# adds up reciprocals, so one row that happened to lie very near would otherwise decide it.
_ON_CENTER = 0.01
# Neither kind of column is ever left with less than this.
_LEAST_BALANCE = 0.05


def inverse_shares(dispersions: Floats, exponent: float, least: Floats | float) -> Floats:
    """The shares w ≥ least, summing to 1, that minimise Σ w^exponent · dispersion."""
    dispersions = np.maximum(dispersions, np.finfo(float).tiny)
    shares = (dispersions.min() / dispersions) ** (1 / (exponent - 1))
    free = shares >= least * shares.sum()
    return np.where(free, shares * (1 - (least * ~free).sum()) / shares[free].sum(), least)


@dataclass(frozen=True)
class PublishedSpace(MixedSpace):
    """A space whose weights move with its centers.

    A cluster's state is its center followed by its dispersion in each column, both on points
    scaled by the equal weights of `metric`. The weights follow from the dispersions, so the
    core's loop iterates and accelerates centers and weights as one.
    """

    metric: Metric = field(kw_only=True)
    spreads: Floats = field(kw_only=True)  # The dispersions about a single center.

    @classmethod
    def over(cls, space: MixedSpace, metric: Metric) -> "PublishedSpace":
        whole, mean = DispersionSpace(space.points), mean_center(space.points)
        spreads = whole.dispersions(whole.step(mean, 2.0), mean)[0]
        return cls(space.points, space.modes, space.attractors, metric=metric, spreads=spreads)

    def first_state(self, centers: Floats, fuzzifier: float) -> Floats:
        space = DispersionSpace(self.points, self.modes, self.attractors)
        return np.hstack([centers, space.dispersions(space.step(centers, fuzzifier), centers)])

    def metric_at(self, state: Floats) -> Metric:
        dispersions = np.maximum(
            state[:, self.points.width :].sum(axis=0), _EXPLAINED * self.spreads
        )
        # A constant column would otherwise be the tightest of all.
        varied, exponent = self.spreads > 0, self.metric.exponent
        if not varied.any():
            return self.metric
        spreads, weights = self.spreads[varied], np.zeros(len(varied))
        least = (_LEAST_INFLUENCE * spreads.min() / spreads) ** (1 / exponent) / len(spreads)
        weights[varied] = inverse_shares(dispersions[varied], exponent, least)
        return replace(self.metric, weights=weights)

    def step(self, centers: Floats, fuzzifier: float) -> Pass:
        space, scaling, scaled = self._at(centers)
        found = space.step(scaled, fuzzifier)
        dispersions = space.dispersions(found, found.following) / scaling.multipliers
        if (dispersions.sum(axis=0) < _EXPLAINED * self.spreads).any():
            dispersions = centers[:, self.points.width :]
        return found._replace(following=np.hstack([scaling.undo(found.following), dispersions]))

    def center_shift(self, before: Floats, after: Floats) -> tuple[float, float, float]:
        space, scaling, scaled = self._at(before)
        return space.center_shift(scaled, scaling.centers(after[:, : self.points.width]))

    def assign(self, centers: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        space, _, scaled = self._at(centers)
        return space.assign(scaled, fuzzifier)

    def _at(self, state: Floats) -> tuple[DispersionSpace, ColumnScaling, Floats]:
        gains = self.metric_at(state).multipliers / self.metric.multipliers
        scaling = ColumnScaling(gains, self.metric.numbers)
        points = scaling.points(self.points)
        space = DispersionSpace(points, self.modes, self.attractors, run_pass=self.run_pass)
        return space, scaling, scaling.centers(state[:, : self.points.width])


def learn_attractors(
    space: MixedSpace, state: Floats, fuzzifier: float, attraction: float, monitor: Monitor
) -> tuple[Floats, Floats]:
    """The attractors, and the state that the rounds led to."""
    attractors = np.full(len(state), 1 / len(state))
    for damping in _rounds(monitor):
        assignment, _ = space.assign(state, fuzzifier)
        wanted = _paper_attractors(assignment, space.points.row_weights()) ** attraction
        attractors = attractors ** (1 - damping) * wanted**damping
        attractors /= attractors.sum()
        space = replace(space, attractors=attractors)
        state = space.step(state, fuzzifier).following
    return attractors, state


def learn_balance(
    points: Points, metric: Metric, centers: Floats, fuzzifier: float, modes: bool, monitor: Monitor
) -> float:
    """The weights' rule, applied to the two groups. Points and centers are not yet scaled."""
    for damping in _rounds(monitor):
        scaling = metric.scaling()
        space = DispersionSpace(scaling.points(points), modes)
        found = space.step(scaling.centers(centers), fuzzifier)
        centers = scaling.undo(found.following)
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


def _paper_attractors(assignment: Assignment, weights: Floats) -> Floats:
    """Σ R / d over each cluster's rows off its center, R being the mean d of all its rows."""
    labels, clusters = assignment.labels, assignment.memberships.shape[1]
    squared = assignment.distances.astype(np.float64) ** 2
    sizes = np.bincount(labels, weights, clusters)
    totals = np.bincount(labels, weights * squared, clusters)
    radii = (totals / np.where(sizes > 0, sizes, 1))[labels]
    off = squared > _ON_CENTER * radii
    sums = np.bincount(labels[off], weights[off] * radii[off] / squared[off], clusters)
    # A cluster with no row off its center is like one whose rows all lie at the mean distance.
    sums = np.where(sums > 0, sums, sizes)
    return np.where(sums > 0, sums, sums[sums > 0].min())
