"""The weighted sums that a pass gathers, and the centers that follow from them.

A cluster's sums are one line: its pull-weighted coordinates; with blanks, the pull observed on each
coordinate; its pull on each level; and its whole pull, or mass. A method's own sums come after.
"""

from typing import Any

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, subroutine
from softmeans_algorithms.core.lanes import LANES, fill, load, sum_of
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.tiles import Tile


@inlined
def mass_position(points: Points) -> int:
    return len(points.columns) * (2 if points.has_blanks else 1) + int(points.level_starts[-1])


@inlined
def add_products(left: Floats, right: Floats, rows: int, sums: Floats) -> None:
    """sums[k, j] += left[k, :rows] · right[j, :rows], for every line of both. `rows` is padded."""
    # Two lines by four keep eight independent sums in registers, each load serving several.
    whole = len(right) - len(right) % 4
    for j in range(0, whole, 4):
        x0, x1, x2, x3 = right[j], right[j + 1], right[j + 2], right[j + 3]
        for k in range(0, len(left), 2):
            a, b = left[k], left[min(k + 1, len(left) - 1)]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for i in range(rows):
                a0, b0 = a0 + a[i] * x0[i], b0 + b[i] * x0[i]
                a1, b1 = a1 + a[i] * x1[i], b1 + b[i] * x1[i]
                a2, b2 = a2 + a[i] * x2[i], b2 + b[i] * x2[i]
                a3, b3 = a3 + a[i] * x3[i], b3 + b[i] * x3[i]
            _add_four(sums[k], j, a0, a1, a2, a3)
            if k + 1 < len(left):
                _add_four(sums[k + 1], j, b0, b1, b2, b3)
    for j in range(whole, len(right)):
        for k in range(len(left)):
            product = fill(0.0)
            for i in range(0, rows, LANES):
                product += load(left, k, i) * load(right, j, i)
            sums[k, j] += sum_of(product)


@inlined
def _add_four(line: Floats, j: int, a: float, b: float, c: float, d: float) -> None:
    line[j] += a
    line[j + 1] += b
    line[j + 2] += c
    line[j + 3] += d


@inlined
def gather_sums(points: Points, model: Any, tile: Tile, pulls: Floats, sums: Floats) -> None:
    add_products(pulls, tile.numbers, tile.padded, sums)
    if len(points.codes):
        _add_levels(points, tile, pulls, sums)
    position = mass_position(points)
    for k in range(len(pulls)):
        mass = fill(0.0)
        for i in range(0, tile.padded, LANES):
            mass += load(pulls, k, i)
        sums[k, position] += sum_of(mass)


@inlined
def _add_levels(points: Points, tile: Tile, pulls: Floats, sums: Floats) -> None:
    # Columns go innermost so that successive additions never wait for each other, and indices are
    # unsigned to spare the test for negative ones.
    for k in range(0, len(pulls), 2):
        other = min(k + 1, len(pulls) - 1)
        a, b = sums[k, len(tile.numbers) :], sums[other, len(tile.numbers) :]
        for i in range(tile.rows):
            pull_a, pull_b = pulls[k, i], pulls[other, i] if other > k else 0.0
            for j in range(len(points.codes)):
                code = points.codes[j, np.uintp(tile.start + i)]
                if code > BLANK_CODE:
                    level = np.uintp(points.level_starts[j] + code)
                    a[level] += pull_a
                    b[level] += pull_b


@subroutine
def weighted_means(points: Points, sums: Floats, centers: Floats) -> Floats:
    """The next centers. Whatever no row pulls on stays as it is in `centers`."""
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
