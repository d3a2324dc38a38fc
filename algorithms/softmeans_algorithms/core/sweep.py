"""The fused pass: distances, memberships and center sums in one reading of the rows.

It is one iteration of fuzzy c-means (Bezdek, 1981), without storing the membership matrix. Rows
with blanks are measured by partial distances (Hathaway and Bezdek, 2001).

A method with another distance, or with more to sum, compiles a kernel of its own around `sweep`,
as `euclidean_sweep` does, and hands it these two subroutines:

    measure(points, model, tile, distances)            fills in each cluster's squared distances
    gather(points, model, tile, fuzzy_weights, sums)   adds the tile to each cluster's sums
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.blocks import block_count, block_range
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.distances import measure_euclidean, targets_like
from softmeans_algorithms.core.lanes import LANES, fill, if_less, load, store, sum_of
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.threads import run_split
from softmeans_algorithms.core.tiles import (
    TILE_ROWS,
    Tile,
    load_tile,
    new_lines,
    tile_like,
)
from softmeans_algorithms.core.updates import (
    HARD,
    OBJECTIVE,
    ROW_WEIGHT,
    TALLY_LINES,
    gather_sums,
    mass_position,
    update_memberships,
    weighted_means,
)

_LEAST_BLOCK_ROWS = 2 * TILE_ROWS
_MOST_SUMS = 1 << 20

# Single precision is tried where the products are most of a long pass.
_SINGLE_DIMENSIONS = 32
_SINGLE_COST = 2e7
# Its result is kept unless the centers' squared norms dwarf the clusters' squared radius, or that
# radius or a cluster's weight comes near the ends of its range.
SINGLE_REACH = 100.0
_SMALLEST_SINGLE = 1e-12

_DOUBLE, _SINGLE = np.empty(0), cast(Floats, np.empty(0, np.float32))
NO_ASSIGNMENT = Assignment.empty(0, 0)


class PassOutput(NamedTuple):
    """What a pass writes on: sums for the next centers, or else an assignment of every row."""

    sums: Floats  # blocks × clusters × sums
    tallies: Floats  # blocks × TALLY_LINES
    assignment: Assignment
    precision: Floats  # Empty, and of the type that tiles and their products are to have.


SweepKernel: TypeAlias = Callable[[Points, Any, float, PassOutput, int, int], None]


def run_sweep(
    sweep_blocks: SweepKernel,
    points: Points,
    model: Any,
    clusters: int,
    fuzzifier: float,
    *,
    extra_sums: int = 0,
    assignment: Assignment = NO_ASSIGNMENT,
    single: bool = False,
) -> tuple[Floats, Floats]:
    """Make one threaded pass, and return its sums and its tally.

    `single` tries single precision first. It is for `euclidean_sweep` alone.
    """
    line = mass_position(points) + 1 + extra_sums
    most = _MOST_SUMS // (clusters * line)  # Rounded down to a power of two, to share out evenly.
    blocks = block_count(points.rows, _LEAST_BLOCK_ROWS, max(2, 1 << most.bit_length() >> 1))

    def run(precision: Floats) -> tuple[Floats, Floats]:
        sums, tallies = np.zeros((blocks, clusters, line)), np.zeros((blocks, TALLY_LINES))
        output = PassOutput(sums, tallies, assignment, precision)
        over_blocks = partial(sweep_blocks, points, model, float(fuzzifier), output)
        if blocks == 1:
            over_blocks(0, 1)
            return sums[0], tallies[0]
        run_split(over_blocks, blocks, pass_cost(points, clusters))
        return sums.sum(axis=0), tallies.sum(axis=0)

    if single:
        sums, tally = run(_SINGLE)
        may_be_empty = fuzzifier == HARD or len(assignment.labels) > 0
        if _holds_in_single(model, sums, tally, may_be_empty):
            return sums, tally
    return run(_DOUBLE)


def suits_single(points: Points, clusters: int) -> bool:
    """Whether single precision would make a Euclidean pass much faster."""
    wide = points.dimensions >= _SINGLE_DIMENSIONS and not len(points.codes)
    return points.is_single or (wide and pass_cost(points, clusters) >= _SINGLE_COST)


def _holds_in_single(centers: Floats, sums: Floats, tally: Floats, may_be_empty: bool) -> bool:
    weight = float(tally[ROW_WEIGHT])
    with np.errstate(all="ignore"):
        radius = tally[OBJECTIVE] / (sums[:, -1].sum() or weight)
        norm = np.square(centers).sum(axis=1).max()
    lightest = weight if may_be_empty else sums[:, -1].min()
    in_range = min(radius, lightest) > _SMALLEST_SINGLE and np.isfinite(sums).all()
    return bool(in_range and norm < SINGLE_REACH * radius < 1 / _SMALLEST_SINGLE)


def pass_cost(points: Points, clusters: int) -> int:
    """Roughly the multiply-adds in a pass; a category's scalar look-ups count for several."""
    return points.rows * clusters * (2 * points.dimensions + 16 * len(points.codes) + 12)


@subroutine
def sweep(
    measure: Callable[..., None],
    gather: Callable[..., None],
    points: Points,
    model: Any,
    fuzzifier: float,
    output: PassOutput,
    first_block: int,
    last_block: int,
) -> None:
    blocks, clusters, _ = output.sums.shape
    tiles = -(-points.values.shape[1] // TILE_ROWS)
    gathering = len(output.assignment.labels) == 0
    scratch, distances = tile_like(output.precision, points), new_lines(clusters)
    u, work = distances.view(output.precision.dtype), new_lines(2)
    for block in range(first_block, last_block):
        sums, tally = output.sums[block], np.zeros((TALLY_LINES, LANES))
        for index in block_range(tiles, block, blocks):
            tile = load_tile(points, index * TILE_ROWS, scratch)
            measure(points, model, tile, distances)
            if not gathering:
                _write_labels(points, tile, distances, work, output.assignment)
            update_memberships(distances, tile, fuzzifier, gathering, u, tally)
            if gathering:
                gather(points, model, tile, u, sums)
            else:
                _write_memberships(tile, u, output.assignment.memberships[tile.start :])
        for line in range(TALLY_LINES):
            output.tallies[block, line] = sum_of(load(tally, line, 0))


@kernel
def euclidean_sweep(
    points: Points, centers: Floats, fuzzifier: float, output: PassOutput, first: int, last: int
) -> None:
    targets = targets_like(output.precision, points, centers)
    sweep(measure_euclidean, gather_sums, points, targets, fuzzifier, output, first, last)


@kernel
def means_and_mass(points: Points, sums: Floats, centers: Floats) -> tuple[Floats, float]:
    mass = 0.0
    for k in range(len(sums)):
        mass += sums[k, mass_position(points)]
    return weighted_means(points, sums, centers), mass


@subroutine
def _write_memberships(tile: Tile, u: Floats, memberships: Floats) -> None:
    for i in range(tile.rows):
        for k in range(len(u)):
            memberships[i, k] = u[k, i]


@subroutine
def _write_labels(
    points: Points, tile: Tile, distances: Floats, work: Floats, assignment: Assignment
) -> None:
    for i in range(0, tile.padded, LANES):
        nearest, label = load(distances, 0, i), fill(0.0)
        for k in range(1, len(distances)):
            distance = load(distances, k, i)
            label = if_less(distance, nearest, k, label)
            nearest = if_less(distance, nearest, distance, nearest)
        store(work, 0, i, nearest)
        store(work, 1, i, label)
    if points.has_blanks or len(points.codes):
        _rescale_partial_distances(points, tile, work[0])
    labels, row_distances = assignment.labels[tile.start :], assignment.distances[tile.start :]
    for i in range(tile.rows):
        labels[i] = work[1, i]
        row_distances[i] = np.sqrt(work[0, i])


@inlined
def _rescale_partial_distances(points: Points, tile: Tile, distances: Floats) -> None:
    """Scale distances up to all columns, so that blanks do not make a row look near."""
    dimensions = len(points.columns)
    columns = dimensions + len(points.codes)
    for i in range(tile.rows):
        observed = float(columns)
        for j in range(dimensions, len(tile.numbers)):
            observed -= 1 - tile.numbers[j, i]
        for j in range(len(points.codes)):
            observed -= points.codes[j, tile.start + i] <= BLANK_CODE
        distances[i] *= columns / max(observed, 1.0)
