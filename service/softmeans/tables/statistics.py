"""What the roles and the scaling need to know of each number column, from one compiled call."""

import math
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.threads import run_split

UNWEIGHTED = np.empty(0)
_SMALLEST_REACH = 1e-300
# While the mean's own offset is under this share of the squares, a second pass gains no digit.
_NEAR_ENOUGH = 0.9


class Statistics(NamedTuple):
    """One entry a column. Blanks, and rows of weight 0, count for nothing."""

    filled: Floats
    fractions: Floats  # How many values are not whole numbers.
    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats  # Divided by n, not n − 1, so that a weight of 2 equals a repeated row.


def summarise(
    values: Floats, columns: Indices | None = None, weights: Floats = UNWEIGHTED
) -> Statistics:
    """Statistics of the given columns, by default all, of a (columns × rows) matrix."""
    picked = np.arange(len(values)) if columns is None else columns
    found = np.empty((len(Statistics._fields), len(picked)))
    run_split(
        lambda first, last: _summarise(values, picked, weights, first, last, found),
        len(picked),
        cost=4 * len(picked) * values.shape[1],
    )
    return Statistics(*found)


@kernel
def _summarise(
    values: Floats, columns: Indices, weights: Floats, first: int, last: int, found: Floats
) -> None:
    weighted = len(weights) > 0
    for position in range(first, last):
        column = values[columns[position]]
        filled, fractions, low, high, rough_mean = 0, 0, math.inf, -math.inf, 0.0
        for row in range(len(column)):
            counts = (column[row] == column[row]) & (not weighted or weights[row] > 0)
            filled += counts
            fractions += counts & (column[row] != np.floor(column[row]))
        for row in range(len(column)):  # Apart, since it would keep the counts from vectorising.
            value = column[row]
            if (value < low or value > high) and (not weighted or weights[row] > 0):
                low, high = min(low, value), max(high, value)

        # Deviations are taken from the middle of the range and in units of it, so that neither
        # an offset of 1e9 nor values of 1e200 or 1e-200 cost any digits.
        reach = max(high - low, _SMALLEST_REACH)
        rough_mean = 0.5 * low + 0.5 * high
        total = shift = squares = 0.0
        for _ in range(2):
            rough_mean += shift * reach
            total = shift = squares = 0.0
            for row in range(len(column)):
                value = column[row]
                weight = (weights[row] if weighted else 1.0) if value == value else 0.0
                gap = (value - rough_mean) / reach if weight > 0 else 0.0
                total += weight
                shift += weight * gap
                squares += weight * gap * gap
            shift /= total
            if shift * shift < _NEAR_ENOUGH * squares / total:
                break

        found[0, position] = filled
        found[1, position] = fractions
        found[2, position] = low
        found[3, position] = high
        found[4, position] = rough_mean + shift * reach
        found[5, position] = math.sqrt(max(squares / total - shift * shift, 0.0)) * reach
