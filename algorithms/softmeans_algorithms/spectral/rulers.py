"""The squared distance D from a row to each cluster, as each variant measures it."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel

_COST_OF_AN_EXPONENTIAL = 30  # In multiply-adds.


class Ruler(Protocol):
    @property
    def cost_of_a_row(self) -> int: ...

    def lift(self, rows: Floats) -> Floats:
        """The rows, as `squared` and the variant's sums read them."""

    def squared(self, lifted: Floats) -> Floats: ...

    def renumbered(self, order: Indices) -> Self: ...


@dataclass(frozen=True)
class CenterRuler:
    """‖x − v‖², or ‖Pᵀ(x − v)‖² given a projection."""

    centers: Floats
    projection: Floats | None = None

    @property
    def cost_of_a_row(self) -> int:
        return self.centers.size + (0 if self.projection is None else self.projection.size)

    def lift(self, rows: Floats) -> Floats:
        return rows

    def squared(self, lifted: Floats) -> Floats:
        centers = self.centers
        if self.projection is not None:
            lifted, centers = lifted @ self.projection, centers @ self.projection
        return squared_distances(lifted, centers)

    def renumbered(self, order: Indices) -> Self:
        return replace(self, centers=self.centers[order])


@dataclass(frozen=True)
class KernelRuler:
    """‖φ(x) − v‖² in a Gaussian kernel's feature space, each v being a mix of the anchors' φ."""

    anchors: Floats
    width: float
    mixes: Floats  # clusters × anchors
    squared_norms: Floats  # ‖v‖²

    @property
    def cost_of_a_row(self) -> int:
        return self.anchors.size + self.mixes.size + _COST_OF_AN_EXPONENTIAL * len(self.anchors)

    def lift(self, rows: Floats) -> Floats:
        return gaussian(rows, self.anchors, self.width)

    def squared(self, lifted: Floats) -> Floats:
        squared: Floats = np.maximum(1 + self.squared_norms - 2 * lifted @ self.mixes.T, 0)
        return squared

    def renumbered(self, order: Indices) -> Self:
        return replace(
            self,
            mixes=np.ascontiguousarray(self.mixes[order]),
            squared_norms=self.squared_norms[order],
        )


@kernel
def squared_distances(rows: Floats, others: Floats) -> Floats:
    squared = np.empty((len(rows), len(others)))
    for row in range(len(rows)):
        for other in range(len(others)):
            total = 0.0
            for column in range(rows.shape[1]):
                total += (rows[row, column] - others[other, column]) ** 2
            squared[row, other] = total
    return squared


def gaussian(rows: Floats, anchors: Floats, width: float) -> Floats:
    """exp(−‖x − z‖² / 2·width²) for each row x and anchor z."""
    exponents: Floats = rows @ anchors.T
    exponents -= np.einsum("ij,ij->i", rows, rows)[:, None] / 2
    exponents -= np.einsum("ij,ij->i", anchors, anchors) / 2
    # Beyond the floor, results are denormal numbers, which are slow and no different from 0.
    exponents.clip(-600 * width**2, 0, out=exponents)
    exponents /= width**2
    return np.exp(exponents, out=exponents)
