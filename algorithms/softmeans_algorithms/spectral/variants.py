"""The V step of each variant: which sums it needs, and the ruler that they make best."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import linalg

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.errors import FitError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import sample_rows
from softmeans_algorithms.spectral.blocks import map_blocks
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.options import SpectralOptions, VariantName
from softmeans_algorithms.spectral.rulers import CenterRuler, KernelRuler, Ruler, gaussian

MOST_DIMENSIONS = 256
_SKETCH_PASSES = 3
# Directions with less than this share of the greatest variance hold only rounding error.
_FLAT = 1e-9
_KERNEL_VALUES_A_PASS = 2_000**2
_FEWEST_ANCHORS = 300
_KERNEL_PRECISION = 1e-9
_WIDTH_RANGE = 1000  # Beyond this, kernel values are all 0, all 1, or rounding error.


class Setting(NamedTuple):
    """What a variant is made from."""

    rows: Floats
    weights: Floats
    nodes: Nodes
    clusters: int
    options: SpectralOptions
    rng: np.random.Generator
    monitor: Monitor


class Variant(ABC):
    """`variance` is the rows' total variance under the variant's distance."""

    cost_of_a_row = 0

    def __init__(self, setting: Setting) -> None:
        rows, weights = setting.rows, setting.weights
        self.shares = weights / weights.sum()
        self.mean = self.shares @ rows

        def scatter(block: slice) -> float:
            return float(((rows[block] - self.mean) ** 2).sum(axis=1) @ self.shares[block])

        self.variance = sum(map_blocks(scatter, len(rows), rows.shape[1], setting.monitor))
        self.spread = math.sqrt(self.variance)

    def lift(self, rows: Floats) -> Floats:
        return rows

    def gather(self, lifted: Floats, pulls: Floats) -> Floats:
        """The variant's own sums over some rows, each pulling on each cluster by w·u²."""
        return np.empty(0)

    @abstractmethod
    def ruler(self, centers: Floats, masses: Floats, sums: Floats) -> Ruler: ...


class Standard(Variant):
    def ruler(self, centers: Floats, masses: Floats, sums: Floats) -> Ruler:
        return CenterRuler(centers)


class Projected(Variant):
    """Distances in the directions where clusters are tightest against the rows' whole spread."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        rows, self._basis = setting.rows, _leading_directions(setting, self.mean)
        self.cost_of_a_row = 2 * self._basis.size

        def scatter(block: slice) -> Floats:
            return self.gather(rows[block], self.shares[block, None])

        covariance = sum(map_blocks(scatter, len(rows), self.cost_of_a_row, setting.monitor))
        variances, axes = np.linalg.eigh(covariance)
        # A ridge would keep a flat direction, where every cluster looks perfectly tight.
        kept = variances > _FLAT * variances[-1]
        self._basis = self._basis @ (axes[:, kept] / np.sqrt(variances[kept]))

        available = int(kept.sum())
        self._dimensions = setting.options.dimensions or min(setting.clusters - 1, available)
        if self._dimensions > available:
            raise FitError(
                "too_many_dimensions",
                f"dimensions is {self._dimensions}, but the rows vary in only {available}. "
                "Lower it, or leave it out.",
            )
        self.variance = float(self._dimensions)

    def gather(self, lifted: Floats, pulls: Floats) -> Floats:
        white = (lifted - self.mean) @ self._basis * np.sqrt(pulls.sum(axis=1))[:, None]
        scatter: Floats = white.T @ white
        return scatter

    def ruler(self, centers: Floats, masses: Floats, sums: Floats) -> Ruler:
        white = (centers - self.mean) @ self._basis
        _, axes = np.linalg.eigh(sums - white.T * masses @ white)
        projection = self._basis @ axes[:, : self._dimensions]
        largest = np.take_along_axis(projection, np.abs(projection).argmax(axis=0)[None], axis=0)
        return CenterRuler(centers, projection * np.sign(largest))


def _leading_directions(setting: Setting, mean: Floats) -> Floats:
    """Every direction; for wide rows, a randomised sketch of those where the nodes vary most."""
    positions, columns = setting.nodes.positions, len(mean)
    if columns <= MOST_DIMENSIONS:
        return np.eye(columns)
    basis = setting.rng.standard_normal((columns, MOST_DIMENSIONS))

    def stretch(block: slice) -> Floats:
        centered = positions[block] - mean
        stretched: Floats = centered.T @ (centered @ basis)
        return stretched

    for _ in range(_SKETCH_PASSES):
        parts = map_blocks(stretch, len(positions), 2 * basis.size, setting.monitor)
        basis = np.linalg.qr(sum(parts)).Q
    return basis


class Kernel(Variant):
    """Distances in a Gaussian kernel's feature space; exact while every row can be an anchor."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        nodes = setting.nodes
        self._width = setting.options.kernel_width or self.spread
        if not 1 / _WIDTH_RANGE <= self._width / self.spread <= _WIDTH_RANGE:
            raise FitError(
                "bad_kernel_width",
                f"kernel_width is {self._width:g}, but the rows' spread is {self.spread:.3g} in "
                f"scaled units. Stay within a factor of {_WIDTH_RANGE} of that, or leave it out.",
            )
        count = max(_FEWEST_ANCHORS, _KERNEL_VALUES_A_PASS // len(setting.rows))
        picked = sample_rows(len(nodes.masses), count, setting.rng)
        candidates, shares = nodes.positions[picked], nodes.masses[picked]

        def likeness(block: slice) -> Floats:
            return gaussian(candidates[block], candidates, self._width)

        gram = np.vstack(list(map_blocks(likeness, len(picked), candidates.size, setting.monitor)))
        np.fill_diagonal(gram, 1)
        alike = float(shares @ gram @ shares / shares.sum() ** 2)
        self.variance = max(1 - alike, _KERNEL_PRECISION)
        # Pivoting stops once the anchors so far explain the rest, which in few dimensions is early.
        factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, _KERNEL_PRECISION, lower=True)
        self._factor = np.asfortranarray(factor[:rank, :rank])
        self._anchors = candidates[pivots[:rank] - 1]

    def lift(self, rows: Floats) -> Floats:
        return gaussian(rows, self._anchors, self._width)

    def gather(self, lifted: Floats, pulls: Floats) -> Floats:
        return pulls.T @ lifted

    def ruler(self, centers: Floats, masses: Floats, sums: Floats) -> Ruler:
        means = sums / np.where(masses > 0, masses, 1)[:, None]
        mixes = linalg.cho_solve((self._factor, True), means.T, check_finite=False).T
        return KernelRuler(self._anchors, self._width, mixes, (mixes * means).sum(axis=1))


VARIANTS: dict[VariantName, type[Variant]] = {
    "standard": Standard,
    "projected": Projected,
    "kernel": Kernel,
}
