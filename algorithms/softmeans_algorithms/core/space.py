"""`Space`: the rows, and what a method means by distance and center. Large ones give a coreset."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.distances import center_shift
from softmeans_algorithms.core.kmeans import StartConstraints
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.sweep import (
    SweepKernel,
    euclidean_sweep,
    means_and_mass,
    run_sweep,
    suits_single,
)
from softmeans_algorithms.core.updates import (
    OBJECTIVE,
    ROW_WEIGHT,
    SQUARED_MEMBERSHIPS,
)

_ROWS_FOR_A_ROUGH_MEAN = 128

_LEAST_ROWS = 1024
_MOST_ROWS = 16_384
_ROWS_A_CLUSTER = 64
_ROWS_A_COLUMN = 32
_MOST_CELLS = 2_500_000  # For the sake of the columns. They stay in the last cache.
_SHARE_OF_ROWS = 40


class Pass(NamedTuple):
    """What one pass at some centers found."""

    objective: float
    partition_coefficient: float
    mass: float  # Σ w·u^m
    following: Floats
    sums: Floats  # As laid out in updates.py.


@dataclass(frozen=True)
class Space:
    """Plain fuzzy c-means. A method's subclass overrides only what it does differently."""

    points: Points
    # Replaced where an iteration must cover more rows than `points`, which then only scale them.
    run_pass: Callable[..., tuple[Floats, Floats]] = field(default=run_sweep, kw_only=True)
    single: bool = field(default=False, kw_only=True)  # Whether `step` tries single precision.

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(euclidean_sweep)

    @property
    def extra_sums(self) -> int:
        """How many sums of its own the kernel gathers for each cluster."""
        return 0

    @property
    def largest_fuzzifier(self) -> float:
        """The automatic fuzzifier goes no higher."""
        return 2.0

    def model(self, centers: Floats) -> Any:
        """What the kernel is handed for these centers."""
        return centers

    def constrain(self, centers: Floats) -> Floats:
        """The allowed centers nearest to these weighted means."""
        return centers

    def describe(self, centers: Floats) -> dict[str, float]:
        """What the trace should also record of these centers."""
        return {}

    def center_shift(self, before: Floats, after: Floats) -> tuple[float, float, float]:
        """The largest shift of a center; the least gap and least norm after it. All squared."""
        return center_shift(self.points, before, after)

    def constraints(self) -> StartConstraints:
        points, none = self.points, np.empty((0, self.points.width))
        may_be_blank = points.has_blanks or len(points.codes)
        mean = mean_center(points)[0] if may_be_blank else np.zeros(points.width)
        return StartConstraints(none, none, mean)

    def step(self, centers: Floats, fuzzifier: float) -> Pass:
        points, model = self.points, self.model(centers)
        sums, tally = self.run_pass(
            type(self).sweep_kernel,
            points,
            model,
            len(centers),
            fuzzifier,
            extra_sums=self.extra_sums,
            single=self.single,
        )
        means, mass = means_and_mass(points, sums, centers)
        figures = tally.tolist()
        coefficient = figures[SQUARED_MEMBERSHIPS] / figures[ROW_WEIGHT]
        return Pass(figures[OBJECTIVE], coefficient, mass, self.constrain(means), sums)

    def assign(self, centers: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        """Every row's memberships of these centers, and their objective."""
        clusters = len(centers)
        precision = self.points.values.dtype if self.single else np.float64
        assignment = Assignment.empty(self.points.rows, clusters, precision)
        kernel, model = type(self).sweep_kernel, self.model(centers)
        single = self.points.is_single and kernel is euclidean_sweep
        _, tally = run_sweep(
            kernel, self.points, model, clusters, fuzzifier, assignment=assignment, single=single
        )
        return assignment, float(tally[OBJECTIVE])

    def in_single(self, clusters: int) -> Self:
        """This space with steps in single precision, where that is possible and pays."""
        if type(self).sweep_kernel is euclidean_sweep and suits_single(self.points, clusters):
            return replace(self, single=True)
        return self

    def sampled(self, clusters: int, rng: np.random.Generator) -> Self:
        """This space on a weighted sample of its rows; itself when they are few."""
        points = self.points
        size = coreset_size(points, clusters)
        if size == points.rows:
            return replace(self, points=points.in_double()) if points.is_single else self
        mean = mean_center(points.sample(_ROWS_FOR_A_ROUGH_MEAN, rng))
        distances = Space(points).assign(mean, 2.0)[0].distances
        return replace(self, points=coreset(points, distances, size, rng))


def mean_center(points: Points) -> Floats:
    """The one center of all the rows, as a 1 × width matrix."""
    origin = np.zeros((1, points.width))
    sums, _ = run_sweep(euclidean_sweep, points, origin, 1, 2.0, single=points.is_single)
    return means_and_mass(points, sums, origin)[0]


def coreset_size(points: Points, clusters: int) -> int:
    """How many rows to draw, or all of them where a sample would save little."""
    rows, columns = points.rows, points.dimensions + len(points.codes)
    for_columns = min(_ROWS_A_COLUMN * columns, _MOST_CELLS // max(columns, 1))
    wanted = max(_LEAST_ROWS, rows // _SHARE_OF_ROWS, for_columns)
    size = max(min(wanted, _MOST_ROWS), _ROWS_A_CLUSTER * clusters)
    return size if 2 * size < rows else rows


def coreset(
    points: Points, distances: NDArray[np.float32], size: int, rng: np.random.Generator
) -> Points:
    """Draw half by weight and half by squared distance from the mean, with importance weights.

    This is a lightweight coreset (Bachem, Lucic and Krause, 2018). A uniform sample would miss a
    small, distant group that deserves a cluster of its own.
    """
    rows, weights = _draw(distances, points.weights, rng.random(size))
    return points.take(rows)._replace(weights=weights)


@kernel
def _draw(distances: NDArray[np.float32], weights: Floats, draws: Floats) -> tuple[Indices, Floats]:
    mass, inertia = 0.0, 0.0
    for i in range(len(distances)):
        weight = weights[i] if len(weights) else 1.0
        mass += weight
        inertia += weight * np.float64(distances[i]) ** 2
    # One draw falls in each unit of the rows' running importance, which ends at len(draws).
    by_weight = len(draws) / (2 * mass)
    by_distance = len(draws) / (2 * inertia) if 0 < inertia < np.inf else 0.0
    rows, row_weights = np.empty(len(draws), np.intp), np.empty(len(draws))
    running, drawn, kept = 0.0, 0, 0
    for i in range(len(distances)):
        importance = by_weight + (
            by_distance * np.float64(distances[i]) ** 2 if by_distance else by_weight
        )
        running += importance * (weights[i] if len(weights) else 1.0)
        hits = 0
        while drawn < len(draws) and drawn + draws[drawn] < running:
            drawn, hits = drawn + 1, hits + 1
        if hits:
            rows[kept], row_weights[kept] = i, hits / importance
            kept += 1
    return rows[:kept], row_weights[:kept]
