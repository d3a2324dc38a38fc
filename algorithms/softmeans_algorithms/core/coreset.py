"""A weighted sample that stands in for a large table while starts are compared."""

import numpy as np
from numpy.typing import NDArray

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.points import Points

_LEAST_ROWS = 1024
_MOST_ROWS = 16_384
_ROWS_A_CLUSTER = 64
_ROWS_A_COLUMN = 32
_SHARE_OF_ROWS = 40


def coreset_size(points: Points, clusters: int) -> int:
    """How many rows to draw, or all of them where a sample would save little."""
    rows, columns = points.rows, points.dimensions + len(points.codes)
    wanted = max(_LEAST_ROWS, rows // _SHARE_OF_ROWS, _ROWS_A_COLUMN * columns)
    size = max(min(wanted, _MOST_ROWS), _ROWS_A_CLUSTER * clusters)
    return size if 2 * size < rows else rows


def coreset(
    points: Points, reaches: NDArray[np.float32], size: int, rng: np.random.Generator
) -> Points:
    """Draw half by weight and half by squared reach from the mean, and weigh to undo the bias.

    A uniform sample would miss a small, distant group that deserves a cluster of its own.
    """
    rows, weights = _draw(reaches, points.weights, rng.random(size))
    return points.take(rows)._replace(weights=weights)


@kernel
def _draw(reaches: NDArray[np.float32], weights: Floats, draws: Floats) -> tuple[Indices, Floats]:
    mass, inertia = 0.0, 0.0
    for i in range(len(reaches)):
        weight = weights[i] if len(weights) else 1.0
        mass += weight
        inertia += weight * np.float64(reaches[i]) ** 2
    # One draw falls in each unit of the rows' running importance, which ends at len(draws).
    by_weight = len(draws) / (2 * mass)
    by_reach = len(draws) / (2 * inertia) if 0 < inertia < np.inf else 0.0
    rows, row_weights = np.empty(len(draws), np.intp), np.empty(len(draws))
    running, drawn, kept = 0.0, 0, 0
    for i in range(len(reaches)):
        importance = by_weight + (by_reach * np.float64(reaches[i]) ** 2 if by_reach else by_weight)
        running += importance * (weights[i] if len(weights) else 1.0)
        hits = 0
        while drawn < len(draws) and drawn + draws[drawn] < running:
            drawn, hits = drawn + 1, hits + 1
        if hits:
            rows[kept], row_weights[kept] = i, hits / importance
            kept += 1
    return rows[:kept], row_weights[:kept]
