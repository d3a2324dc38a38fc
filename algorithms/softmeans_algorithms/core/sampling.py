"""Draws the rows on which choices are made."""

import functools

import numpy as np

from softmeans_algorithms.core.arrays import Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.points import Points, rows_by_weight, sample_rows


@kernel
def stratified_rows(rows: int, size: int) -> Indices:
    """One row from each of up to `size` equal strata, at random so that no period aliases."""
    picked, state = np.empty(min(rows, size), np.intp), 1
    for i in range(len(picked)):
        first, end = i * rows // len(picked), (i + 1) * rows // len(picked)
        state = state * 48_271 % 2_147_483_647
        picked[i] = first + state % (end - first)
    return picked


@functools.lru_cache(8)  # A fit asks for the same ones several times.
def _drawn(rows: int, size: int) -> Indices:
    return sample_rows(rows, size, np.random.default_rng(0))


def unweighted_sample(points: Points, size: int) -> Points:
    """Up to `size` rows in proportion to their weights. A few whole weights repeat rows exactly.

    The draw is always the same, so that no choice made on it depends on a request's seed.
    """
    weights = points.weights
    if not len(weights):
        is_small = points.rows <= size
        return points.in_double() if is_small else points.take(_drawn(points.rows, size))
    total = weights.sum()
    if total > size or (weights % 1).any():
        # No more rows than the weights are worth, or repeats would pass for evidence.
        shares = weights / total
        total = min(size, 1 / (shares @ shares))
    rows = rows_by_weight(weights, round(total), np.random.default_rng(0))
    return points.take(rows)._replace(weights=np.empty(0))
