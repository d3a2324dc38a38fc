"""Finds centers for every number of clusters at once, by Ward's linkage (Ward, 1963).

k-means cuts the rows into many small groups, the leaves. Merging them needs only their means and
masses, so the whole range costs a few passes.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.kmeans import (
    LLOYD_ITERATIONS,
    StartConstraints,
    all_squared_distances,
    kmeans_plusplus,
    lloyd,
)
from softmeans_algorithms.core.linkage import Groups
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.starts import LEAF_PASSES, SEEDING_TRIALS, seed_leaves, settle
from softmeans_algorithms.core.sweep import NO_ASSIGNMENT

_FEWEST_LEAVES = 24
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
            centers = self.leaves.merged(self.owners[clusters - 1])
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
    constraints = Space(points).constraints()
    seeds = seed_leaves(points, constraints, max(_FEWEST_LEAVES, most * 3 // 2), rng)
    groups, scatter = settle(points, seeds, LEAF_PASSES, monitor, "choosing")
    owners, costs = groups.linkage()
    costs[-1] = scatter
    draws = rng.random((_FRESH_STARTS, _RESEEDED_COUNTS, SEEDING_TRIALS))
    return Hierarchy(points, groups, owners, costs[::-1].cumsum()[::-1], constraints, draws)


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
