"""Makes one pass of interval arithmetic at every level: centers to memberships to centers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyCenters, FuzzyRows
from softmeans_algorithms.linguistic.karnik_mendel import outermost_means
from softmeans_algorithms.linguistic.memberships import (
    NOT_KEPT,
    Level,
    Workspace,
    bound_memberships,
    cuts_from,
    new_workspace,
    outward,
)


class Bounds(NamedTuple):
    memberships: Cuts  # levels × rows × clusters, if kept
    centers: Cuts  # levels × clusters × columns
    objective: Floats  # levels × 2


@dataclass
class IntervalPass:
    """Makes passes over the same rows, in the same memory. Categories keep the given shares."""

    rows: FuzzyRows
    levels: tuple[float, ...]
    shares: Floats
    fuzzifier: float
    monitor: Monitor
    narrowed: bool = False  # For crisp centers: see enclosures.py.
    moves: bool = True  # False saves the memory that moving the centers takes.

    @cached_property
    def _work(self) -> Workspace:
        return new_workspace(self.rows, len(self.shares), whole=self.moves)

    def __call__(self, centers: Cuts, *, keep_rows: bool, near: bool = False) -> Bounds:
        """`near` expects the centers to move little."""
        rows, levels, costs = self.rows, self.levels, _level_costs(self.rows, self.shares)
        before = outward(centers)
        after, objective = before.copy(), np.empty((len(levels), 2))
        shape = (len(levels), rows.rows, before.shape[1])
        memberships = Cuts(np.empty(shape), np.empty(shape)) if keep_rows else NOT_KEPT
        is_flat = not rows.has_slopes and bool((before == before[0]).all())
        for place in range(1 if is_flat else len(levels)):
            self.monitor.report(*self.monitor.progress)
            alpha, fuzzifier = float(levels[place]), float(self.fuzzifier)
            level = Level(place, alpha, before[place], costs, fuzzifier, self.narrowed)
            objective[place] = bound_memberships(rows, level, self._work, memberships)
            if self.moves:
                after[place] = outermost_means(self._work, before[place], near=near)
        if is_flat:
            for by_level in (after, objective, *memberships):
                by_level[1:] = by_level[:1]
        return Bounds(memberships, cuts_from(after), objective)


def _level_costs(rows: FuzzyRows, shares: Floats) -> Floats:
    """weight · ½‖one-hot − shares‖², for each cluster and each level of each category."""
    costs = np.empty(shares.shape)
    for weight, (first, last) in zip(rows.code_weights, pairwise(rows.level_starts), strict=True):
        block = shares[:, first:last]
        norms = (block**2).sum(axis=1, keepdims=True)
        costs[:, first:last] = weight * np.maximum((1 + norms) / 2 - block, 0)
    return costs


@dataclass(frozen=True)
class FuzzyPartition:
    partition: Partition  # The crisp answer, in the coordinates of `points`.
    points: Points
    positions: Floats  # The crisp centers, with the categories' shares.
    centers: FuzzyCenters
    bounds: Bounds


def objective_details(bounds: Bounds) -> dict[str, float]:
    """The trace follows the objective's widest bounds: those of the lowest level."""
    lower, upper = bounds.objective[0].tolist()
    return {"objective_lower": lower, "objective_upper": upper}
