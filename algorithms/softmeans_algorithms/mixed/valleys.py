"""How clearly a number, taken alone, falls into separate groups."""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.points import Points

# The share of rows left out at each end, so that outliers do not stretch the histogram.
_TAIL = 0.02
_FEWEST_BINS, _MOST_BINS = 6, 32
# The root of a count has a standard error of ½, so this lowers each peak by three of them.
_DOUBT = 1.5


def valleys(sample: Points) -> Floats:
    """For each number, the share of its histogram that is water once its valleys are flooded.

    It is 0 for one peak, however skewed, and about 0.4 for two that lie eight deviations apart.
    """
    ordered = sample.values[sample.columns]
    ordered.sort()
    return _flooded_shares(ordered)


@kernel
def _flooded_shares(ordered: Floats) -> Floats:
    shares = np.zeros(len(ordered))
    for j, values in enumerate(ordered):
        rows = len(values)
        while rows and np.isnan(values[rows - 1]):
            rows -= 1
        if rows and values[0] < values[rows - 1]:
            water = _water(_histogram(values[:rows]))
            shares[j] = water / (water + rows)
    return shares


@subroutine
def _histogram(ordered: Floats) -> Floats:
    """Counts in even bins. Tied rows are spread half-way to the next values on each side.

    Otherwise whole numbers and rounded prices would show a valley between every two values.
    """
    rows = len(ordered)
    knots, below = np.empty(rows + 1), np.empty(rows + 1)
    last = 0
    for i in range(1, rows):
        if ordered[i] > ordered[i - 1]:
            last += 1
            knots[last], below[last] = ordered[i - 1] / 2 + ordered[i] / 2, i
    knots[0], below[0] = ordered[0] - (knots[1] - ordered[0]), 0
    knots[last + 1], below[last + 1] = ordered[-1] + (ordered[-1] - knots[last]), rows
    knots, below = knots[: last + 2], below[: last + 2]
    low = _interpolate(_TAIL * rows, below, knots)
    high = _interpolate((1 - _TAIL) * rows, below, knots)
    counts = np.empty(min(max(int(np.sqrt(rows)), _FEWEST_BINS), _MOST_BINS))
    counted = _TAIL * rows
    for b in range(len(counts)):
        reached = _interpolate(low + (high - low) * (b + 1) / len(counts), knots, below)
        counts[b], counted = max(reached - counted, 0.0), reached
    return counts


@subroutine
def _interpolate(x: float, xs: Floats, ys: Floats) -> float:
    """`np.interp` for one point; numba takes seconds to compile the original."""
    left, right = 0, len(xs) - 1
    while right - left > 1:
        middle = (left + right) // 2
        left, right = (middle, right) if xs[middle] <= x else (left, middle)
    along = (x - xs[left]) / (xs[right] - xs[left]) if xs[right] > xs[left] else 0.0
    return float(ys[left] + along * (ys[right] - ys[left]))


@subroutine
def _water(counts: Floats) -> float:
    water = 0.0
    for b in range(1, len(counts) - 1):
        rim = min(counts[:b].max(), counts[b + 1 :].max())
        level = max(np.sqrt(rim) - _DOUBT, 0.0)
        water += max(level * level - counts[b], 0.0)
    return water
