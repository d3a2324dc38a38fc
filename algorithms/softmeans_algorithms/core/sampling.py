"""Draws the rows on which choices are made."""

import numpy as np

from softmeans_algorithms.core.points import Points, rows_by_weight


def unweighted_sample(points: Points, size: int) -> Points:
    """Up to `size` rows in proportion to their weights. A few whole weights repeat rows exactly.

    The draw is always the same, so that no choice made on it depends on a request's seed.
    """
    weights = points.weights
    if not len(weights) and points.rows <= size:
        return points.in_double()
    rng = np.random.default_rng(0)
    if not len(weights):
        return points.sample(size, rng)
    total = weights.sum()
    if total > size or (weights % 1).any():
        # No more rows than the weights are worth, or repeats would pass for evidence.
        shares = weights / total
        total = min(size, 1 / (shares @ shares))
    return points.take(rows_by_weight(weights, round(total), rng))._replace(weights=np.empty(0))
