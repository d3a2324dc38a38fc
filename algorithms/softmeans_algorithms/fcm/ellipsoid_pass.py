"""The fused pass for ellipsoids. A cluster's own sums are Σ pull·g·gᵀ, with g = (x − v, 1)."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.lanes import LANES, fill, if_less, load, store
from softmeans_algorithms.core.means import add_products
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.sweep import PassOutput, sweep
from softmeans_algorithms.core.tiles import Tile, new_lines
from softmeans_algorithms.fcm.noise import measure_noise


class _Ellipsoids(NamedTuple):
    centers: Floats
    norms: Floats
    noise: float
    # Scratch space.
    gaps: Floats
    pulled: Floats
    blanks: Indices
    equations: Floats


@kernel
def ellipsoid_sweep(
    points: Points,
    model: tuple[Floats, Floats, float],
    fuzzifier: float,
    output: PassOutput,
    first: int,
    last: int,
) -> None:
    centers, norms, noise = model
    side = len(points.columns) + 1
    gaps, pulled = new_lines(side), new_lines(side)
    blanks, equations = np.empty(side, np.intp), np.empty((side, side))
    ellipsoids = _Ellipsoids(centers, norms, noise, gaps, pulled, blanks, equations)
    sweep(_measure, _gather, points, ellipsoids, fuzzifier, output, first, last)


@subroutine
def _measure(points: Points, model: _Ellipsoids, tile: Tile, distances: Floats) -> None:
    gaps = model.gaps
    for k in range(len(model.centers)):
        _find_gaps(points, model, k, tile)
        norm = model.norms[k]
        for i in range(0, tile.padded, LANES):
            total = fill(0.0)
            for a in range(len(norm)):
                half = load(gaps, a, i) * (norm[a, a] / 2)
                for b in range(a):
                    half += load(gaps, b, i) * norm[a, b]
                total += half * load(gaps, a, i)
            store(distances, k, i, if_less(total, 0.0, 0.0, 2.0 * total))
    if model.noise:
        measure_noise(points, model.noise, tile, distances[-1])


@subroutine
def _gather(points: Points, model: _Ellipsoids, tile: Tile, pulls: Floats, sums: Floats) -> None:
    gaps, pulled, side = model.gaps, model.pulled, len(model.gaps)
    for k in range(len(model.centers)):
        _find_gaps(points, model, k, tile)
        for j in range(side):
            for i in range(0, tile.padded, LANES):
                store(pulled, j, i, load(gaps, j, i) * load(pulls, k, i))
        add_products(pulled, gaps, tile.padded, sums[k, -side * side :].reshape((side, side)))


@subroutine
def _find_gaps(points: Points, model: _Ellipsoids, k: int, tile: Tile) -> None:
    dimensions, gaps, numbers = len(points.columns), model.gaps, tile.numbers
    for i in range(0, tile.padded, LANES):
        for j in range(dimensions):
            store(gaps, j, i, load(numbers, j, i) - model.centers[k, j])
        store(gaps, dimensions, i, fill(1.0))
    if points.has_blanks:
        norm, blanks, equations = model.norms[k], model.blanks, model.equations
        for i in range(tile.rows):
            count = 0
            for j in range(dimensions):
                if numbers[dimensions + j, i] == 0:
                    gaps[j, i], blanks[count] = 0.0, j
                    count += 1
            if count:
                _complete(norm, blanks, count, gaps, i, equations)


@inlined
def _complete(
    norm: Floats, blanks: Indices, count: int, gaps: Floats, i: int, equations: Floats
) -> None:
    """Give a row's blanks the gaps that bring it nearest, which leaves the distance on the rest."""
    for a in range(count):
        equations[a, count] = 0.0
        for j in range(len(norm)):
            equations[a, count] -= norm[blanks[a], j] * gaps[j, i]
        for b in range(count):
            equations[a, b] = norm[blanks[a], blanks[b]]
    # Gauss–Jordan; the norm is positive definite, so no pivoting is needed.
    for a in range(count):
        for other in range(count):
            if other != a:
                multiple = equations[other, a] / equations[a, a]
                for b in range(a, count + 1):
                    equations[other, b] -= multiple * equations[a, b]
    for a in range(count):
        gaps[blanks[a], i] = equations[a, count] / equations[a, a]
