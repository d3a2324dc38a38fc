"""The pass with attractors and modes, which can also gather each column's dispersion."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.distances import Targets, measure_euclidean, targets_at
from softmeans_algorithms.core.means import gather_sums, mass_position
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Pass, Space
from softmeans_algorithms.core.sweep import PassOutput, SweepKernel, sweep
from softmeans_algorithms.core.tiles import Tile
from softmeans_algorithms.mixed.modes import modes_of


class _Model(NamedTuple):
    centers: Floats
    scales: Floats  # Of each cluster's distances; empty when they are all alike.


class _ScaledTargets(NamedTuple):
    targets: Targets
    scales: Floats


@inlined
def _measure(points: Points, model: _ScaledTargets, tile: Tile, distances: Floats) -> None:
    measure_euclidean(points, model.targets, tile, distances)
    for k, scale in enumerate(model.scales):
        for i in range(tile.padded):
            distances[k, i] *= scale


@inlined
def _gather(points: Points, model: _ScaledTargets, tile: Tile, pulls: Floats, sums: Floats) -> None:
    gather_sums(points, model, tile, pulls, sums)
    first = mass_position(points) + 1
    for j in range(sums.shape[1] - first):
        for k in range(len(pulls)):
            squares = 0.0
            for i in range(tile.rows):
                squares += pulls[k, i] * tile.numbers[j, i] * tile.numbers[j, i]
            sums[k, first + j] += squares


@kernel
def _sweep(
    points: Points, model: _Model, fuzzifier: float, output: PassOutput, first: int, last: int
) -> None:
    scaled = _ScaledTargets(targets_at(points, model.centers), model.scales)
    sweep(_measure, _gather, points, scaled, fuzzifier, output, first, last)


@dataclass(frozen=True)
class MixedSpace(Space):
    """Points that are already stretched by their weights, and the rest of the objective."""

    modes: bool = False
    attractors: Floats = field(default_factory=lambda: np.empty(0))  # Empty when all are equal.

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(_sweep)

    def model(self, centers: Floats) -> _Model:
        # An accelerated step may land between modes.
        return _Model(self.constrain(centers), self.attractors * len(centers))

    def constrain(self, centers: Floats) -> Floats:
        return modes_of(self.points, centers) if self.modes else centers


@dataclass(frozen=True)
class DispersionSpace(MixedSpace):
    """Also gathers the squares of the numbers, from which their dispersions follow."""

    @property
    def extra_sums(self) -> int:
        return self.points.dimensions

    def dispersions(self, found: Pass, centers: Floats) -> Floats:
        """Each cluster's part in the objective from each column, with the pass's memberships."""
        points, sums = self.points, found.sums
        numbers, end = points.dimensions, mass_position(points)
        means, starts = centers[:, :numbers], points.level_starts
        masses = sums[:, numbers : 2 * numbers] if points.has_blanks else sums[:, end, None]
        of_numbers = sums[:, end + 1 :] + means * (means * masses - 2 * sums[:, :numbers])

        def by_category(levels: Floats) -> Floats:
            return np.add.reduceat(levels, starts[:-1], axis=1)

        pulls, shares = sums[:, end - starts[-1] : end], centers[:, numbers:]
        mismatches = by_category(pulls) * (1 + by_category(shares**2)) / 2
        mismatches -= by_category(pulls * shares)
        parts = np.maximum(np.hstack([of_numbers, mismatches * points.code_weights]), 0)
        return parts * self.attractors[:, None] * len(parts) if len(self.attractors) else parts
