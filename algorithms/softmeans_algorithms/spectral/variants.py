"""The options, and each variant's metric and V step (Zhou et al., 2024)."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from scipy import linalg

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.blocks import map_blocks
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import sample_rows
from softmeans_algorithms.core.results import FitError
from softmeans_algorithms.spectral.neighbors import squared_distances
from softmeans_algorithms.spectral.nodes import Nodes

VariantName: TypeAlias = Literal["standard", "projected", "kernel"]

MOST_CLUSTERS = 500  # Beyond this, single steps of the eigensolver take seconds.

_COST_OF_AN_EXPONENTIAL = 30  # In multiply-adds.

MOST_DIMENSIONS = 256
_SKETCH_PASSES = 3
# Directions with less than this share of the greatest variance hold only rounding error.
_FLAT = 1e-9
_KERNEL_VALUES_A_PASS = 2_000**2
_FEWEST_ANCHORS = 300
_KERNEL_PRECISION = 1e-9
_WIDTH_RANGE = 1000  # Beyond this, kernel values are all 0, all 1, or rounding error.


@dataclass(frozen=True)
class SpectralOptions:
    """None leaves a choice to the method."""

    variant: VariantName = "standard"
    guidance: float | None = None  # λ over the rows' total variance, as the variant sees it.
    neighbors: int | None = None
    sharpness: float | None = None
    sharing: float | None = None
    landmarks: int | None = None
    dimensions: int | None = None
    kernel_width: float | None = None
    embedding: Floats | None = None  # rows × clusters, in place of the graph's.


class Metric(Protocol):
    """The squared distance D from a row to each cluster."""

    @property
    def cost_of_a_row(self) -> int: ...

    def transform(self, rows: Floats) -> Floats:
        """The rows, as `squared` and the variant's sums read them."""

    def squared(self, features: Floats) -> Floats: ...

    def renumbered(self, order: Indices) -> Self: ...


@dataclass(frozen=True)
class EuclideanMetric:
    """‖x − v‖², or ‖Pᵀ(x − v)‖² given a projection."""

    centers: Floats
    projection: Floats | None = None

    @property
    def cost_of_a_row(self) -> int:
        return self.centers.size + (0 if self.projection is None else self.projection.size)

    def transform(self, rows: Floats) -> Floats:
        return rows

    def squared(self, features: Floats) -> Floats:
        centers = self.centers
        if self.projection is not None:
            features, centers = features @ self.projection, centers @ self.projection
        return squared_distances(features, centers)

    def renumbered(self, order: Indices) -> Self:
        return replace(self, centers=self.centers[order])


@dataclass(frozen=True)
class KernelMetric:
    """‖φ(x) − v‖² in a Gaussian kernel's feature space, each v being a mix of the anchors' φ."""

    anchors: Floats
    width: float
    mixes: Floats  # clusters × anchors
    squared_norms: Floats  # ‖v‖²

    @property
    def cost_of_a_row(self) -> int:
        return self.anchors.size + self.mixes.size + _COST_OF_AN_EXPONENTIAL * len(self.anchors)

    def transform(self, rows: Floats) -> Floats:
        return gaussian(rows, self.anchors, self.width)

    def squared(self, features: Floats) -> Floats:
        squared: Floats = np.maximum(1 + self.squared_norms - 2 * features @ self.mixes.T, 0)
        return squared

    def renumbered(self, order: Indices) -> Self:
        return replace(
            self,
            mixes=np.ascontiguousarray(self.mixes[order]),
            squared_norms=self.squared_norms[order],
        )


def gaussian(rows: Floats, anchors: Floats, width: float) -> Floats:
    """exp(−‖x − z‖² / 2·width²) for each row x and anchor z."""
    exponents: Floats = rows @ anchors.T
    exponents -= np.einsum("ij,ij->i", rows, rows)[:, None] / 2
    exponents -= np.einsum("ij,ij->i", anchors, anchors) / 2
    # Beyond the floor, results are denormal numbers, which are slow and no different from 0.
    exponents.clip(-600 * width**2, 0, out=exponents)
    exponents /= width**2
    return np.exp(exponents, out=exponents)


class Setting(NamedTuple):
    """What a variant is made from."""

    rows: Floats
    weights: Floats
    nodes: Nodes
    clusters: int
    options: SpectralOptions
    rng: np.random.Generator
    monitor: Monitor


class Variant:
    """The standard variant's V step, which the others override.

    `variance` is the rows' total variance under the variant's distance.
    """

    cost_of_a_row = 0

    def __init__(self, setting: Setting) -> None:
        rows, weights = setting.rows, setting.weights
        self.shares = weights / weights.sum()
        self.mean = self.shares @ rows

        def scatter(block: slice) -> float:
            return float(((rows[block] - self.mean) ** 2).sum(axis=1) @ self.shares[block])

        self.variance = sum(map_blocks(scatter, len(rows), rows.shape[1], setting.monitor))
        self.spread = math.sqrt(self.variance)

    def transform(self, rows: Floats) -> Floats:
        return rows

    def gather(self, features: Floats, fuzzy_weights: Floats) -> Floats:
        """The variant's own sums over some rows, each weighted by w·u² in each cluster."""
        return np.empty(0)

    def metric(self, centers: Floats, masses: Floats, sums: Floats) -> Metric:
        return EuclideanMetric(centers)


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

    def gather(self, features: Floats, fuzzy_weights: Floats) -> Floats:
        white = (features - self.mean) @ self._basis * np.sqrt(fuzzy_weights.sum(axis=1))[:, None]
        scatter: Floats = white.T @ white
        return scatter

    def metric(self, centers: Floats, masses: Floats, sums: Floats) -> Metric:
        white = (centers - self.mean) @ self._basis
        _, axes = np.linalg.eigh(sums - white.T * masses @ white)
        projection = self._basis @ axes[:, : self._dimensions]
        largest = np.take_along_axis(projection, np.abs(projection).argmax(axis=0)[None], axis=0)
        return EuclideanMetric(centers, projection * np.sign(largest))


def _leading_directions(setting: Setting, mean: Floats) -> Floats:
    """Every direction; for wide rows, the leading ones, by randomised subspace iteration."""
    positions, columns = setting.nodes.positions, len(mean)
    if columns <= MOST_DIMENSIONS:
        return np.eye(columns)
    basis = setting.rng.standard_normal((columns, MOST_DIMENSIONS))

    def multiply(block: slice) -> Floats:
        centered = positions[block] - mean
        product: Floats = centered.T @ (centered @ basis)
        return product

    for _ in range(_SKETCH_PASSES):
        parts = map_blocks(multiply, len(positions), 2 * basis.size, setting.monitor)
        basis = np.linalg.qr(sum(parts)).Q
        if setting.monitor.out_of_time:
            break
    return basis


class Kernel(Variant):
    """Distances in a Gaussian kernel's feature space; exact while every row can be an anchor.

    Beyond that it is the Nyström approximation (Williams and Seeger, 2001).
    """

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
        count = _FEWEST_ANCHORS if setting.monitor.out_of_time else count
        picked = sample_rows(len(nodes.masses), count, setting.rng)
        candidates, shares = nodes.positions[picked], nodes.masses[picked]

        def kernel_rows(block: slice) -> Floats:
            return gaussian(candidates[block], candidates, self._width)

        gram = np.vstack(
            list(map_blocks(kernel_rows, len(picked), candidates.size, setting.monitor))
        )
        np.fill_diagonal(gram, 1)
        alike = float(shares @ gram @ shares / shares.sum() ** 2)
        self.variance = max(1 - alike, _KERNEL_PRECISION)
        # Pivoted Cholesky stops once the anchors span the rest, which in few dimensions is early.
        factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, _KERNEL_PRECISION, lower=True)
        self._factor = np.asfortranarray(factor[:rank, :rank])
        self._anchors = candidates[pivots[:rank] - 1]

    def transform(self, rows: Floats) -> Floats:
        return gaussian(rows, self._anchors, self._width)

    def gather(self, features: Floats, fuzzy_weights: Floats) -> Floats:
        return fuzzy_weights.T @ features

    def metric(self, centers: Floats, masses: Floats, sums: Floats) -> Metric:
        means = sums / np.where(masses > 0, masses, 1)[:, None]
        mixes = linalg.cho_solve((self._factor, True), means.T, check_finite=False).T
        return KernelMetric(self._anchors, self._width, mixes, (mixes * means).sum(axis=1))


VARIANTS: dict[VariantName, type[Variant]] = {
    "standard": Variant,
    "projected": Projected,
    "kernel": Kernel,
}
