"""Finds centers for every number of clusters at once, by Ward's linkage (Ward, 1963).

k-means cuts the rows into many small groups, the leaves. Merging them needs only their means and
masses, so the whole range costs a few passes.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.analysis.validity import Groups
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.kmeans import (
    LLOYD_ITERATIONS,
    StartConstraints,
    all_squared_distances,
    kmeans_plusplus,
    lloyd,
)
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.sweep import NO_ASSIGNMENT
from softmeans_algorithms.core.updates import HARD

_FEWEST_LEAVES = 24
_SEEDING_TRIALS = 3
_LEAF_ITERATIONS = 3
# The last merges are the greediest, and k-means cannot always undo them.
_RESEEDED_COUNTS = 3
_FRESH_STARTS = 3

CLEAR_SEPARATION = 6.0


class Cut(NamedTuple):
    centers: Floats
    scatter: float
    separation: float


@dataclass(frozen=True)
class Hierarchy:
    points: Points
    leaves: Groups
    owners: Indices  # Line c − 1: the cluster that each leaf is in, when there are c clusters.
    scatter: Floats  # Entry c − 1: the k-means objective of those c clusters.
    constraints: StartConstraints
    draws: Floats  # For the fresh starts that the fewest clusters also get.
    _cuts: dict[int, Cut] = field(default_factory=dict)

    def cut(self, clusters: int) -> Cut:
        """That many clusters, refined by Lloyd's k-means on the rows."""
        if clusters not in self._cuts:
            owners, (means, masses) = self.owners[clusters - 1], self.leaves
            belongs = (np.flatnonzero(owners == np.arange(len(owners)))[:, None] == owners) * 1.0
            # The smallest of masses keeps a coordinate that is blank in a whole cluster defined.
            masses = masses + (1e-16 * masses.max() or 1)
            centers = belongs @ (masses * means) / (belongs @ masses)
            scatter = lloyd(self.points, centers[:0], centers, LLOYD_ITERATIONS, NO_ASSIGNMENT)
            if 1 < clusters <= _RESEEDED_COUNTS:
                rival = np.empty_like(centers)
                for draws in self.draws:
                    kmeans_plusplus(self.points, self.constraints, draws, rival)
                    if (
                        found := lloyd(
                            self.points, rival[:0], rival, LLOYD_ITERATIONS, NO_ASSIGNMENT
                        )
                    ) < scatter:
                        centers, scatter = rival.copy(), found
            self._cuts[clusters] = Cut(centers, scatter, separation(self.points, centers))
        return self._cuts[clusters]


def hierarchy(points: Points, most: int, rng: np.random.Generator, monitor: Monitor) -> Hierarchy:
    """A hierarchy that goes past `most` clusters, unless the distinct rows run out."""
    leaves = min(points.rows, max(_FEWEST_LEAVES, most * 3 // 2))
    space, centers = Space(points), np.empty((leaves, points.width))
    constraints = space.constraints()
    placed = kmeans_plusplus(points, constraints, rng.random((leaves, _SEEDING_TRIALS)), centers)
    following = centers[:placed]
    for _ in range(_LEAF_ITERATIONS):
        monitor.report("choosing")
        centers, found = following, space.step(following, HARD)
        following = found.following
    groups = Groups.from_sums(points, found.sums, following)

    owners, costs = np.empty((placed, placed), np.intp), np.empty(placed)
    _ward_linkage(groups.means.copy(), groups.masses.copy(), owners, costs)
    costs[-1] = max(found.objective - groups.scatter(centers), 0.0)
    draws = rng.random((_FRESH_STARTS, _RESEEDED_COUNTS, _SEEDING_TRIALS))
    return Hierarchy(points, groups, owners, costs[::-1].cumsum()[::-1], constraints, draws)


@kernel
def _ward_linkage(means: Floats, masses: Floats, owners: Indices, costs: Floats) -> None:
    """Merge the cheapest pair until one is left. A cluster goes by the number of one leaf."""
    leaves = len(means)
    owner, partners, partner_costs = np.arange(leaves), np.empty(leaves, np.intp), np.empty(leaves)
    for leaf in range(leaves):
        owners[-1, leaf] = leaf
        _find_partner(means, masses, owner, leaf, partners, partner_costs)
    for line in range(leaves - 2, -1, -1):
        kept = 0
        for leaf in range(leaves):
            if owner[kept] != kept or (
                owner[leaf] == leaf and partner_costs[leaf] < partner_costs[kept]
            ):
                kept = leaf
        gone, costs[line] = partners[kept], partner_costs[kept]
        for j in range(means.shape[1]):
            masses[kept, j] += masses[gone, j]
            if masses[gone, j] > 0:
                means[kept, j] += (
                    (means[gone, j] - means[kept, j]) * masses[gone, j] / masses[kept, j]
                )
        for leaf in range(leaves):
            owners[line, leaf] = owner[leaf] = kept if owner[leaf] == gone else owner[leaf]
        # A merge brings no third cluster nearer, so only those that wanted these two look again.
        for leaf in range(leaves):
            if owner[leaf] == leaf and (partners[leaf] == kept or partners[leaf] == gone):
                _find_partner(means, masses, owner, leaf, partners, partner_costs)


@inlined
def _find_partner(
    means: Floats,
    masses: Floats,
    owner: Indices,
    leaf: int,
    partners: Indices,
    partner_costs: Floats,
) -> None:
    partners[leaf], partner_costs[leaf] = leaf, np.inf
    for other in range(len(means)):
        if owner[other] == other and other != leaf:
            cost = 0.0
            for j in range(means.shape[1]):
                mine, theirs = masses[leaf, j], masses[other, j]
                share = mine / max(mine + theirs, 1e-300)
                cost += share * theirs * (means[leaf, j] - means[other, j]) ** 2
            if cost < partner_costs[leaf] or partners[leaf] == leaf:
                partners[leaf], partner_costs[leaf] = other, cost


@kernel
def separation(points: Points, centers: Floats) -> float:
    """The least distance between two clusters, in their mean deviation along the line between.

    Halves of one Gaussian give 2.6 and halves of a uniform box 3.5. The result is capped at
    CLEAR_SEPARATION, from which on next to no rows lie between.
    """
    clusters, rows = len(centers), points.values.shape[1]
    distances = np.empty((clusters, rows))
    all_squared_distances(points, centers, distances)
    # A difference of squared distances to two centers is a position on the line between them.
    masses = np.zeros(clusters)
    means, spreads = np.zeros((clusters, clusters)), np.zeros((clusters, clusters))
    for i in range(rows):
        own, weight = 0, points.weights[i] if len(points.weights) else 1.0
        for k in range(clusters):
            own = k if distances[k, i] < distances[own, i] else own
        masses[own] += weight
        for k in range(clusters):
            position = distances[k, i] - distances[own, i]
            means[own, k] += weight * position
            spreads[own, k] += weight * position * position

    least = CLEAR_SEPARATION
    for a in range(clusters):
        for b in range(clusters):
            means[a, b] /= masses[a]
            spreads[a, b] = np.sqrt(max(spreads[a, b] / masses[a] - means[a, b] ** 2, 0.0))
        for b in range(a):
            gap = 2 * (means[a, b] + means[b, a]) / (spreads[a, b] + spreads[b, a])
            least = gap if gap < least else least
    return least
