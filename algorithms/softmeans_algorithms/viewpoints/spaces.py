"""Spaces in which some coordinates of the first centers are pinned to numbers or intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.distances import (
    CANCELLED,
    FEW_DIMENSIONS,
    Targets,
    measure_euclidean,
    targets_at,
)
from softmeans_algorithms.core.kmeans import StartConstraints
from softmeans_algorithms.core.lanes import LANES, Lanes, any_less, fill, if_less, load, store
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.sweep import PassOutput, SweepKernel, sweep
from softmeans_algorithms.core.tiles import Tile
from softmeans_algorithms.core.updates import gather_sums

# A viewpoint's free coordinates start at the mean of this share of the rows: the nearest ones.
_NEAREST_SHARE = 0.02


class Boxes(NamedTuple):
    """Centers at the intervals' midpoints, with what to add to each gap |x − midpoint|.

    Adding the radius gives the distance to the far end. Taking it away, down to 0, gives the
    distance to the interval.
    """

    centers: Floats
    margins: Floats  # viewpoints × dimensions


@kernel
def interval_sweep(
    points: Points, boxes: Boxes, fuzzifier: float, output: PassOutput, first: int, last: int
) -> None:
    model = targets_at(points, boxes.centers), boxes.margins
    sweep(_measure, gather_sums, points, model, fuzzifier, output, first, last)


@inlined
def _measure(points: Points, model: tuple[Targets, Floats], tile: Tile, distances: Floats) -> None:
    targets, margins = model
    measure_euclidean(points, targets, tile, distances)
    for k in range(len(margins)):
        center, margin = targets.centers[k], margins[k]
        for i in range(0, tile.padded, LANES):
            if len(margin) <= FEW_DIMENSIONS:
                store(distances, k, i, _distance(points, tile, i, center, margin))
                continue
            plain = total = load(distances, k, i)
            for j in range(len(margin)):
                if margin[j]:
                    total += _squared_gap(points, tile, j, i, center[j], margin[j])
                    total -= _squared_gap(points, tile, j, i, center[j], 0.0)
            # A row inside every interval must come out at exactly 0.
            if any_less(total, plain * CANCELLED):
                exact = _distance(points, tile, i, center, margin)
                total = if_less(total, plain * CANCELLED, exact, total)
            store(distances, k, i, total)


@inlined
def _distance(points: Points, tile: Tile, i: int, center: Floats, margin: Floats) -> Lanes:
    total = fill(0.0)
    for j in range(len(margin)):
        total += _squared_gap(points, tile, j, i, center[j], margin[j])
    return total


@inlined
def _squared_gap(points: Points, tile: Tile, j: int, i: int, middle: float, margin: float) -> Lanes:
    gap = load(tile.numbers, j, i) - middle
    gap = if_less(gap, 0.0, margin - gap, margin + gap)
    gap = if_less(0.0, gap, gap, 0.0)
    if points.has_blanks:
        gap *= load(tile.numbers, len(points.columns) + j, i)
    return gap * gap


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

    def constraints(self) -> StartConstraints:
        mean = super().constraints().mean
        rows = self.points.numbers()
        rows = np.where(np.isnan(rows), mean, rows)
        if len(self.points.weights):
            rows = rows[self.points.weights > 0]
        count = max(1, round(_NEAREST_SHARE * len(rows)))
        centers = np.empty_like(self.pins.middles)
        for center, middle, pinned in zip(centers, self.pins.middles, self._pinned, strict=True):
            gaps = np.square(rows[:, pinned] - middle[pinned]).sum(axis=1)
            center[:] = rows[gaps <= np.partition(gaps, count - 1)[count - 1]].mean(axis=0)
        return StartConstraints(self.constrain(centers), self.pins.middles, mean)


@dataclass(frozen=True)
class IntervalSpace(PinnedSpace):
    upper: bool  # Measure to an interval's far end, or else to its nearest point.

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(interval_sweep)

    def model(self, centers: Floats) -> Boxes:
        return Boxes(centers, self.pins.radii if self.upper else -self.pins.radii)


def pinned_space(points: Points, pins: Pins, *, upper: bool) -> PinnedSpace:
    return IntervalSpace(points, pins, upper) if pins.has_intervals else PinnedSpace(points, pins)
