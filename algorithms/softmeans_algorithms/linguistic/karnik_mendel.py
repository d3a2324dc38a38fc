"""Bounds each center when the rows' weights are intervals: Karnik-Mendel (2001) iteration.

A weighted mean is greatest when the values above it take their most weight and the others their
least. Karnik and Mendel's iteration switches the weights at a probe, takes the mean, and moves the
probe there. That is Newton's method on a convex function, so it needs only a few passes. They are
plain streams over the rows, and together cost far less than sorting the columns would.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.blocks import block_range, sum_blocks
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.tiles import TILE_ROWS
from softmeans_algorithms.linguistic.memberships import Workspace

# Each probe lies this share of the column's extent beyond the best mean so far. Finding no greater
# mean from there proves the answer to that accuracy; it is exact unless a value lies in between.
_MARGIN = 1e-7
_SAMPLED_TILES = 16


class _Search(NamedTuple):
    """Each array is clusters × ends."""

    probes: Floats  # NaN once converged
    best: Floats  # The greatest mean met so far, or −∞.
    margins: Floats  # One for each end.


def outermost_means(work: Workspace, centers: Floats, *, near: bool) -> Floats:
    """The bounds, laid out like `centers`, which stand in wherever no row has weight.

    Unless the centers are `near` the answer, a sample of the rows is searched first.
    """
    margins = _MARGIN * np.fmax.reduce(np.abs(work.ends[0, :, : work.rows]), axis=1, initial=0)
    stride = -(-len(work.ends) // _SAMPLED_TILES)
    start = centers
    if stride == 1 or not near:
        search = _new_search(centers, margins)
        _search_tiles(work, stride, search)
        start = np.where(search.best > -np.inf, search.best, centers)
        if stride == 1:
            return start
    search = _new_search(start, margins)
    while _advance(search, _threaded_sums(work, search.probes)):
        pass
    return np.where(search.best > -np.inf, search.best, centers)


def _new_search(start: Floats, margins: Floats) -> _Search:
    return _Search(start - margins, np.full(start.shape, -np.inf), margins)


def _threaded_sums(work: Workspace, probes: Floats) -> Floats:
    cost = work.rows * int(np.count_nonzero(probes == probes))
    return sum_blocks(partial(_sum_tiles, work, probes), work.blocks, (*probes.shape, 2), cost)


@kernel
def _sum_tiles(work: Workspace, probes: Floats, sums: Floats, first: int, last: int) -> None:
    tiles = len(work.ends)
    for block in range(first, last):
        for tile in block_range(tiles, block, work.blocks):
            _sum_tile(work, tile, probes, sums[block])


@kernel
def _search_tiles(work: Workspace, stride: int, search: _Search) -> None:
    """The whole search, on every `stride`-th tile."""
    while True:
        sums = np.zeros((len(search.probes), len(search.margins), 2))
        for tile in range(0, len(work.ends), stride):
            _sum_tile(work, tile, search.probes, sums)
        if not _advance(search, sums):
            return


@subroutine
def _sum_tile(work: Workspace, tile: int, probes: Floats, sums: Floats) -> None:
    """Add to each active probe's weighted sum and its sum of weights."""
    clusters, columns = len(probes), probes.shape[1] // 2
    count = min(TILE_ROWS, work.rows - tile * TILE_ROWS)
    for j in range(columns):
        x, y = work.ends[tile, j], work.ends[tile, columns + j]
        for k in range(clusters):
            x_probe, y_probe = probes[k, j], probes[k, columns + j]
            if np.isnan(x_probe) and np.isnan(y_probe):
                continue
            least, most = work.fuzzy_weights[tile, k], work.fuzzy_weights[tile, clusters + k]
            # A column's two ends go together, to share the loading of the weights.
            x_sum = x_mass = y_sum = y_mass = 0.0
            for i in range(count):
                x_value, x_weight = _switch(x[i], x_probe, least[i], most[i], work.has_blanks)
                y_value, y_weight = _switch(y[i], y_probe, least[i], most[i], work.has_blanks)
                x_sum, x_mass = x_sum + x_weight * x_value, x_mass + x_weight
                y_sum, y_mass = y_sum + y_weight * y_value, y_mass + y_weight
            sums[k, j, 0] += x_sum
            sums[k, j, 1] += x_mass
            sums[k, columns + j, 0] += y_sum
            sums[k, columns + j, 1] += y_mass


@inlined
def _switch(
    value: float, probe: float, least: float, most: float, has_blanks: bool
) -> tuple[float, float]:
    if has_blanks and np.isnan(value):
        return 0.0, 0.0
    return value, most if value >= probe else least


@kernel
def _advance(search: _Search, sums: Floats) -> bool:
    """Move each probe past its mean, or mark it converged. Return whether any is left."""
    probes, best, searching = search.probes, search.best, False
    for k in range(len(probes)):
        for end in range(len(search.margins)):
            probe, mean = probes[k, end], sums[k, end, 0] / sums[k, end, 1]
            if np.isnan(probe):
                continue
            is_first = best[k, end] == -np.inf
            if mean > best[k, end]:
                best[k, end] = mean
            if mean > probe or (is_first and mean > -np.inf):
                probes[k, end] = mean + search.margins[end]
            elif is_first and probe > -np.inf:
                probes[k, end] = -np.inf  # Nothing weighs at this probe: give every row its most.
            else:
                probes[k, end] = np.nan
            searching |= not np.isnan(probes[k, end])
    return searching
