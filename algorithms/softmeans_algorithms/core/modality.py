"""Finds where the density of some numbers dips between two peaks: a test of multimodality.

It is a multiscale scan, in the spirit of Dümbgen and Walther (2008): a window that holds clearly
fewer values than one as wide on each side of it is a dip.
"""

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel, subroutine

CLEAR_DIP = 4.0
"""In standard errors. Uniform numbers, the hardest case, reach it once in some fifty scans."""

_BINS = 64
_WINDOWS = (2, 3, 5, 8, 12, 16)  # In bins.
_LIKE_LENGTH = 3  # Runs are alike within this factor.


@kernel
def deepest_dip(values: Floats, low: float, high: float) -> tuple[float, float]:
    """The depth, in standard errors, and the place of the deepest dip between `low` and `high`."""
    below, width = np.zeros(_BINS + 1), (high - low) / _BINS
    for value in values:
        if low <= value < high:
            below[min(int((value - low) / width), _BINS - 1) + 1] += 1
    for edge in range(_BINS):
        below[edge + 1] += below[edge]

    deepest, place = -np.inf, (low + high) / 2
    roots, peaks = np.empty(_BINS), np.empty(_BINS)
    for window in _WINDOWS:
        starts = _BINS - window + 1
        for start in range(starts - 1, -1, -1):
            # Anscombe's root of a count has a standard error of ½.
            roots[start] = np.sqrt(below[start + window] - below[start] + 0.375)
            peaks[start] = max(roots[start], peaks[start + 1] if start + 1 < starts else 0.0)
        left_peak = 0.0
        for start in range(window, starts - window):
            left_peak = max(left_peak, roots[start - window])
            depth = (min(left_peak, peaks[start + window]) - roots[start]) * np.sqrt(2.0)
            if depth > deepest:
                deepest, place = depth, low + (start + window / 2) * width
    return deepest, place


@subroutine
def mode_edges(ordered: Floats) -> Indices:
    """Where ascending numbers part into modes: mode k runs from entry k up to entry k + 1."""
    untied = _untied(ordered)
    edges, count, mode = np.empty(len(ordered) + 1, np.intp), 1, 0
    edges[0], edges[1] = 0, len(ordered)
    while mode < count:
        first, last = edges[mode], edges[mode + 1]
        low, high = ordered[first], ordered[last - 1]
        margin = (high - low) / _BINS
        depth, place = deepest_dip(untied[first:last], low - margin, high + margin)
        cut = first
        while cut < last and ordered[cut] < place:
            cut += 1
        if depth > CLEAR_DIP and first < cut < last:
            for later in range(count, mode, -1):
                edges[later + 1] = edges[later]
            edges[mode + 1], count = cut, count + 1
        else:
            mode += 1
    return edges[: count + 1]


@subroutine
def _untied(ordered: Floats) -> Floats:
    """Each run of equal values, spread evenly half-way to the nearest run of a like length.

    Otherwise ratings, whole numbers and favoured round figures would show dips between them.
    """
    untied, rows, first = ordered.copy(), len(ordered), 0
    while first < rows:
        last = first + 1
        while last < rows and ordered[last] == ordered[first]:
            last += 1
        value, stride = ordered[first], (last - first) // _LIKE_LENGTH
        if last - first > 1:
            up, down = last, first - 1
            while up + stride < rows and ordered[up] != ordered[up + stride]:
                up += 1
            while down - stride >= 0 and ordered[down] != ordered[down - stride]:
                down -= 1
            step = ordered[-1] - ordered[0]
            step = min(step, ordered[up] - value) if up + stride < rows else step
            step = min(step, value - ordered[down]) if down - stride >= 0 else step
            for i in range(first, last):
                untied[i] += step * ((i - first + 0.5) / (last - first) - 0.5)
        first = last
    return untied
