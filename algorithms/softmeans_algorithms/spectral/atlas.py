"""The embedding of any row, read off the nodes nearest to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.spectral.blocks import run_blocks
from softmeans_algorithms.spectral.neighbors import NeighborIndex
from softmeans_algorithms.spectral.rotation import unit_rows

_NODES_A_ROW = 5
# A row further out is just as far for every purpose, and its square would overflow.
_FARTHEST = 1e140


class Placed(NamedTuple):
    rows: Floats  # Scaled, and without blanks.
    embedding: Floats
    gaps: NDArray[np.float32]  # The distance to the furthest of the nodes that placed each row.


@dataclass(frozen=True)
class Atlas:
    nodes: Floats
    embedding: Floats

    def place(self, points: Points, monitor: Monitor) -> Placed:
        """Blend the nearest nodes by 1/distance⁴, so that a row on a node takes after it alone.

        The same blend fills the row's blanks.
        """
        index, count = NeighborIndex(self.nodes), min(_NODES_A_ROW, len(self.nodes))
        placed = Placed(
            np.empty((points.rows, points.dimensions)),
            np.empty((points.rows, self.embedding.shape[1])),
            np.empty(points.rows, np.float32),
        )

        def place_block(block: slice) -> None:
            rows = points._replace(values=points.values[:, block]).numbers()
            rows = rows.clip(-_FARTHEST, _FARTHEST, out=placed.rows[block])
            nodes, squared = index.nearest(rows, count)
            shares = np.divide(squared[:, :1], squared, np.ones_like(squared), where=squared > 0)
            shares *= shares
            shares /= shares.sum(axis=1, keepdims=True)
            starts = np.arange(0, nodes.size + 1, count)
            blend = sparse.csr_array(
                (shares.ravel(), nodes.ravel(), starts), (len(rows), len(self.nodes))
            )
            placed.embedding[block] = unit_rows(blend @ self.embedding)
            placed.gaps[block] = np.sqrt(squared[:, -1]).clip(max=np.finfo(np.float32).max)
            if points.has_blanks:
                blanks = np.isnan(rows)
                np.copyto(rows, blend @ self.nodes, where=blanks)
                unknown = blanks.all(axis=1)
                rows[unknown], placed.embedding[block][unknown] = index.mean, 0

        monitor.report("placing")
        run_blocks(place_block, points.rows, index.cost_of_a_row, monitor)
        return placed
