"""Exact k-nearest-neighbour (kNN) search: a k-d tree in few dimensions, products in many."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.blocks import map_blocks
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.lanes import LANES, any_less, fill, if_less, load, store
from softmeans_algorithms.core.monitor import Monitor

# Above this a tree visits most of its leaves, and a matrix product is faster.
_TREE_DIMENSIONS = 6
_FEWEST_NODES_FOR_A_TREE = 64
# Scores held at once by a scan: few enough to stay in the processor's cache.
_SCORES_AT_ONCE = 1 << 18
_FEWEST_ROWS_A_SCAN = 64
_COST_OF_A_SCORE = 16  # In multiply-adds.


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
        self._centered = nodes - self.mean
        self._half_norms = np.einsum("ij,ij->i", self._centered, self._centered) / 2

    @cached_property
    def _half_squares(self) -> Floats:
        return np.asarray(self._centered**2 / 2)

    @property
    def cost_of_a_row(self) -> int:
        return self.nodes.size + _COST_OF_A_SCORE * len(self.nodes)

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
        height = max(_FEWEST_ROWS_A_SCAN, _SCORES_AT_ONCE // len(self.nodes))
        for first in range(0, len(rows), height):
            tile = slice(first, first + height)
            centered = rows[tile] - self.mean
            if blanks:
                known = ~np.isnan(centered)
                products = np.where(known, centered, 0) @ self._centered.T
                products += ~known @ self._half_squares.T
            else:
                products = centered @ self._centered.T
            _keep_nearest(products, self._half_norms[None], found.nodes[tile])
        # The products cancel near a node, so they only shortlist.
        _measure(rows, self.nodes, found.nodes, found.squared)
        order = np.argsort(found.squared, axis=1, kind="stable")
        each = np.arange(len(rows))[:, None]
        return Neighbors(found.nodes[each, order], found.squared[each, order])


@kernel
def _keep_nearest(products: Floats, half_norms: Floats, nearest: Indices) -> None:
    """`half_norms` is one line, with an entry for each node."""
    nodes, best, lows = products.shape[1], np.empty(nearest.shape[1]), np.empty((1, LANES))
    for row in range(len(products)):
        bound = _bound(products, half_norms, row, len(best), lows)
        for place in range(len(best)):
            best[place] = bound
        for first in range(0, nodes, LANES):
            # Most runs of nodes hold none that is nearer, which one comparison shows.
            if first + LANES <= nodes:
                scores = load(half_norms, 0, first) - load(products, row, first)
                if not any_less(scores, fill(best[-1])):
                    continue
            for node in range(first, min(first + LANES, nodes)):
                _offer(node, half_norms[0, node] - products[row, node], best, nearest[row])


@inlined
def _bound(products: Floats, half_norms: Floats, row: int, count: int, lows: Floats) -> float:
    """A score that at least `count` nodes beat, from each lane's lowest, which takes no branch."""
    if count > LANES:
        return np.inf
    low = fill(np.inf)
    for first in range(0, products.shape[1] - LANES + 1, LANES):
        scores = load(half_norms, 0, first) - load(products, row, first)
        low = if_less(scores, low, scores, low)
    store(lows, 0, 0, low)
    bound = np.inf
    for lane in range(LANES):
        beaten_by = 0
        for other in range(LANES):
            beaten_by += lows[0, other] < lows[0, lane]
        bound = min(bound, lows[0, lane] if beaten_by >= count else np.inf)
    return bound


@inlined
def _offer(node: int, score: float, best: Floats, nearest: Indices) -> None:
    if score < best[-1]:
        place = len(best) - 1
        while place > 0 and best[place - 1] > score:
            best[place], nearest[place] = best[place - 1], nearest[place - 1]
            place -= 1
        best[place], nearest[place] = score, node


@kernel
def _measure(rows: Floats, nodes: Floats, nearest: Indices, squared: Floats) -> None:
    for row in range(len(rows)):
        for place in range(nearest.shape[1]):
            node = nearest[row, place]
            total = 0.0
            for column in range(rows.shape[1]):
                gap = rows[row, column] - nodes[node, column]
                total += 0.0 if np.isnan(gap) else gap * gap
            squared[row, place] = total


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
