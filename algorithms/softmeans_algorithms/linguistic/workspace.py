"""One level's cuts and weights, which the membership pass writes and Karnik–Mendel reads.

Lower ends are stored negated. Every end of an interval is then an upper end, so one piece of code
serves both, and it treats the two alike to the bit.
"""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.lanes import LANES
from softmeans_algorithms.core.tiles import TILE_ROWS
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyRows

# Blocks have their own sums, added in order, so the thread count cannot change a bit.
MOST_BLOCKS = 64
_LEAST_BLOCK_TILES = 4


class Workspace(NamedTuple):
    """Laid out a tile of rows after another, so that a pass reads memory in one stream."""

    ends: Floats  # tiles × 2·columns × rows: minus each lower end, then each upper end
    pulls: Floats  # tiles × 2·clusters × rows: the least of each w·u^m, then the most
    rows: int
    blocks: int
    has_blanks: bool


def new_workspace(rows: FuzzyRows, clusters: int, *, whole: bool = True) -> Workspace:
    """Unless `whole`, each block has a single tile, which it writes over and over."""
    tiles = -(-rows.rows // TILE_ROWS)
    blocks = max(1, min(MOST_BLOCKS, tiles // _LEAST_BLOCK_TILES))
    kept, length = tiles if whole else blocks, min(TILE_ROWS, -(-rows.rows // LANES) * LANES)
    return Workspace(
        np.empty((kept, 2 * rows.dimensions, length)),
        np.empty((kept, 2 * clusters, length)),
        rows.rows,
        blocks,
        rows.has_blanks,
    )


def outward(centers: Cuts) -> Floats:
    """Centers as levels × clusters × 2·columns, in the order of a workspace's ends."""
    return np.ascontiguousarray(np.concatenate([-centers.lower, centers.upper], axis=2))


def cuts_from(ends: Floats) -> Cuts:
    """The inverse of `outward`."""
    columns = ends.shape[2] // 2
    return Cuts(-ends[:, :, :columns], ends[:, :, columns:]).nested()
