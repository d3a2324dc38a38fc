"""Gustafson-Kessel (1979) clustering: each cluster has its own Mahalanobis distance.

Its covariance is scaled to unit volume. An ellipsoid is one line of numbers, its center and then
its covariance, so that the core's loop and acceleration move both.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.lanes import LANES, fill, if_less, load, store
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.space import Pass
from softmeans_algorithms.core.sweep import PassOutput, SweepKernel, sweep
from softmeans_algorithms.core.tiles import Tile, new_lines
from softmeans_algorithms.core.updates import add_products
from softmeans_algorithms.fcm.noise import NoisySpace, measure_noise

_LEAST_EIGENVALUE = 1e-10
_LEAST_VARIANCE = 1e-200


class _Ellipsoids(NamedTuple):
    """What the pass reads. A cluster's own sums are Σ w·u^m·g·gᵀ, with g = (x − v, 1)."""

    centers: Floats
    norms: Floats
    noise: float
    # Scratch space.
    gaps: Floats
    weighted: Floats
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
    gaps, weighted = new_lines(side), new_lines(side)
    blanks, equations = np.empty(side, np.intp), np.empty((side, side))
    ellipsoids = _Ellipsoids(centers, norms, noise, gaps, weighted, blanks, equations)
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
def _gather(
    points: Points, model: _Ellipsoids, tile: Tile, fuzzy_weights: Floats, sums: Floats
) -> None:
    gaps, weighted, side = model.gaps, model.weighted, len(model.gaps)
    for k in range(len(model.centers)):
        _find_gaps(points, model, k, tile)
        for j in range(side):
            for i in range(0, tile.padded, LANES):
                store(weighted, j, i, load(gaps, j, i) * load(fuzzy_weights, k, i))
        add_products(weighted, gaps, tile, sums[k, -side * side :].reshape((side, side)))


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


def pack(centers: Floats, covariances: Floats) -> Floats:
    return np.concatenate((centers, covariances.reshape(len(centers), -1)), axis=1)


def unpack(ellipsoids: Floats, dimensions: int) -> tuple[Floats, Floats]:
    """The centers and the covariances."""
    covariances = ellipsoids[:, dimensions:].reshape(-1, dimensions, dimensions)
    return np.ascontiguousarray(ellipsoids[:, :dimensions]), covariances


def whitening(covariances: Floats) -> Floats:
    """For each covariance, the map of determinant ±1 that makes it round: rows @ map."""
    # By way of the correlations, so that columns of very different sizes keep their digits. The
    # clipping turns an extrapolated matrix that is no covariance into one.
    deviations = np.sqrt(np.abs(covariances.diagonal(0, -2, -1)) + _LEAST_VARIANCE)[..., None]
    values, vectors = np.linalg.eigh((covariances / deviations / deviations.mT).clip(-1, 1))
    roots = np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))[..., None, :]
    size = np.exp(np.log(roots * deviations.mT).mean(axis=-1, keepdims=True))
    maps: Floats = vectors / roots * (size / deviations)
    return maps


def _norms(covariances: Floats) -> Floats:
    maps = whitening(covariances)
    return maps @ maps.mT


@dataclass(frozen=True)
class EllipsoidSpace(NoisySpace):
    """Minimises Σ w·u^m·(x − v)ᵀA(x − v) + prior_rows·Σ trace(A·prior), with det A = 1."""

    # Each covariance is shrunk towards this one, by `prior_rows` pseudo-rows, so none is singular.
    prior: Floats
    prior_rows: float = 1.0

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(ellipsoid_sweep)

    @property
    def extra_sums(self) -> int:
        return (self.points.dimensions + 1) ** 2

    def model(self, ellipsoids: Floats) -> Any:
        real = ellipsoids[:-1] if self.noise else ellipsoids
        centers, covariances = unpack(real, self.points.dimensions)
        return centers, _norms(covariances), self.noise

    @property
    def largest_fuzzifier(self) -> float:
        # Any fuzzier, and clusters spread into their neighbours while memberships look crisp.
        return 1 + 3 / self.points.dimensions

    def step(self, ellipsoids: Floats, fuzzifier: float) -> Pass:
        found = super().step(ellipsoids, fuzzifier)
        centers, covariances = unpack(ellipsoids, self.points.dimensions)
        masses, moves, scatters = self.moments(found.sums)
        scatters += self.prior_rows * self.prior
        following = pack(centers + moves, scatters / (masses + self.prior_rows)[:, None, None])
        return found._replace(
            objective=found.objective + self._penalty(covariances),
            mass=float(masses.sum()),
            following=following,
        )

    def moments(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cluster's mass, its mean minus its center, and its scatter about the mean."""
        side = self.points.dimensions + 1
        products = sums[:, -side * side :].reshape(-1, side, side)
        masses = np.maximum(products[:, -1, -1], 1e-300)
        moves = products[:, -1, :-1] / masses[:, None]
        scatters = products[:, :-1, :-1] - products[:, :-1, -1:] * moves[:, None]
        return masses, moves, (scatters + scatters.mT) / 2

    def assign(self, ellipsoids: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        assignment, objective = super().assign(ellipsoids, fuzzifier)
        return assignment, objective + self._penalty(unpack(ellipsoids, self.points.dimensions)[1])

    def center_shift(self, before: Floats, after: Floats) -> tuple[float, float, float]:
        """Covariances count too: they may move alone, and crossing clusters share a center."""
        gaps = (self._squared_gaps(after[:k], after[k]).min() for k in range(1, len(after)))
        norms = (after[:, : self.points.dimensions] ** 2).sum(axis=1)
        return self._squared_gaps(before, after).max(), min(gaps, default=np.inf), norms.min()

    def _squared_gaps(self, first: Floats, second: Floats) -> Floats:
        dimensions, squares = self.points.dimensions, (first - second) ** 2
        variances = np.abs(first + second)[:, dimensions :: dimensions + 1].sum(axis=1)
        gaps: Floats = squares[:, :dimensions].sum(axis=1)
        gaps += squares[:, dimensions:].sum(axis=1) / (variances + _LEAST_VARIANCE)
        return gaps

    def _penalty(self, covariances: Floats) -> float:
        return self.prior_rows * float((_norms(covariances) * self.prior).sum())
