"""Bounds each membership at one α-level by interval arithmetic, in O(clusters) a row."""

from functools import partial
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.blocks import block_count, block_range, sum_blocks
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.lanes import LANES, Lanes, fill, if_less, load, power, store
from softmeans_algorithms.core.tiles import TILE_ROWS, new_lines
from softmeans_algorithms.linguistic.cuts import (
    DEVIATION,
    NO_DEVIATION,
    Cuts,
    FuzzyRows,
    gaussian_half_width,
)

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


class _Level(NamedTuple):
    place: int
    depth: float  # 1 − α
    flank: float
    centers: Floats
    fuzzifier: float


def bound_memberships(
    rows: FuzzyRows,
    levels: tuple[float, ...],
    place: int,
    centers: Floats,
    fuzzifier: float,
    work: Workspace,
    memberships: Cuts,
) -> Floats:
    """Fill `work`, and `memberships` at `levels[place]`, and return the objective's two bounds.

    `centers` are the level's, as `outward` gives them. The levels below must be filled already.
    """
    alpha = levels[place]
    level = _Level(place, 1.0 - alpha, gaussian_half_width(alpha), centers, float(fuzzifier))
    cost = rows.rows * len(centers) * (4 * rows.dimensions + 40)
    return sum_blocks(partial(_sweep, rows, level, work, memberships), work.blocks, (2,), cost)


@kernel
def _sweep(
    rows: FuzzyRows,
    level: _Level,
    work: Workspace,
    memberships: Cuts,
    objectives: Floats,
    first_block: int,
    last_block: int,
) -> None:
    clusters, tiles = len(level.centers), -(-work.rows // TILE_ROWS)
    distances, u = new_lines(2 * clusters), new_lines(2 * clusters)
    distances.fill(0.0)  # The lanes past a tile's last row are worked on too.
    scratch = np.empty((4 * clusters, LANES))
    for block in range(first_block, last_block):
        for tile in block_range(tiles, block, work.blocks):
            start, slot = tile * TILE_ROWS, tile if len(work.ends) == tiles else block
            count = min(TILE_ROWS, work.rows - start)
            _cut(rows, level, start, count, work.ends[slot])
            _measure(work.ends[slot], level.centers, count, distances)
            for i in range(0, count, LANES):
                _membership_bounds(
                    distances, i, level.fuzzifier, scratch, u, work.fuzzy_weights[slot]
                )
            _weigh(
                rows.weights[start:], distances, count, work.fuzzy_weights[slot], objectives[block]
            )
            if len(memberships.lower):
                _write_rows(u, start, count, level.place, memberships)


@inlined
def _cut(rows: FuzzyRows, level: _Level, start: int, count: int, ends: Floats) -> None:
    columns, depth = len(rows.parts), level.depth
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
            deviation, flank = rows.values[parts[DEVIATION], start:], level.flank * factor
            for i in range(count):
                lower[i] += flank * deviation[i]
                upper[i] += flank * deviation[i]
        if rows.has_blanks:
            for i in range(count):
                blank = np.isnan(lower[i] + upper[i])
                lower[i] = np.nan if blank else lower[i]
                upper[i] = np.nan if blank else upper[i]


@inlined
def _measure(ends: Floats, centers: Floats, count: int, distances: Floats) -> None:
    """Each cluster's least squared distance, then each one's greatest. Blanks add nothing."""
    clusters, columns = len(centers), len(ends) // 2
    for k in range(clusters):
        least, most = distances[k], distances[clusters + k]
        for i in range(count):
            least[i] = most[i] = 0.0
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
def _affinity(distance: Lanes, reference: Lanes, exponent: float) -> Lanes:
    """(reference / distance)^exponent, which may be infinite. Two zeros count as equal."""
    ratio = if_less(distance, reference, distance, reference)
    ratio /= if_less(distance, reference, reference, distance)
    affinity = power(if_less(ratio, 1.0, ratio, 1.0), exponent)
    return if_less(distance, reference, 1.0 / affinity, affinity)


@inlined
def _membership_bounds(
    distances: Floats, i: int, fuzzifier: float, scratch: Floats, u: Floats, fuzzy_weights: Floats
) -> None:
    """A membership is least when its own center is far and all others near, and the reverse.

    Affinities are relative to the smallest of the greatest distances. Some term of every
    denominator is then at least 1, so neither overflow nor underflow can cost accuracy.
    """
    lines = len(distances)
    clusters = lines // 2
    reference = fill(np.inf)
    for line in range(clusters, lines):
        distance = load(distances, line, i)
        reference = if_less(distance, reference, distance, reference)
    for line in range(lines):
        store(scratch, line, 0, _affinity(load(distances, line, i), reference, 1 / (fuzzifier - 1)))
    # The others' sum is made of those before and those after: total minus own would cancel.
    for rivals in (0, clusters):
        running = fill(0.0)
        for line in range(rivals, rivals + clusters):
            store(scratch, lines + line, 0, running)
            running += load(scratch, line, 0)
        running = fill(0.0)
        for line in range(rivals + clusters - 1, rivals - 1, -1):
            own = load(scratch, (line + clusters) % lines, 0)
            membership = own / (own + (load(scratch, lines + line, 0) + running))
            membership = if_less(membership, 1.0, membership, 1.0)  # Also turns ∞/∞ into 1.
            store(u, line, i, membership)
            store(fuzzy_weights, line, i, power(membership, fuzzifier))
            running += load(scratch, line, 0)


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
