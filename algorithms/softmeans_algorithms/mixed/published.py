"""The paper's weights, learned with the centers: a column that is tight in its clusters gains."""

from dataclasses import dataclass, field, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.space import Pass, mean_center
from softmeans_algorithms.mixed.metric import Metric, Stretch
from softmeans_algorithms.mixed.space import DispersionSpace, MixedSpace

# Once one column is explained perfectly the rule gives the others no weight at all, and rounding
# error decides the memberships. So the weights are held once a column keeps less than this share of
# its spread, and no column counts for less than that share of what the narrowest did at first.
_EXPLAINED = 1e-5
_LEAST_INFLUENCE = 1e-8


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
    stretched by the equal weights of `metric`. The weights follow from the dispersions, so the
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
        space, stretch, stretched = self._at(centers)
        found = space.step(stretched, fuzzifier)
        dispersions = space.dispersions(found, found.following) / stretch.multipliers
        if (dispersions.sum(axis=0) < _EXPLAINED * self.spreads).any():
            dispersions = centers[:, self.points.width :]
        return found._replace(following=np.hstack([stretch.undo(found.following), dispersions]))

    def survey(self, before: Floats, after: Floats) -> tuple[float, float, float]:
        space, stretch, stretched = self._at(before)
        return space.survey(stretched, stretch.centers(after[:, : self.points.width]))

    def assign(self, centers: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        space, _, stretched = self._at(centers)
        return space.assign(stretched, fuzzifier)

    def _at(self, state: Floats) -> tuple[DispersionSpace, Stretch, Floats]:
        gains = self.metric_at(state).multipliers / self.metric.multipliers
        stretch = Stretch(gains, self.metric.numbers)
        space = DispersionSpace(stretch.points(self.points), self.modes, self.attractors)
        return space, stretch, stretch.centers(state[:, : self.points.width])
