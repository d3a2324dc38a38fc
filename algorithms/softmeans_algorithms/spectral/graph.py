"""Locally scaled neighbour graphs, all cut from one neighbour search."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.spectral.neighbors import Neighbors

SCALE_RANK = 7
# As exponents. Fainter edges are beneath an eigensolver's notice, and are better absent: separate
# pieces are handled exactly. A node's best edge stays above that, so that no node is left alone.
_FAINTEST_EDGE = 18.0
_FAINTEST_BEST_EDGE = 12.0
_LEAST_RELATIVE_SCALE = 1e-12


class Recipe(NamedTuple):
    """An edge to each of `neighbors` nodes weighs exp(−sharpness·d²/σσ′) · shared^sharing."""

    neighbors: int
    sharpness: float
    sharing: float


# No one graph suits all data. The first sees through noise, the last follows thin, sparse curves.
RECIPES = (Recipe(30, 0.0, 4.0), Recipe(30, 1.0, 8.0), Recipe(10, 4.0, 2.0))


def recipes_for(nodes: int, columns: int, clusters: int, neighbors: int | None) -> list[Recipe]:
    """The graphs worth trying. By default, a node has fewer neighbours than a cluster has nodes."""
    most = max(2, nodes // clusters - 1)
    # On a line there are no curves to follow, and a sharp graph tears at every chance gap.
    recipes = RECIPES if columns > 1 else RECIPES[:1]
    return [
        recipe._replace(neighbors=min(nodes - 1, neighbors or min(most, recipe.neighbors)))
        for recipe in recipes
    ]


def build_graph(found: Neighbors, masses: Floats, recipe: Recipe) -> sparse.csr_array:
    """The symmetric weights. `found` lists each node first, then its neighbours."""
    size, count = len(masses), recipe.neighbors
    scales = np.sqrt(found.squared[:, min(SCALE_RANK, count)])
    scales = np.maximum(scales, _LEAST_RELATIVE_SCALE * scales.max())
    circles = np.ascontiguousarray(found.nodes[:, : count + 1])
    ends = circles[:, 1:]

    exponents = recipe.sharpness * found.squared[:, 1 : count + 1] / scales[:, None] / scales[ends]
    exponents -= recipe.sharing * np.log(_shared_fractions(circles))
    exponents -= np.maximum(exponents.min(axis=1, keepdims=True) - _FAINTEST_BEST_EDGE, 0)
    kept = exponents < _FAINTEST_EDGE
    weights = np.exp(-exponents) * (masses / masses.max())[:, None]
    starts = np.append(0, kept.sum(axis=1).cumsum())
    outgoing = sparse.csr_array((weights[kept], ends[kept], starts), (size, size))
    return outgoing + outgoing.T


@kernel
def _shared_fractions(circles: Indices) -> Floats:
    """For each edge, how much of a node's circle (itself and its neighbours) its neighbour's holds.

    An edge that jumps a gap, or hangs on a stray row, shares little.
    """
    size, width = circles.shape
    fractions = np.empty((size, width - 1))
    last_seen_by = np.full(size, -1)
    for node in range(size):
        for place in range(width):
            last_seen_by[circles[node, place]] = node
        for place in range(1, width):
            shared = 0
            for other in range(width):
                shared += last_seen_by[circles[circles[node, place], other]] == node
            fractions[node, place - 1] = max(shared, 1) / width
    return fractions
