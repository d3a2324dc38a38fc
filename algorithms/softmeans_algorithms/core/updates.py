"""The two updates of fuzzy c-means (Bezdek, 1981) on one tile: memberships, then center sums.

A row's fuzzy weight in a cluster is w·u^m. A cluster's sums are one line: its weighted coordinates;
with blanks, the weight observed on each coordinate; the weight of each level; and its whole weight,
or mass. A method's own sums come after.
"""

from typing import Any

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, subroutine
from softmeans_algorithms.core.lanes import (
    LANES,
    Lanes,
    any_less,
    fill,
    if_less,
    is_single,
    load,
    power,
    square_root,
    store,
    sum_of,
)
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.products import BLOCK_LINES, BLOCK_VECTORS, add_dot_block
from softmeans_algorithms.core.tiles import Tile, indicator_count

HARD = 1.0
"""The fuzzifier at which a row belongs to its nearest center alone: k-means."""

# Lines of the tally, whose sums over all rows are these quantities.
OBJECTIVE, SQUARED_MEMBERSHIPS, ROW_WEIGHT = range(3)
TALLY_LINES = 3

_SPARSE = 64  # Adding a row to one cluster costs about as much as adding it to so many by products.
# Smaller fuzzy weights are dropped in single precision, where products with them would be slow.
_LEAST_SINGLE = 1e-25


@inlined
def least_distance(distances: Floats, i: int) -> Lanes:
    nearest = fill(np.inf)
    for k in range(len(distances)):
        distance = load(distances, k, i)
        nearest = if_less(distance, nearest, distance, nearest)
    return nearest


@subroutine
def update_memberships(
    distances: Floats, tile: Tile, fuzzifier: float, as_weights: bool, u: Floats, tally: Floats
) -> None:
    """Fill `u`, which may lie over `distances`, with the memberships or the fuzzy weights w·u^m.

    With r = nearest / D, which lies in [0, 1] whatever m is, and t = r^(1/(m−1)): u = t / Σt and
    u^m = t·r / (Σt)^m, so one power for each distance serves both.
    """
    if as_weights and fuzzifier == 2:  # Compiled apart, with their constants folded in.
        _update(distances, tile, 2.0, True, u, tally)
    elif as_weights and fuzzifier == HARD:
        _update(distances, tile, HARD, True, u, tally)
    else:
        _update(distances, tile, fuzzifier, as_weights, u, tally)


@inlined
def _update(
    distances: Floats, tile: Tile, fuzzifier: float, as_weights: bool, u: Floats, tally: Floats
) -> None:
    exponent = 1 / (fuzzifier - 1)
    for i in range(0, tile.padded, LANES):
        nearest, total, squares = least_distance(distances, i), fill(0.0), fill(0.0)
        for k in range(len(distances)):
            distance = load(distances, k, i)
            if fuzzifier == HARD:
                affinity = ratio = if_less(nearest, distance, 0.0, 1.0)
            else:
                ratio = nearest / distance
                ratio = if_less(ratio, 1.0, ratio, 1.0)  # Also turns the 0/0 on a center into 1.
                affinity = ratio if fuzzifier == 2 else power(ratio, exponent)
            total += affinity
            squares += affinity * affinity
            kept = affinity * ratio if as_weights else affinity
            store(u, k, i, if_less(kept, _LEAST_SINGLE, 0.0, kept) if is_single(u) else kept)
        weight, inverse = load(tile.weights, 0, i), 1.0 / total
        if fuzzifier == 1.5:  # The automatic fuzzifier's commonest choice.
            fuzzy_weight = weight * inverse * square_root(inverse)
        else:
            fuzzy_weight = weight * power(inverse, fuzzifier)
        scale = fuzzy_weight if as_weights else inverse
        for k in range(len(distances)):
            store(u, k, i, load(u, k, i) * scale)
        add_to(tally, OBJECTIVE, nearest * total * fuzzy_weight)
        add_to(tally, SQUARED_MEMBERSHIPS, weight * squares * inverse * inverse)
        add_to(tally, ROW_WEIGHT, weight)


@inlined
def add_to(tally: Floats, line: int, amount: Lanes) -> None:
    store(tally, line, 0, load(tally, line, 0) + amount)


@inlined
def mass_position(points: Points) -> int:
    return len(points.columns) * (2 if points.has_blanks else 1) + int(points.level_starts[-1])


@inlined
def add_products(left: Floats, right: Floats, tile: Tile, sums: Floats) -> None:
    """sums[k, j] += left[k] · right[j] over the tile's rows, for every line of both."""
    whole = len(right) - len(right) % BLOCK_VECTORS
    for j in range(0, whole, BLOCK_VECTORS):
        for k in range(0, len(left), BLOCK_LINES):
            add_dot_block(left, right, sums, tile.ahead, k, j, tile.padded)
    for j in range(whole, len(right)):
        for k in range(len(left)):
            product = fill(0.0)
            for i in range(0, tile.padded, LANES):
                product += load(left, k, i) * load(right, j, i)
            sums[k, j] += sum_of(product)


@inlined
def gather_sums(
    points: Points, model: Any, tile: Tile, fuzzy_weights: Floats, sums: Floats
) -> None:
    _add_tile(points, tile, fuzzy_weights, sums)  # Without the model, so that methods share it.


@subroutine
def _add_tile(points: Points, tile: Tile, fuzzy_weights: Floats, sums: Floats) -> None:
    if _is_sparse(tile, fuzzy_weights):
        _add_rows(tile, fuzzy_weights, sums)
    else:
        add_products(fuzzy_weights, tile.lines, tile, sums)
    if len(points.codes) and not indicator_count(points):
        _add_levels(points, tile, fuzzy_weights, sums)
    position = mass_position(points)
    for k in range(len(fuzzy_weights)):
        mass = fill(0.0)
        for i in range(0, tile.padded, LANES):
            mass += load(fuzzy_weights, k, i)
        sums[k, position] += sum_of(mass)


@inlined
def _is_sparse(tile: Tile, fuzzy_weights: Floats) -> bool:
    """Whether so few weights are above 0, as in k-means, that the rest are best skipped."""
    if len(fuzzy_weights) < _SPARSE or len(tile.lines) < _SPARSE:
        return False
    counts = fill(0.0)
    for k in range(len(fuzzy_weights)):
        counts += if_less(0.0, load(fuzzy_weights, k, 0), 1.0, 0.0)
    return bool(_SPARSE * sum_of(counts) <= LANES * len(fuzzy_weights))


@inlined
def _add_rows(tile: Tile, fuzzy_weights: Floats, sums: Floats) -> None:
    for first in range(0, tile.padded, LANES):  # So that the numbers stay in the nearest cache.
        for k in range(len(fuzzy_weights)):
            if any_less(fill(0.0), load(fuzzy_weights, k, first)):
                for i in range(first, first + LANES):
                    weight = np.float64(fuzzy_weights[k, i])
                    if weight > 0:
                        for j in range(len(tile.lines)):
                            sums[k, j] += weight * tile.lines[j, np.uintp(i)]


@inlined
def _add_levels(points: Points, tile: Tile, fuzzy_weights: Floats, sums: Floats) -> None:
    # Columns go innermost so that successive additions never wait for each other, and indices are
    # unsigned to spare the test for negative ones.
    for k in range(0, len(fuzzy_weights), 2):
        other = min(k + 1, len(fuzzy_weights) - 1)
        a, b = sums[k, len(tile.numbers) :], sums[other, len(tile.numbers) :]
        for i in range(tile.rows):
            weight_a, weight_b = fuzzy_weights[k, i], fuzzy_weights[other, i] if other > k else 0.0
            for j in range(len(points.codes)):
                code = points.codes[j, np.uintp(tile.start + i)]
                if code > BLANK_CODE:
                    level = np.uintp(points.level_starts[j] + code)
                    a[level] += weight_a
                    b[level] += weight_b


@subroutine
def weighted_means(points: Points, sums: Floats, centers: Floats) -> Floats:
    """The next centers. A coordinate with no weight stays as it is in `centers`."""
    means = centers.copy()
    dimensions, starts, position = len(points.columns), points.level_starts, mass_position(points)
    for k in range(len(centers)):
        for j in range(dimensions):
            mass = sums[k, dimensions + j if points.has_blanks else position]
            if mass > 0:
                means[k, j] = sums[k, j] / mass
        levels = sums[k, position - starts[-1] :]
        for j in range(len(points.codes)):
            mass = levels[starts[j] : starts[j + 1]].sum()
            if mass > 0:
                for level in range(starts[j], starts[j + 1]):
                    means[k, dimensions + level] = levels[level] / mass
    return means
