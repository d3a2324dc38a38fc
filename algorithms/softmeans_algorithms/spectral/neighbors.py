"""Exact k-nearest-neighbour (kNN) search: a k-d tree in few dimensions, products in many."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.blocks import map_blocks
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.lanes import LANES, any_less, fill, if_less, load, store
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.products import (
    BLOCK_LINES,
    BLOCK_VECTORS,
    VECTOR_BYTES,
    multiply_block,
)

# Above this a tree visits most of its leaves, and a matrix product is faster.
_TREE_DIMENSIONS = 6
_FEWEST_NODES_FOR_A_TREE = 64
_STRIP = BLOCK_VECTORS * VECTOR_BYTES // 8
# Nodes are dealt into sets of lanes, each lane's nearest being one sure candidate.
_MOST_SETS, _NEIGHBORS_A_SET = 4, 8
_STEP = _MOST_SETS * LANES


class OutOfTimeError(Exception):
    """The time limit passed in a step that has no use until it is whole."""


class Neighbors(NamedTuple):
    """The nearest nodes of each row, nearest first."""

    nodes: Indices
    squared: Floats


class NeighborIndex:
    """Finds the nodes nearest to rows. A row with blanks is compared on the columns it has."""

    def __init__(self, nodes: Floats) -> None:
        self.nodes = nodes
        self._tree = None
        if nodes.shape[1] <= _TREE_DIMENSIONS and len(nodes) >= _FEWEST_NODES_FOR_A_TREE:
            from scipy.spatial import KDTree  # Slow to import, so kept off the start-up path.

            self._tree = KDTree(nodes)
        self.mean = nodes.mean(axis=0)
        self._made: dict[bool, Floats] = {}

    def _lines(self, blanks: bool) -> Floats:
        """A line for each column about the mean, and a last of minus half the squared norms.

        For blanks, more lines between them take a column out of the norms again.
        """
        if blanks not in self._made:
            centered = (self.nodes - self.mean).T
            parts = [centered, centered**2 / 2] if blanks else [centered]
            # An odd number of steps keeps the lines from competing for the same few cache sets.
            steps = -(-len(self.nodes) // _STEP) | 1
            lines = _aligned(len(parts) * len(centered) + 1, steps * _STEP)
            lines[-1] = -np.inf
            halves = np.einsum("ij,ij->j", centered, centered)[None] / -2
            np.concatenate([*parts, halves], out=lines[:, : len(self.nodes)])
            self._made[blanks] = lines
        return self._made[blanks]

    @property
    def cost_of_a_row(self) -> int:
        return self.nodes.size // 2 + 8 * len(self.nodes)

    def nearest_to_all(
        self, rows: Floats, count: int, monitor: Monitor, *, give_up: bool = False
    ) -> Neighbors:
        """`nearest`, for more rows than one block. To `give_up` is to raise OutOfTimeError."""

        def search(block: slice) -> Neighbors:
            if give_up and monitor.out_of_time:
                raise OutOfTimeError
            return self.nearest(rows[block], count)

        parts = map_blocks(search, len(rows), self.cost_of_a_row, monitor)
        nodes, squared = zip(*parts, strict=True)
        return Neighbors(np.vstack(nodes), np.vstack(squared))

    def nearest(self, rows: Floats, count: int) -> Neighbors:
        gapped = np.isnan(rows).any(axis=1)
        if not gapped.any():
            return self._search(rows, count)
        found = Neighbors(np.empty((len(rows), count), np.intp), np.empty((len(rows), count)))
        found.nodes[~gapped], found.squared[~gapped] = self._search(rows[~gapped], count)
        found.nodes[gapped], found.squared[gapped] = self._scan(rows[gapped], count, blanks=True)
        return found

    def _search(self, rows: Floats, count: int) -> Neighbors:
        if self._tree is None:
            return self._scan(rows, count, blanks=False)
        distances, nodes = self._tree.query(rows, count)
        return Neighbors(nodes.reshape(-1, count), distances.reshape(-1, count) ** 2)

    def _scan(self, rows: Floats, count: int, *, blanks: bool) -> Neighbors:
        found = Neighbors(np.zeros((len(rows), count), np.intp), np.empty((len(rows), count)))
        rows, lines = np.ascontiguousarray(rows), self._lines(blanks)
        centered = rows - self.mean
        parts = [np.nan_to_num(centered), np.isnan(rows)] if blanks else [centered]
        factors = np.hstack([*parts, np.ones((len(rows), 1))])
        # Wide nodes leave the cache, so more rows share each reading of them.
        products = _aligned(BLOCK_LINES * min(1 + len(lines) // 12, 32), lines.shape[1])
        _keep_nearest(factors, lines, products, rows, self.nodes, found)
        return found


def _aligned(lines: int, length: int) -> Floats:
    """Zeros, of which no vector straddles two cache lines."""
    memory = np.zeros(lines * length + VECTOR_BYTES)
    skipped = -memory.ctypes.data % VECTOR_BYTES // 8
    return memory[skipped : skipped + lines * length].reshape(lines, length)


@kernel
def _keep_nearest(
    factors: Floats, lines: Floats, products: Floats, rows: Floats, nodes: Floats, found: Neighbors
) -> None:
    """The greatest products are those of the nearest. They cancel there, so they only shortlist."""
    count, height, highs = found.nodes.shape[1], len(products), np.empty((_MOST_SETS + 1, LANES))
    best, shortlist = np.empty(count), np.zeros(count, np.intp)
    places, no_prefetch = np.empty((2, lines.shape[1]), np.intp), np.ones(2, np.intp)
    no_prefetch[1] = no_prefetch.ctypes.data
    for first in range(0, len(rows), height):
        tile = factors[first : first + height]
        for start in range(0, lines.shape[1], _STRIP):
            for line in range(0, len(tile), BLOCK_LINES):
                multiply_block(tile, lines, products, no_prefetch, line, start)
        for line in range(len(tile)):
            row, floor = first + line, _floor(products, line, count, highs)
            for place in range(count):
                best[place] = found.squared[row, place] = np.inf
            for place in range(_above(floor, products, line, places)):
                node = places[1, place]
                _offer(node, -products[line, node], best, shortlist)
            for place in range(count):
                node, total = shortlist[place], 0.0
                for column in range(rows.shape[1]):
                    gap = rows[row, column] - nodes[node, column]
                    total += 0.0 if np.isnan(gap) else gap * gap
                _offer(node, total, found.squared[row], found.nodes[row])


@inlined
def _floor(products: Floats, line: int, count: int, highs: Floats) -> float:
    """A product that at least `count` nodes beat, from each lane's highest."""
    sets = 1 if count <= _NEIGHBORS_A_SET else _MOST_SETS
    for each in range(sets):
        high = fill(-np.inf)
        for start in range(each * LANES, products.shape[1], sets * LANES):
            high = if_less(high, load(products, line, start), load(products, line, start), high)
        store(highs, each, 0, high)
    floor = -np.inf
    for each in range(sets):
        high, beaten_by = load(highs, each, 0), fill(0.0)
        for other in range(sets * LANES):
            beaten_by += if_less(high, highs[other // LANES, other % LANES], 1.0, 0.0)
        store(highs, _MOST_SETS, 0, if_less(beaten_by, count, -np.inf, high))
        for lane in range(LANES):
            floor = max(floor, highs[_MOST_SETS, lane])
    return floor


@inlined
def _above(floor: float, products: Floats, line: int, places: Indices) -> int:
    """List the runs that hold a product above the floor, then those nodes, without a branch."""
    runs = nodes = 0
    for start in range(0, products.shape[1], LANES):
        places[0, runs] = start
        runs += any_less(fill(floor), load(products, line, start))
    for run in range(runs):
        for node in range(places[0, run], places[0, run] + LANES):
            places[1, nodes] = node
            nodes += products[line, node] > floor
    return nodes


@inlined
def _offer(node: int, score: float, best: Floats, nearest: Indices) -> None:
    if score < best[-1]:
        place = len(best) - 1
        while place > 0 and best[place - 1] > score:
            best[place], nearest[place] = best[place - 1], nearest[place - 1]
            place -= 1
        best[place], nearest[place] = score, node


@kernel
def squared_distances(rows: Floats, others: Floats) -> Floats:
    squared = np.empty((len(rows), len(others)))
    for row in range(len(rows)):
        for other in range(len(others)):
            total = 0.0
            for column in range(rows.shape[1]):
                total += (rows[row, column] - others[other, column]) ** 2
            squared[row, other] = total
    return squared
