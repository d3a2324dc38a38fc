"""Gustafson–Kessel: each cluster measures distance by its own covariance, scaled to unit volume.

An ellipsoid is one line of numbers, its center and then its covariance, so that the core's loop
and acceleration move both.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.space import Pass
from softmeans_algorithms.core.sweep import SweepKernel
from softmeans_algorithms.fcm.ellipsoid_pass import ellipsoid_sweep
from softmeans_algorithms.fcm.noise import NoisySpace

_LEAST_EIGENVALUE = 1e-10
_LEAST_VARIANCE = 1e-200


def joined(centers: Floats, covariances: Floats) -> Floats:
    return np.concatenate((centers, covariances.reshape(len(centers), -1)), axis=1)


def parted(ellipsoids: Floats, dimensions: int) -> tuple[Floats, Floats]:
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

    # Each cluster also holds some imaginary rows of this covariance, so none can flatten.
    prior: Floats
    prior_rows: float = 1.0

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(ellipsoid_sweep)

    @property
    def extra_sums(self) -> int:
        return (self.points.dimensions + 1) ** 2

    def model(self, ellipsoids: Floats) -> Any:
        real = ellipsoids[:-1] if self.noise else ellipsoids
        centers, covariances = parted(real, self.points.dimensions)
        return centers, _norms(covariances), self.noise

    @property
    def largest_fuzzifier(self) -> float:
        # Any fuzzier, and clusters stretch into their neighbours while memberships look crisp.
        return 1 + 3 / self.points.dimensions

    def step(self, ellipsoids: Floats, fuzzifier: float) -> Pass:
        found = super().step(ellipsoids, fuzzifier)
        centers, covariances = parted(ellipsoids, self.points.dimensions)
        masses, moves, scatters = self.moments(found.sums)
        scatters += self.prior_rows * self.prior
        following = joined(centers + moves, scatters / (masses + self.prior_rows)[:, None, None])
        return found._replace(
            objective=found.objective + self._penalty(covariances),
            mass=float(masses.sum()),
            following=following,
        )

    def moments(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cluster's mass, the way from its center to its mean, and its scatter about that."""
        side = self.points.dimensions + 1
        products = sums[:, -side * side :].reshape(-1, side, side)
        masses = np.maximum(products[:, -1, -1], 1e-300)
        moves = products[:, -1, :-1] / masses[:, None]
        scatters = products[:, :-1, :-1] - products[:, :-1, -1:] * moves[:, None]
        return masses, moves, (scatters + scatters.mT) / 2

    def assign(self, ellipsoids: Floats, fuzzifier: float) -> tuple[Assignment, float]:
        assignment, objective = super().assign(ellipsoids, fuzzifier)
        return assignment, objective + self._penalty(parted(ellipsoids, self.points.dimensions)[1])

    def survey(self, before: Floats, after: Floats) -> tuple[float, float, float]:
        """Shapes count too: they may move while centers rest, and a cross has one center."""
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
