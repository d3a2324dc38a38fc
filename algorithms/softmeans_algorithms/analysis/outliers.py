"""How far from its cluster a row may lie before it is an outlier."""

import numpy as np
from numpy.typing import NDArray

from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.fences import outer_fence
from softmeans_algorithms.core.results import Assignment

# Quartiles are read from at most this many rows of each cluster, evenly spaced.
_QUARTILE_ROWS = 512
# A cluster with fewer rows says little about its own spread.
_FEW_ROWS = 20
_FARTHEST = 1e30  # Stands in for a distance that overflowed.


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
