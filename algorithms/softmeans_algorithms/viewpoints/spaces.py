"""Spaces in which the first centers are pinned."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.seeding import Givens
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.sweep import SweepKernel
from softmeans_algorithms.viewpoints.intervals import Boxes, interval_sweep

# A viewpoint's free coordinates start at the mean of this share of the rows: the nearest ones.
_NEAREST_SHARE = 0.02


class Pins(NamedTuple):
    """Both are viewpoints × dimensions. Viewpoint i is cluster i."""

    middles: Floats  # NaN where a coordinate is free.
    radii: Floats  # 0 but for an interval.

    @property
    def has_intervals(self) -> bool:
        return bool(self.radii.any())

    def without(self, viewpoint: int) -> "Pins":
        middles, radii = self.middles.copy(), self.radii.copy()
        middles[viewpoint], radii[viewpoint] = np.nan, 0
        return Pins(middles, radii)


@dataclass(frozen=True)
class PinnedSpace(Space):
    pins: Pins

    @cached_property
    def _pinned(self) -> Flags:
        return ~np.isnan(self.pins.middles)

    def constrain(self, centers: Floats) -> Floats:
        pinned = centers.copy()
        np.copyto(pinned[: len(self._pinned)], self.pins.middles, where=self._pinned)
        return pinned

    def givens(self) -> Givens:
        mean = super().givens().mean
        rows = self.points.numbers()
        rows = np.where(np.isnan(rows), mean, rows)
        if len(self.points.weights):
            rows = rows[self.points.weights > 0]
        count = max(1, round(_NEAREST_SHARE * len(rows)))
        centers = np.empty_like(self.pins.middles)
        for center, middle, pinned in zip(centers, self.pins.middles, self._pinned, strict=True):
            gaps = np.square(rows[:, pinned] - middle[pinned]).sum(axis=1)
            center[:] = rows[gaps <= np.partition(gaps, count - 1)[count - 1]].mean(axis=0)
        return Givens(self.constrain(centers), self.pins.middles, mean)


@dataclass(frozen=True)
class IntervalSpace(PinnedSpace):
    upper: bool  # Measure to an interval's far end, or else to its nearest point.

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(interval_sweep)

    def model(self, centers: Floats) -> Boxes:
        return Boxes(centers, self.pins.radii if self.upper else -self.pins.radii)


def pinned_space(points: Points, pins: Pins, *, upper: bool) -> PinnedSpace:
    return IntervalSpace(points, pins, upper) if pins.has_intervals else PinnedSpace(points, pins)
