"""How wide the gap between the two least separate clusters is, whatever their shapes."""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.seeding import measure_all

CLEAR_SEPARATION = 6.0


@kernel
def separation(points: Points, centers: Floats) -> float:
    """The least distance between two clusters, in their mean deviation along the line between.

    Halves of one Gaussian give 2.6 and halves of a uniform box 3.5. The result is capped at
    CLEAR_SEPARATION, from which on next to no rows lie between.
    """
    clusters, rows = len(centers), points.values.shape[1]
    distances = np.empty((clusters, rows))
    measure_all(points, centers, distances)
    # A difference of squared distances to two centers is a position on the line between them.
    masses = np.zeros(clusters)
    means, spreads = np.zeros((clusters, clusters)), np.zeros((clusters, clusters))
    for i in range(rows):
        own, weight = 0, points.weights[i] if len(points.weights) else 1.0
        for k in range(clusters):
            own = k if distances[k, i] < distances[own, i] else own
        masses[own] += weight
        for k in range(clusters):
            position = distances[k, i] - distances[own, i]
            means[own, k] += weight * position
            spreads[own, k] += weight * position * position

    least = CLEAR_SEPARATION
    for a in range(clusters):
        for b in range(clusters):
            means[a, b] /= masses[a]
            spreads[a, b] = np.sqrt(max(spreads[a, b] / masses[a] - means[a, b] ** 2, 0.0))
        for b in range(a):
            gap = 2 * (means[a, b] + means[b, a]) / (spreads[a, b] + spreads[b, a])
            least = gap if gap < least else least
    return least
