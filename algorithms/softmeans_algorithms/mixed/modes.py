"""Centers that hold one level of each category instead of the levels' shares."""

from itertools import pairwise

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points


def modes_of(points: Points, centers: Floats) -> Floats:
    """The centers with all of each category's share given to its commonest level."""
    modes, clusters = centers.copy(), np.arange(len(centers))
    modes[:, points.dimensions :] = 0
    for first, last in pairwise((points.dimensions + points.level_starts).tolist()):
        modes[clusters, first + centers[:, first:last].argmax(axis=1)] = 1
    return modes


def distinct_modes(points: Points, centers: Floats) -> Floats:
    """Modes to start from. Two that coincide would never part, so one takes a runner-up level."""
    modes, numbers = modes_of(points, centers), points.dimensions
    taken: set[bytes] = set()
    for mode, center in zip(modes, centers, strict=True):
        if mode.tobytes() in taken:
            commonest = mode.copy()
            leaders = np.flatnonzero(mode[numbers:]).repeat(np.diff(points.level_starts)) + numbers
            for level in np.argsort(center[leaders] - center[numbers:], kind="stable"):
                mode[:] = commonest
                mode[leaders[level]], mode[numbers + level] = 0, 1
                if mode.tobytes() not in taken:
                    break
        taken.add(mode.tobytes())
    return modes
