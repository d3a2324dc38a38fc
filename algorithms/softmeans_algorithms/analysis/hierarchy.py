"""Good centers for every number of clusters at once: cut the rows fine, then merge the pieces.

Ward's merges need only the pieces' means and masses, so the whole range costs a few passes.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.analysis.groups import Groups
from softmeans_algorithms.analysis.separation import separation
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.memberships import HARD
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.seeding import HARD_PASSES, Givens, harden, seed
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.sweep import NO_ASSIGNMENT

_LEAST_PIECES = 24
_SEEDING_TRIALS = 3
_HARD_ITERATIONS = 3
# The last merges are the greediest, and k-means cannot always undo them.
_RESEEDED_COUNTS = 3
_FRESH_STARTS = 3


class Cut(NamedTuple):
    centers: Floats
    scatter: float
    separation: float


@dataclass(frozen=True)
class Hierarchy:
    points: Points
    pieces: Groups
    owners: Indices  # Line c − 1: the cluster that each piece is in, when there are c clusters.
    scatter: Floats  # Entry c − 1: the k-means objective of those c clusters.
    givens: Givens
    draws: Floats  # For the fresh starts that the fewest clusters also get.
    _cuts: dict[int, Cut] = field(default_factory=dict)

    def cut(self, clusters: int) -> Cut:
        """That many clusters, polished by k-means on the rows."""
        if clusters not in self._cuts:
            owners, (means, masses) = self.owners[clusters - 1], self.pieces
            belongs = (np.flatnonzero(owners == np.arange(len(owners)))[:, None] == owners) * 1.0
            # The smallest of masses keeps a coordinate that is blank in a whole cluster defined.
            masses = masses + (1e-16 * masses.max() or 1)
            centers = belongs @ (masses * means) / (belongs @ masses)
            scatter = harden(self.points, centers[:0], centers, HARD_PASSES, NO_ASSIGNMENT)
            if 1 < clusters <= _RESEEDED_COUNTS:
                rival = np.empty_like(centers)
                for draws in self.draws:
                    seed(self.points, self.givens, draws, rival)
                    if (
                        found := harden(self.points, rival[:0], rival, HARD_PASSES, NO_ASSIGNMENT)
                    ) < scatter:
                        centers, scatter = rival.copy(), found
            self._cuts[clusters] = Cut(centers, scatter, separation(self.points, centers))
        return self._cuts[clusters]


def hierarchy(points: Points, most: int, rng: np.random.Generator, monitor: Monitor) -> Hierarchy:
    """A hierarchy that reaches past `most` clusters, unless the distinct rows run out."""
    pieces = min(points.rows, max(_LEAST_PIECES, most * 3 // 2))
    space, centers = Space(points), np.empty((pieces, points.width))
    givens = space.givens()
    placed = seed(points, givens, rng.random((pieces, _SEEDING_TRIALS)), centers)
    following = centers[:placed]
    for _ in range(_HARD_ITERATIONS):
        monitor.report("choosing")
        centers, found = following, space.step(following, HARD)
        following = found.following
    groups = Groups.from_sums(points, found.sums, following)

    owners, costs = np.empty((placed, placed), np.intp), np.empty(placed)
    _merge_all(groups.means.copy(), groups.masses.copy(), owners, costs)
    costs[-1] = max(found.objective - groups.scatter(centers), 0.0)
    draws = rng.random((_FRESH_STARTS, _RESEEDED_COUNTS, _SEEDING_TRIALS))
    return Hierarchy(points, groups, owners, costs[::-1].cumsum()[::-1], givens, draws)


@kernel
def _merge_all(means: Floats, masses: Floats, owners: Indices, costs: Floats) -> None:
    """Merge the cheapest pair until one is left. A cluster goes by the number of one piece."""
    pieces = len(means)
    owner, partners, prices = np.arange(pieces), np.empty(pieces, np.intp), np.empty(pieces)
    for piece in range(pieces):
        owners[-1, piece] = piece
        _find_partner(means, masses, owner, piece, partners, prices)
    for line in range(pieces - 2, -1, -1):
        kept = 0
        for piece in range(pieces):
            if owner[kept] != kept or (owner[piece] == piece and prices[piece] < prices[kept]):
                kept = piece
        gone, costs[line] = partners[kept], prices[kept]
        for j in range(means.shape[1]):
            masses[kept, j] += masses[gone, j]
            if masses[gone, j] > 0:
                means[kept, j] += (
                    (means[gone, j] - means[kept, j]) * masses[gone, j] / masses[kept, j]
                )
        for piece in range(pieces):
            owners[line, piece] = owner[piece] = kept if owner[piece] == gone else owner[piece]
        # A merge brings no third cluster nearer, so only those that wanted these two look again.
        for piece in range(pieces):
            if owner[piece] == piece and (partners[piece] == kept or partners[piece] == gone):
                _find_partner(means, masses, owner, piece, partners, prices)


@inlined
def _find_partner(
    means: Floats, masses: Floats, owner: Indices, piece: int, partners: Indices, prices: Floats
) -> None:
    partners[piece], prices[piece] = piece, np.inf
    for other in range(len(means)):
        if owner[other] == other and other != piece:
            price = 0.0
            for j in range(means.shape[1]):
                mine, theirs = masses[piece, j], masses[other, j]
                share = mine / max(mine + theirs, 1e-300)
                price += share * theirs * (means[piece, j] - means[other, j]) ** 2
            if price < prices[piece] or partners[piece] == piece:
                partners[piece], prices[piece] = other, price
