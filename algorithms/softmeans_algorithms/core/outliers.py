"""Says how far from its cluster a row may lie, by Tukey's outer fence (Tukey, 1977)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.results import Assignment

FENCE_IN_IQRS = 3
# In many dimensions all rows are about equally far, which puts Tukey's fence too close to be far.
_LEAST_MULTIPLE = 1.5

# Quartiles are read from at most this many rows of each cluster, evenly spaced.
_QUARTILE_ROWS = 512
# A cluster with fewer rows says little about its own spread.
_FEW_ROWS = 20
_FARTHEST = 1e30  # Stands in for a distance that overflowed.


def outer_fence(lower: ArrayLike, upper: ArrayLike) -> Floats:
    """Tukey's outer fence, for distances with these quartiles."""
    fence = np.add(upper, FENCE_IN_IQRS * np.subtract(upper, lower))
    return np.asarray(np.maximum(fence, np.multiply(upper, _LEAST_MULTIPLE)))


def outlier_limits(assignment: Assignment) -> Floats:
    """For each cluster, Tukey's outer fence (Q3 + 3 IQR) of its rows' distances.

    Quartiles keep outliers among the fitted rows from widening the limit. A cluster that is too
    small or too repetitive to show a spread gets at least the limit of the typical cluster.
    """
    rows, clusters = assignment.memberships.shape
    distances = np.full((clusters, min(rows, _QUARTILE_ROWS)), np.inf)
    counts = np.zeros(clusters, np.intp)
    _collect(assignment.labels, assignment.distances, distances, counts)
    distances.sort()
    distances[counts == 0] = 0

    each, last = np.arange(clusters), np.maximum(counts - 1, 0)
    lower, upper = distances[each, last // 4], distances[each, last - last // 4]
    limits = outer_fence(lower, upper)
    unsure = (counts < _FEW_ROWS) | (upper == lower)
    if unsure.any():
        limits[unsure] = np.maximum(limits[unsure], limits @ counts / max(counts.sum(), 1))
    return limits


@kernel
def _collect(
    labels: Codes, distances: NDArray[np.float32], table: Floats, counts: NDArray[np.intp]
) -> None:
    clusters, capacity = table.shape
    sizes = np.zeros(clusters, np.intp)
    for label in labels:
        if label >= 0:
            sizes[label] += 1
    credit = np.zeros(clusters, np.intp)
    for row, label in enumerate(labels):
        if label >= 0:
            credit[label] += min(capacity, sizes[label])
            if credit[label] >= sizes[label]:
                credit[label] -= sizes[label]
                table[label, counts[label]] = (
                    distances[row] if distances[row] < _FARTHEST else _FARTHEST
                )
                counts[label] += 1
