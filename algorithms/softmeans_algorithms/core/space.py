"""A space: the rows, and what a method means by distance and center."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.coreset import coreset, coreset_size
from softmeans_algorithms.core.geometry import survey
from softmeans_algorithms.core.means import mass_position, weighted_means
from softmeans_algorithms.core.memberships import OBJECTIVE, ROW_WEIGHT, SQUARED_MEMBERSHIPS
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.seeding import Givens
from softmeans_algorithms.core.sweep import SweepKernel, euclidean_sweep, run_sweep

_ROWS_FOR_A_ROUGH_MEAN = 512


class Pass(NamedTuple):
    """What one pass at some centers found."""

    objective: float
    partition_coefficient: float
    mass: float  # Σ w·u^m
    following: Floats
    sums: Floats  # As laid out in means.py.


@dataclass(frozen=True)
class Space:
    """Plain fuzzy c-means. A method's subclass overrides only what it does differently."""

    points: Points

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

    def survey(self, before: Floats, after: Floats) -> tuple[float, float, float]:
        """Squared: the longest move, the least gap between centers after it, their least norm."""
        return survey(self.points, before, after)

    def givens(self) -> Givens:
        none = np.empty((0, self.points.width))
        return Givens(none, none, mean_center(self.points)[0])

    def step(self, centers: Floats, fuzzifier: float) -> Pass:
        points, model = self.points, self.model(centers)
        sums, tally = run_sweep(
            type(self).sweep_kernel,
            points,
            model,
            len(centers),
            fuzzifier,
            extra_sums=self.extra_sums,
        )
        means, mass = _means_and_mass(points, sums, centers)
        figures = tally.tolist()
        coefficient = figures[SQUARED_MEMBERSHIPS] / figures[ROW_WEIGHT]
        return Pass(figures[OBJECTIVE], coefficient, mass, self.constrain(means), sums)

    def assign(self, centers: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        """Every row's memberships of these centers, and their objective."""
        rows, clusters = self.points.rows, len(centers)
        assignment = Assignment(
            np.empty((rows, clusters)), np.empty(rows, np.int32), np.empty(rows, np.float32)
        )
        model = self.model(centers)
        _, tally = run_sweep(
            type(self).sweep_kernel, self.points, model, clusters, fuzzifier, assignment=assignment
        )
        return assignment, float(tally[OBJECTIVE])

    def sampled(self, clusters: int, rng: np.random.Generator) -> Self:
        """This space on a weighted sample of its rows; itself when they are few."""
        points = self.points
        size = coreset_size(points, clusters)
        if size == points.rows:
            return self
        mean = mean_center(points.sample(_ROWS_FOR_A_ROUGH_MEAN, rng))
        reaches = Space(points).assign(mean, 2.0)[0].distances
        return replace(self, points=coreset(points, reaches, size, rng))


def mean_center(points: Points) -> Floats:
    """The one center of all the rows, as a 1 × width matrix."""
    origin = np.zeros((1, points.width))
    sums, _ = run_sweep(euclidean_sweep, points, origin, 1, 2.0)
    return _means_and_mass(points, sums, origin)[0]


@kernel
def _means_and_mass(points: Points, sums: Floats, centers: Floats) -> tuple[Floats, float]:
    return weighted_means(points, sums, centers), sums[:, mass_position(points)].sum()
