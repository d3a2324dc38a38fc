"""Bounds each membership at one α-level in a pass over the rows' cuts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.blocks import block_count, block_range, sum_blocks
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.lanes import LANES, any_less, load, power, store
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.tiles import TILE_ROWS, new_lines
from softmeans_algorithms.linguistic.cuts import (
    DEVIATION,
    NO_DEVIATION,
    Cuts,
    FuzzyRows,
    gaussian_half_width,
)
from softmeans_algorithms.linguistic.enclosures import Boxes, enclose, narrow, new_scratch

_LEAST_BLOCK_TILES = 4

NOT_KEPT = Cuts(np.empty((0, 0, 0)), np.empty((0, 0, 0)))


class Workspace(NamedTuple):
    """One level's cuts and weights, which the membership pass writes and Karnik–Mendel reads.

    Tiles follow one another, so that a pass reads memory in one stream. Lower ends are stored
    negated: every end is then an upper end, and the same code treats both alike to the bit.
    """

    ends: Floats  # tiles × 2·columns × rows: minus each lower end, then each upper end
    fuzzy_weights: Floats  # tiles × 2·clusters × rows: each least w·u^m, then each greatest
    rows: int
    blocks: int
    has_blanks: bool


def new_workspace(rows: FuzzyRows, clusters: int, *, whole: bool = True) -> Workspace:
    """Unless `whole`, each block has a single tile, which it writes over and over."""
    tiles = -(-rows.rows // TILE_ROWS)
    blocks = block_count(tiles, _LEAST_BLOCK_TILES)
    kept, length = tiles if whole else blocks, min(TILE_ROWS, -(-rows.rows // LANES) * LANES)
    return Workspace(
        np.empty((kept, 2 * rows.dimensions, length)),
        np.empty((kept, 2 * clusters, length)),
        rows.rows,
        blocks,
        rows.has_blanks,
    )


def outward(centers: Cuts) -> Floats:
    """Centers as levels × clusters × 2·columns, in the order of a workspace's ends."""
    return np.ascontiguousarray(np.concatenate([-centers.lower, centers.upper], axis=2))


def cuts_from(ends: Floats) -> Cuts:
    """The inverse of `outward`."""
    columns = ends.shape[2] // 2
    return Cuts(-ends[:, :, :columns], ends[:, :, columns:]).nested()


class Level(NamedTuple):
    """What a pass at one level measures the rows against."""

    place: int  # Among the levels.
    alpha: float
    centers: Floats  # As `outward` gives them.
    level_costs: Floats  # clusters × levels: the distance from each level of each category.
    fuzzifier: float
    narrowed: bool  # Whether to narrow the paper's bounds, which takes crisp centers.


def bound_memberships(rows: FuzzyRows, level: Level, work: Workspace, memberships: Cuts) -> Floats:
    """Fill `work`, and `memberships` at this level, and return the objective's two bounds.

    The levels below must be filled already.
    """
    cost = rows.rows * len(level.centers) * (4 * rows.dimensions + 40) * (1 + level.narrowed)
    over_blocks = partial(_sweep, rows, level, gaussian_half_width(level.alpha), work, memberships)
    return sum_blocks(over_blocks, work.blocks, (2,), cost)


@kernel
def _sweep(
    rows: FuzzyRows,
    level: Level,
    flank: float,
    work: Workspace,
    memberships: Cuts,
    objectives: Floats,
    first_block: int,
    last_block: int,
) -> None:
    clusters, columns, tiles = len(level.centers), len(rows.parts), -(-work.rows // TILE_ROWS)
    distances, u, fixed = new_lines(2 * clusters), new_lines(2 * clusters), new_lines(clusters)
    distances.fill(0.0)  # The lanes past a tile's last row are worked on too.
    fixed.fill(0.0)
    scratch, exponent = new_scratch(clusters, columns), 1 / (level.fuzzifier - 1)
    for block in range(first_block, last_block):
        for tile in block_range(tiles, block, work.blocks):
            start, slot = tile * TILE_ROWS, tile if len(work.ends) == tiles else block
            count, ends = min(TILE_ROWS, work.rows - start), work.ends[slot]
            _cut(rows, 1 - level.alpha, flank, start, count, ends)
            _measure_categories(rows, level.level_costs, start, count, fixed)
            _measure(ends, level.centers, fixed, count, distances)
            boxes = Boxes(ends, fixed, level.centers[:, columns:], exponent, rows.has_blanks)
            fuzzy_weights = work.fuzzy_weights[slot]
            for i in range(0, count, LANES):
                enclose(distances, i, exponent, scratch.affinities, u)
                if level.narrowed and any_less(load(distances, 0, i), load(distances, clusters, i)):
                    narrow(boxes, distances, i, scratch, u)
                for line in range(2 * clusters):
                    store(fuzzy_weights, line, i, power(load(u, line, i), level.fuzzifier))
            _weigh(rows.weights[start:], distances, count, fuzzy_weights, objectives[block])
            if len(memberships.lower):
                _write_rows(u, start, count, level.place, memberships)


@inlined
def _cut(rows: FuzzyRows, depth: float, flank: float, start: int, count: int, ends: Floats) -> None:
    columns = len(rows.parts)
    for j in range(columns):
        parts, offset, factor = rows.parts[j], rows.offset[j], rows.factor[j]
        a, b = rows.values[parts[0], start:], rows.values[parts[1], start:]
        c, d = rows.values[parts[2], start:], rows.values[parts[3], start:]
        lower, upper = ends[j], ends[columns + j]
        for i in range(count):
            lower[i] = ((offset - b[i]) + depth * (b[i] - a[i])) * factor
        for i in range(count):
            upper[i] = ((c[i] - offset) + depth * (d[i] - c[i])) * factor
        if parts[DEVIATION] != NO_DEVIATION:
            deviation = rows.values[parts[DEVIATION], start:]
            for i in range(count):
                lower[i] += flank * factor * deviation[i]
                upper[i] += flank * factor * deviation[i]
        if rows.has_blanks:
            for i in range(count):
                blank = np.isnan(lower[i] + upper[i])
                lower[i] = np.nan if blank else lower[i]
                upper[i] = np.nan if blank else upper[i]


@inlined
def _measure_categories(
    rows: FuzzyRows, costs: Floats, start: int, count: int, fixed: Floats
) -> None:
    for k in range(len(costs) if len(rows.codes) else 0):
        for i in range(count):
            fixed[k, i] = 0.0
            for j in range(len(rows.codes)):
                code = rows.codes[j, start + i]
                if code > BLANK_CODE:
                    fixed[k, i] += costs[k, rows.level_starts[j] + code]


@inlined
def _measure(ends: Floats, centers: Floats, fixed: Floats, count: int, distances: Floats) -> None:
    """Each cluster's least squared distance, then each one's greatest. Blanks add nothing."""
    clusters, columns = len(centers), len(ends) // 2
    for k in range(clusters):
        least, most = distances[k], distances[clusters + k]
        for i in range(count):
            least[i] = most[i] = fixed[k, i]
        for j in range(columns):
            lower, upper = ends[j], ends[columns + j]
            center_lower, center_upper = centers[k, j], centers[k, columns + j]
            for i in range(count):
                # The difference is the interval [−below, above]. It spans 0 unless one is negative.
                above, below = upper[i] + center_lower, center_upper + lower[i]
                near, far = above if above < below else below, above if above > below else below
                near, far = near if near < 0 else 0.0, far if far > 0 else 0.0
                least[i] += near * near
                most[i] += far * far


@inlined
def _weigh(
    weights: Floats, distances: Floats, count: int, fuzzy_weights: Floats, bounds: Floats
) -> None:
    for line in range(len(fuzzy_weights)):
        fuzzy_weight, distance, total = fuzzy_weights[line], distances[line], 0.0
        if len(weights):
            for i in range(count):
                fuzzy_weight[i] *= weights[i]
        for i in range(count):
            total += fuzzy_weight[i] * distance[i]
        bounds[2 * line // len(fuzzy_weights)] += total


@inlined
def _write_rows(u: Floats, start: int, count: int, place: int, memberships: Cuts) -> None:
    clusters, below = len(u) // 2, max(place - 1, 0)
    lower, upper = memberships.lower[place, start:], memberships.upper[place, start:]
    floor, ceiling = memberships.lower[below, start:], memberships.upper[below, start:]
    for i in range(count):
        for k in range(clusters):
            least, most = u[k, i], u[clusters + k, i]
            # Rounding alone could cross the ends, or put them outside those of the level below.
            if place:
                most = min(max(most, floor[i, k]), ceiling[i, k])
                least = max(least, floor[i, k])
            lower[i, k], upper[i, k] = min(least, most), most
