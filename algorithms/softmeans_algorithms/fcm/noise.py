"""Noise clustering (Davé, 1991): one more cluster, at the same distance from every row.

A row that is farther than that from every center belongs mostly to it, and barely moves a center.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.distances import Targets, measure_euclidean, targets_at
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.results import NOISE_LABEL, Assignment
from softmeans_algorithms.core.space import Pass, Space
from softmeans_algorithms.core.sweep import PassOutput, SweepKernel, sweep
from softmeans_algorithms.core.tiles import Tile
from softmeans_algorithms.core.updates import gather_sums


class _Spheres(NamedTuple):
    targets: Targets
    noise: float


@inlined
def measure_noise(points: Points, noise: float, tile: Tile, distances: Floats) -> None:
    """Fill one line. Like any other distance, it shrinks with the row's blanks."""
    dimensions = len(points.columns)
    a_column = noise * noise / (dimensions + len(points.codes))
    for i in range(tile.padded):
        distances[i] = 0.0 if points.has_blanks else a_column * dimensions
    for j in range(dimensions, len(tile.numbers)):
        for i in range(tile.padded):
            distances[i] += tile.numbers[j, i] * a_column
    for j in range(len(points.codes)):
        for i in range(tile.rows):
            distances[i] += a_column * (points.codes[j, tile.start + i] > BLANK_CODE)


@inlined
def _measure(points: Points, model: _Spheres, tile: Tile, distances: Floats) -> None:
    measure_euclidean(points, model.targets, tile, distances)
    measure_noise(points, model.noise, tile, distances[-1])


@kernel
def _noisy_sweep(
    points: Points,
    model: tuple[Floats, float],
    fuzzifier: float,
    output: PassOutput,
    first: int,
    last: int,
) -> None:
    spheres = _Spheres(targets_at(points, model[0]), model[1])
    sweep(_measure, gather_sums, points, spheres, fuzzifier, output, first, last)


@dataclass(frozen=True)
class NoisySpace(Space):
    """A pass sees the noise cluster as one more center, which callers never do."""

    noise: float  # The distance, unsquared. A subclass may have 0, for no noise cluster.

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(_noisy_sweep)

    def model(self, centers: Floats) -> Any:
        return centers[:-1], self.noise

    def step(self, centers: Floats, fuzzifier: float) -> Pass:
        found = super().step(self._with_noise(centers), fuzzifier)
        real = slice(len(centers))
        return found._replace(following=found.following[real], sums=found.sums[real])

    def assign(self, centers: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        """What a row's memberships lack of 1 is its membership of the noise cluster."""
        found, objective = super().assign(self._with_noise(centers), fuzzifier)
        if not self.noise:
            return found, objective
        rows, clusters, cells = self.points.rows, len(centers), found.memberships.ravel()
        _drop_noise(cells, found.labels, clusters)
        return found._replace(memberships=cells[: rows * clusters].reshape(rows, -1)), objective

    def _with_noise(self, centers: Floats) -> Floats:
        return np.concatenate((centers, centers[:1])) if self.noise else centers


@kernel
def _drop_noise(cells: Floats, labels: Codes, clusters: int) -> None:
    """Close up the memberships in place, since a copy would double a large fit's memory."""
    for row in range(len(labels)):
        for k in range(clusters):
            cells[row * clusters + k] = cells[row * (clusters + 1) + k]
        if labels[row] == clusters:
            labels[row] = NOISE_LABEL
