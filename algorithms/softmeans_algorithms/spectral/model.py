"""A fitted spectral model: extends the embedding to any row, and solves for its memberships.

These are the Λ and U steps of Zhou et al. (2024). The out-of-sample extension interpolates between
nearest nodes, where a Nyström extension would need the graph's weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.blocks import run_blocks
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.lanes import LANES, Lanes, any_less, fill, if_less, load, store
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.spectral.embedding import unit_rows
from softmeans_algorithms.spectral.neighbors import NeighborIndex
from softmeans_algorithms.spectral.variants import Metric

_NODES_A_ROW = 5
# A row further out is just as far for every purpose, and its square would overflow.
_FARTHEST = 1e140

_COST_OF_A_MEMBERSHIP = 60  # In multiply-adds.

_TOLERANCE = 1e-14


class Extended(NamedTuple):
    rows: Floats  # Scaled, and without blanks.
    embedding: Floats
    gaps: NDArray[np.float32]  # The distance to the furthest of the nodes used for each row.


@dataclass(frozen=True)
class OutOfSampleExtension:
    """Embeds any row by interpolating between its nearest nodes (Shepard, 1968)."""

    nodes: Floats
    embedding: Floats

    def extend(self, points: Points, monitor: Monitor) -> Extended:
        """Blend the nearest nodes by 1/distance⁴, so that a row on a node gets its embedding.

        The same blend fills the row's blanks.
        """
        index, count = NeighborIndex(self.nodes), min(_NODES_A_ROW, len(self.nodes))
        extended = Extended(
            np.empty((points.rows, points.dimensions)),
            np.empty((points.rows, self.embedding.shape[1])),
            np.empty(points.rows, np.float32),
        )

        def extend_block(block: slice) -> None:
            rows = points._replace(values=points.values[:, block]).numbers()
            rows = rows.clip(-_FARTHEST, _FARTHEST, out=extended.rows[block])
            nodes, squared = index.nearest(rows, count)
            shares = np.divide(squared[:, :1], squared, np.ones_like(squared), where=squared > 0)
            shares *= shares
            shares /= shares.sum(axis=1, keepdims=True)
            starts = np.arange(0, nodes.size + 1, count)
            blend = sparse.csr_array(
                (shares.ravel(), nodes.ravel(), starts), (len(rows), len(self.nodes))
            )
            extended.embedding[block] = unit_rows(blend @ self.embedding)
            extended.gaps[block] = np.sqrt(squared[:, -1]).clip(max=np.finfo(np.float32).max)
            if points.has_blanks:
                blanks = np.isnan(rows)
                np.copyto(rows, blend @ self.nodes, where=blanks)
                unknown = blanks.all(axis=1)
                rows[unknown], extended.embedding[block][unknown] = index.mean, 0

        monitor.report("placing")
        run_blocks(extend_block, points.rows, index.cost_of_a_row, monitor)
        return extended


class Solved(NamedTuple):
    """Some rows after the Λ and U steps."""

    features: Floats
    memberships: Floats
    scales: Floats  # The diagonal of Λ.
    terms: Floats  # 2 × rows: each row's Σ D·u², and its λ‖u − ΛFR‖².


@dataclass(frozen=True)
class Guide:
    """All that decides a row's memberships once its embedding is known."""

    metric: Metric
    rotation: Floats
    strength: float  # λ

    @property
    def cost_of_a_row(self) -> int:
        clusters = len(self.rotation)
        return self.metric.cost_of_a_row + clusters * (clusters + _COST_OF_A_MEMBERSHIP)

    def solve(self, rows: Floats, embedding: Floats) -> Solved:
        features = self.metric.transform(rows)
        turned = embedding @ self.rotation
        solved = Solved(
            features, np.empty_like(turned), np.empty(len(rows)), np.empty((2, len(rows)))
        )
        solve_rows(self.metric.squared(features), turned, self.strength, *solved[1:])
        return solved

    def assign(self, extended: Extended, monitor: Monitor) -> tuple[Assignment, Floats]:
        """The rows' memberships, and each row's share of the objective."""
        memberships, costs = np.empty_like(extended.embedding), np.empty(len(extended.rows))
        labels = np.empty(len(extended.rows), np.int32)

        def assign_block(block: slice) -> None:
            solved = self.solve(extended.rows[block], extended.embedding[block])
            memberships[block], costs[block] = solved.memberships, solved.terms.sum(axis=0)
            labels[block] = solved.memberships.argmax(axis=1)

        monitor.report("assigning")
        run_blocks(assign_block, len(extended.rows), self.cost_of_a_row, monitor)
        return Assignment(memberships, labels, extended.gaps), costs


class Model(NamedTuple):
    extension: OutOfSampleExtension
    guide: Guide

    def predict(self, points: Points, monitor: Monitor) -> Assignment:
        return self.guide.assign(self.extension.extend(points, monitor), monitor)[0]


@kernel
def solve_rows(
    squared: Floats,
    guides: Floats,
    strength: float,
    memberships: Floats,
    scales: Floats,
    terms: Floats,
) -> None:
    """Fill `memberships` and `scales` with the point where alternating the two steps would end.

    Each row is a small convex problem: minimise Σ D_k u_k² + λ ‖u − s·ψ‖² over u on the simplex
    and s ≥ 0, ψ being the row of FR.
    `terms` gets each row's two parts of the objective.
    The U step is u_k = gain_k · max(0, s·ψ_k + t), where gain_k = λ / (D_k + λ). The t that makes
    the active entries sum to 1 only falls as entries drop out, so none returns.
    The Λ step is s = u·ψ. As a function of s, the U step makes u·ψ concave and piecewise linear,
    so Newton's method, coming down from s = 1, lands on the answer in at most one step a segment.
    """
    rows, clusters = squared.shape
    distances, guide = np.zeros((clusters, LANES)), np.zeros((clusters, LANES))
    gains, found = np.empty((clusters, LANES)), np.empty((3, LANES))
    for start in range(0, rows, LANES):
        count = min(LANES, rows - start)
        for i in range(count):
            for k in range(clusters):
                distances[k, i], guide[k, i] = squared[start + i, k], guides[start + i, k]
        for k in range(clusters):
            store(gains, k, 0, strength / (load(distances, k, 0) + strength))
        scale, level = _scale_and_level(gains, guide)
        distance = mismatch = fill(0.0)
        for k in range(clusters):
            target = scale * load(guide, k, 0)
            u = load(gains, k, 0) * (target + level)
            u = if_less(0.0, u, if_less(u, 1.0, u, 1.0), 0.0)
            distance += load(distances, k, 0) * u * u
            mismatch += (u - target) * (u - target)
            store(gains, k, 0, u)
        for line, lanes in enumerate((scale, distance, strength * mismatch)):
            store(found, line, 0, lanes)
        for i in range(count):
            row = start + i
            scales[row], terms[0, row], terms[1, row] = found[0, i], found[1, i], found[2, i]
            for k in range(clusters):
                memberships[row, k] = gains[k, i]


@inlined
def _scale_and_level(gains: Floats, guide: Floats) -> tuple[Lanes, Lanes]:
    """Each row's s and t. One that is done stays as it is while the others go on."""
    scale, level = fill(1.0), fill(np.inf)
    while True:
        total = first = second = fill(0.0)
        for k in range(len(gains)):
            entry = load(guide, k, 0)
            gain = if_less(0.0, scale * entry + level, load(gains, k, 0), 0.0)
            total, first, second = total + gain, first + gain * entry, second + gain * entry * entry
        lower = (1.0 - scale * first) / total
        if any_less(lower, level):
            level = if_less(lower, level, lower, level)
            continue
        # The s that equals u·ψ, were the same entries of u to stay above 0.
        mean = first / total
        slope = 1.0 - second + first * mean
        aim = if_less(0.0, mean, mean / if_less(slope, _TOLERANCE, _TOLERANCE, slope), 0.0)
        bar = scale - _TOLERANCE
        if not any_less(aim, bar):
            return scale, level
        scale, level = if_less(aim, bar, aim, scale), if_less(aim, bar, np.inf, level)
