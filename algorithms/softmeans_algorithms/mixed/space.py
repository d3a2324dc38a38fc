"""The weighted distance on numbers and categories, and its pass with attractors and modes.

Scaling each column by its weight turns the method's distance into the core's own, so the core's
starts, passes and validity indices apply as they are. A mode is a center with one level of each
category in place of the levels' shares, as in k-modes (Huang, 1998).
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.distances import Targets, measure_euclidean, targets_at
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Pass, Space
from softmeans_algorithms.core.sweep import PassOutput, SweepKernel, sweep
from softmeans_algorithms.core.tiles import Tile
from softmeans_algorithms.core.updates import gather_sums, mass_position

# A column of no weight keeps this much, so that its center can be scaled back and reported.
_NEGLIGIBLE = 1e-100
# Fainter distances than this would underflow as single-precision roots.
_FAINTEST = 1e-60


@dataclass(frozen=True)
class ColumnScaling:
    """Multiplies each column's squared distance: the numbers', then the categories'."""

    multipliers: Floats
    numbers: int

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self.multipliers[: self.numbers])

    def points(self, points: Points) -> Points:
        return points._replace(
            factor=points.factor * self._roots,
            code_weights=points.code_weights * self.multipliers[self.numbers :],
        )

    def centers(self, centers: Floats) -> Floats:
        scaled = np.array(centers, np.float64, order="C")
        scaled[:, : self.numbers] *= self._roots
        return scaled

    def undo(self, centers: Floats) -> Floats:
        original = centers.copy()
        original[:, : self.numbers] /= self._roots
        return original


@dataclass(frozen=True)
class Metric:
    """d = balance · Σ w^exponent · ((x − v) / unit)² + (1 − balance) · Σ w^exponent · δ."""

    weights: Floats  # The numbers', then the categories'. They sum to 1.
    numbers: int
    exponent: float
    balance: float
    unit: float

    @property
    def group_factors(self) -> Floats:
        """What multiplies each column's squared distance, apart from its weight."""
        factors = np.full(len(self.weights), 1 - self.balance)
        factors[: self.numbers] = self.balance / self.unit**2
        return factors

    @property
    def multipliers(self) -> Floats:
        multipliers = self.group_factors * self.weights**self.exponent
        floored: Floats = np.maximum(multipliers, _NEGLIGIBLE * multipliers.max())
        return floored

    @property
    def is_blind(self) -> bool:
        """Whether the weights and the balance between them switch every column off."""
        return not self.multipliers.max() > _FAINTEST

    def scaling(self, clusters: int = 1) -> ColumnScaling:
        """The scaling for α·d with α = 1 / clusters. A space applies unequal attractors itself."""
        return ColumnScaling(self.multipliers / clusters, self.numbers)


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
def _gather(
    points: Points, model: _ScaledTargets, tile: Tile, fuzzy_weights: Floats, sums: Floats
) -> None:
    gather_sums(points, model, tile, fuzzy_weights, sums)
    first = mass_position(points) + 1
    for j in range(sums.shape[1] - first):
        for k in range(len(fuzzy_weights)):
            squares = 0.0
            for i in range(tile.rows):
                squares += fuzzy_weights[k, i] * tile.numbers[j, i] * tile.numbers[j, i]
            sums[k, first + j] += squares


@kernel
def _sweep(
    points: Points, model: _Model, fuzzifier: float, output: PassOutput, first: int, last: int
) -> None:
    scaled = _ScaledTargets(targets_at(points, model.centers), model.scales)
    sweep(_measure, _gather, points, scaled, fuzzifier, output, first, last)


@dataclass(frozen=True)
class MixedSpace(Space):
    """Points that are already scaled by their weights, and the rest of the objective."""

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

        fuzzy_weights, shares = sums[:, end - starts[-1] : end], centers[:, numbers:]
        mismatches = by_category(fuzzy_weights) * (1 + by_category(shares**2)) / 2
        mismatches -= by_category(fuzzy_weights * shares)
        parts = np.maximum(np.hstack([of_numbers, mismatches * points.code_weights]), 0)
        return parts * self.attractors[:, None] * len(parts) if len(self.attractors) else parts


def modes_of(points: Points, centers: Floats) -> Floats:
    """The centers with all of each category's share given to its commonest level."""
    modes, clusters = centers.copy(), np.arange(len(centers))
    modes[:, points.dimensions :] = 0
    for first, last in pairwise((points.dimensions + points.level_starts).tolist()):
        modes[clusters, first + centers[:, first:last].argmax(axis=1)] = 1
    return modes


def distinct_modes(points: Points, centers: Floats) -> Floats:
    """Modes to start from. Two that coincide would never part, so one takes a runner-up level."""
    modes, numbers = modes_of(points, centers), points.dimensions
    taken: set[bytes] = set()
    for mode, center in zip(modes, centers, strict=True):
        if mode.tobytes() in taken:
            commonest = mode.copy()
            leaders = np.flatnonzero(mode[numbers:]).repeat(np.diff(points.level_starts)) + numbers
            for level in np.argsort(center[leaders] - center[numbers:], kind="stable"):
                mode[:] = commonest
                mode[leaders[level]], mode[numbers + level] = 0, 1
                if mode.tobytes() not in taken:
                    break
        taken.add(mode.tobytes())
    return modes
