"""A graph with more pieces than clusters says nothing of which belong together. The gaps do."""

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.spectral.blocks import map_blocks
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.rulers import squared_distances

_NODES_MEASURED = 1_500


def join_pieces(nodes: Nodes, pieces: Indices, clusters: int, monitor: Monitor) -> Indices:
    """Each node's cluster. Joins go by Ward's cost, taken on the gap and not between the means."""
    masses = np.bincount(pieces, nodes.masses / nodes.masses.sum())
    owners = np.arange(len(masses))
    if len(masses) == clusters:
        return pieces
    gaps = _squared_gaps(nodes.positions, pieces, monitor)
    np.fill_diagonal(gaps, np.inf)
    costs = gaps / np.add.outer(1 / masses, 1 / masses)
    for _ in range(len(masses) - clusters):
        monitor.report("embedding")
        kept, joined = divmod(int(costs.argmin()), len(masses))
        owners[owners == joined] = kept
        masses[kept] += masses[joined]
        gaps[kept] = gaps[:, kept] = np.minimum(gaps[kept], gaps[joined])
        gaps[joined] = gaps[:, joined] = gaps[kept, kept] = np.inf
        costs[kept] = costs[:, kept] = gaps[kept] / (1 / masses + 1 / masses[kept])
        costs[joined] = costs[:, joined] = np.inf
    return np.unique(owners, return_inverse=True)[1][pieces]


def _squared_gaps(positions: Floats, pieces: Indices, monitor: Monitor) -> Floats:
    """The least squared distance between each two pieces, on evenly spaced nodes of each."""
    stride = 1 + len(pieces) // _NODES_MEASURED
    members = [np.flatnonzero(pieces == piece)[::stride] for piece in range(pieces.max() + 1)]
    starts = np.cumsum([0, *map(len, members[:-1])])
    measured = positions[np.concatenate(members)]

    def to_each_piece(block: slice) -> Floats:
        return np.minimum.reduceat(squared_distances(measured[block], measured), starts, axis=1)

    parts = map_blocks(to_each_piece, len(measured), measured.size, monitor)
    return np.minimum.reduceat(np.vstack(list(parts)), starts)
