"""Makes one pass of interval arithmetic at every level: centers to memberships to centers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyRows
from softmeans_algorithms.linguistic.karnik_mendel import outermost_means
from softmeans_algorithms.linguistic.memberships import (
    NOT_KEPT,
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


@dataclass(frozen=True)
class IntervalPass:
    """Makes passes over the same rows, in the same memory."""

    rows: FuzzyRows
    levels: tuple[float, ...]
    fuzzifier: float
    monitor: Monitor
    work: Workspace

    @classmethod
    def over(
        cls,
        rows: FuzzyRows,
        levels: tuple[float, ...],
        clusters: int,
        fuzzifier: float,
        monitor: Monitor,
    ) -> Self:
        return cls(rows, levels, fuzzifier, monitor, new_workspace(rows, clusters))

    def __call__(
        self, centers: Cuts, *, keep_rows: bool, move: bool = True, near: bool = False
    ) -> Bounds:
        """Centers come back as given unless they `move`; `near` expects them to move little."""
        rows, levels = self.rows, self.levels
        before = outward(centers)
        after, objective = before.copy(), np.empty((len(levels), 2))
        shape = (len(levels), rows.rows, before.shape[1])
        memberships = Cuts(np.empty(shape), np.empty(shape)) if keep_rows else NOT_KEPT
        is_flat = not rows.has_slopes and bool((before == before[0]).all())
        for place in range(1 if is_flat else len(levels)):
            self.monitor.report(*self.monitor.progress)
            objective[place] = bound_memberships(
                rows, levels, place, before[place], self.fuzzifier, self.work, memberships
            )
            if move:
                after[place] = outermost_means(self.work, before[place], near=near)
        if is_flat:
            for by_level in (after, objective, *memberships):
                by_level[1:] = by_level[:1]
        return Bounds(memberships, cuts_from(after), objective)


def bound_rows(rows: FuzzyRows, levels: tuple[float, ...], centers: Cuts, fuzzifier: float) -> Cuts:
    """The membership bounds alone."""
    work = new_workspace(rows, centers.lower.shape[1], whole=False)
    run_pass = IntervalPass(rows, levels, fuzzifier, Monitor(), work)
    return run_pass(centers, keep_rows=True, move=False).memberships


@dataclass(frozen=True)
class FuzzyPartition:
    partition: Partition  # The crisp answer, in the coordinates of `points`.
    points: Points
    positions: Floats  # clusters × columns: the crisp centers
    centers: Cuts
    bounds: Bounds


def objective_details(bounds: Bounds) -> dict[str, float]:
    """The trace follows the objective's widest bounds: those of the lowest level."""
    lower, upper = bounds.objective[0].tolist()
    return {"objective_lower": lower, "objective_upper": upper}
