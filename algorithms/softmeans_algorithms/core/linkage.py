"""Merges groups of rows by Ward's rule (Ward, 1963), from their means and masses alone.

Each merge is the one that adds least to the k-means objective. The costs of the merges that remain
are updated by the formula of Lance and Williams (1967).
"""

from typing import NamedTuple, Self

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.points import Points

_TINY = 1e-300


class Linkage(NamedTuple):
    """Entry c − 1 of each is for c clusters. A cluster goes by the number of one of its groups."""

    owners: Indices  # The cluster that each group is in.
    costs: Floats  # What the merge that left so many added to the objective.


class Groups(NamedTuple):
    """A line a group, laid out as centers are."""

    means: Floats
    # The weight of the rows that are not blank on each coordinate, times its axis weight.
    masses: Floats

    @classmethod
    def from_sums(cls, points: Points, sums: Floats, means: Floats) -> Self:
        """From the sums that a pass gathered, and the means that they give."""
        dimensions, starts = points.dimensions, points.level_starts
        masses = sums[:, -1:].repeat(points.width, axis=1)
        if points.has_blanks:
            masses[:, :dimensions] = sums[:, dimensions : 2 * dimensions]
        if len(points.codes):
            observed = np.add.reduceat(sums[:, -1 - starts[-1] : -1], starts[:-1], axis=1)
            masses[:, dimensions:] = observed.repeat(np.diff(starts), axis=1)
            masses *= axis_weights(points)
        return cls(means, masses)

    def mean(self) -> Floats:
        """The mean of all the rows."""
        total = self.masses.sum(axis=0)
        mean: Floats = (self.masses * self.means).sum(axis=0) / np.where(total > 0, total, 1)
        return mean

    def scatter(self, centers: Floats) -> float:
        """How much farther, squared and summed, the rows are from these than from their means."""
        return float(np.vdot(self.masses, (self.means - centers) ** 2))

    def linkage(self) -> Linkage:
        """With blanks, each coordinate counts by the share of all the rows that have it."""
        count = len(self.means)
        merges = Linkage(np.empty((count, count), np.intp), np.zeros(count))
        merges.owners[-1] = np.arange(count)
        _ward_linkage(self.means, self.masses, merges.owners, merges.costs)
        return merges

    def merged(self, owners: Indices) -> Floats:
        """The mean of each set of groups that have the same owner."""
        belongs = (np.flatnonzero(owners == np.arange(len(owners)))[:, None] == owners) * 1.0
        # The smallest of masses keeps a coordinate that is blank in a whole cluster defined.
        masses = self.masses + (1e-16 * self.masses.max() or 1)
        means: Floats = belongs @ (masses * self.means) / (belongs @ masses)
        return means


def axis_weights(points: Points) -> Floats:
    """What a squared gap along each coordinate of a center adds to the squared distance."""
    weights = np.ones(points.width)
    if len(points.codes):
        weights[points.dimensions :] = (points.code_weights / 2).repeat(
            np.diff(points.level_starts)
        )
    return weights


@subroutine
def _pair_costs(means: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """What merging each pair of groups would cost, and each group's size."""
    count, width = means.shape
    sizes, shares, total = np.zeros(count), np.zeros(width), _TINY
    for a in range(count):
        for j in range(width):
            sizes[a] += masses[a, j]
            shares[j] += masses[a, j]
        total += sizes[a]
    for j in range(width):
        shares[j] /= total
    costs = np.empty((count, count))
    for a in range(count):
        for b in range(a + 1):
            gap = 0.0
            for j in range(width):
                gap += shares[j] * (means[a, j] - means[b, j]) ** 2
            costs[a, b] = costs[b, a] = sizes[a] / (sizes[a] + sizes[b] + _TINY) * sizes[b] * gap
    return costs, sizes


@kernel
def _ward_linkage(means: Floats, masses: Floats, owners: Indices, costs: Floats) -> None:
    pair_costs, sizes = _pair_costs(means, masses)
    count = len(means)
    partners = np.empty(count, np.intp)
    for a in range(count):
        partners[a] = _cheapest_partner(pair_costs[a], owners[-1], a)
    for line in range(count - 2, -1, -1):
        before, after, kept = owners[line + 1], owners[line], -1
        for a in range(count):
            if before[a] == a and (kept < 0 or pair_costs[a, partners[a]] < costs[line]):
                kept, costs[line] = a, pair_costs[a, partners[a]]
        gone = partners[kept]
        for a in range(count):
            after[a] = kept if before[a] == gone else before[a]
            if after[a] == a and a != kept:
                share = 1 / (sizes[a] + sizes[kept] + sizes[gone] + _TINY)
                pair_costs[a, kept] = pair_costs[kept, a] = (
                    (sizes[a] + sizes[kept]) * share * pair_costs[kept, a]
                    + (sizes[a] + sizes[gone]) * share * pair_costs[gone, a]
                    - sizes[a] * share * costs[line]
                )
        sizes[kept] += sizes[gone]
        # A merge brings no third cluster nearer, so only those that wanted these two look again.
        for a in range(count):
            if after[a] == a and (partners[a] == kept or partners[a] == gone):
                partners[a] = _cheapest_partner(pair_costs[a], after, a)


@subroutine
def _cheapest_partner(costs: Floats, owners: Indices, cluster: int) -> int:
    best = cluster
    for other in range(len(owners)):
        is_rival = owners[other] == other and other != cluster
        if is_rival and (best == cluster or costs[other] < costs[best]):
            best = other
    return best
