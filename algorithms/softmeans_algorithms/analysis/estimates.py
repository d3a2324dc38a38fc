"""Bounds a rule model's estimate when memberships are known only within bounds."""

import numpy as np

from softmeans_algorithms.core.arrays import Floats


def largest_estimates(values: Floats, least: Floats, most: Floats) -> Floats:
    """For each row, the largest Σ u·values with u between its bounds and Σ u = 1.

    Every cluster gets its least share, and what is left goes to the highest values first.
    """
    order = np.argsort(-values)
    left = np.maximum(1 - least.sum(axis=1, keepdims=True), 0)
    given = np.minimum(np.cumsum((most - least)[:, order], axis=1), left)
    estimates: Floats = least @ values + np.diff(given, axis=1, prepend=0) @ values[order]
    return estimates
