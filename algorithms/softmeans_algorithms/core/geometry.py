"""Distances among centers."""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.points import Points


@inlined
def squared_gap(points: Points, a: Floats, b: Floats) -> float:
    """The squared distance between two centers, in the metric of the points."""
    dimensions, starts = len(points.columns), points.level_starts
    gap = 0.0
    for j in range(dimensions):
        gap += (a[j] - b[j]) ** 2
    for j in range(len(points.codes)):
        for level in range(dimensions + starts[j], dimensions + starts[j + 1]):
            gap += points.code_weights[j] / 2 * (a[level] - b[level]) ** 2
    return gap


@kernel
def survey(points: Points, before: Floats, after: Floats) -> tuple[float, float, float]:
    """Squared: the longest move, the least gap between centers after it, and their least norm."""
    origin = np.zeros(after.shape[1])
    move, gap, norm = 0.0, np.inf, np.inf
    for k in range(len(after)):
        move = max(move, squared_gap(points, before[k], after[k]))
        norm = min(norm, squared_gap(points, origin, after[k]))
        for other in range(k):
            gap = min(gap, squared_gap(points, after[other], after[k]))
    return move, gap, norm
