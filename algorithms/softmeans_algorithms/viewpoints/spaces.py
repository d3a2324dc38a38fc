"""Spaces in which some coordinates of the first centers are pinned to numbers or intervals."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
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
from softmeans_algorithms.core.space import Space, mean_center
from softmeans_algorithms.core.sweep import PassOutput, SweepKernel, sweep
from softmeans_algorithms.core.tiles import Tile
from softmeans_algorithms.core.updates import gather_sums
from softmeans_algorithms.fcm.noise import NoisySpace, measure_noise
from softmeans_algorithms.viewpoints.pins import Pins

# A viewpoint's free coordinates start at the mean of this share of the rows: the nearest ones.
_NEAREST_SHARE = 0.02


class Boxes(NamedTuple):
    """Centers at the intervals' midpoints, with what to add to each gap |x − midpoint|.

    Adding the radius gives the distance to the far end. Taking it away, down to 0, gives the
    distance to the interval.
    """

    centers: Floats
    margins: Floats  # viewpoints × dimensions
    noise: float


@kernel
def interval_sweep(
    points: Points, boxes: Boxes, fuzzifier: float, output: PassOutput, first: int, last: int
) -> None:
    model = targets_at(points, boxes.centers), boxes.margins, boxes.noise
    sweep(_measure, gather_sums, points, model, fuzzifier, output, first, last)


@inlined
def _measure(
    points: Points, model: tuple[Targets, Floats, float], tile: Tile, distances: Floats
) -> None:
    targets, margins, noise = model
    measure_euclidean(points, targets, tile, distances)
    if noise:
        measure_noise(points, noise, tile, distances[-1])
    for k in range(len(margins)):
        center, margin = targets.centers[k], margins[k]
        for i in range(0, tile.padded, LANES):
            if len(margin) <= FEW_DIMENSIONS and not len(points.codes):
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


@dataclass(frozen=True)
class PinnedSpace(Space):
    pins: Pins

    def constrain(self, centers: Floats) -> Floats:
        return self.pins.constrain(centers)

    def constraints(self) -> StartConstraints:
        centers = self.constrain(np.vstack([*map(self._nearest_mean, range(len(self.pins)))]))
        pinned = np.where(self.pins.pinned, centers, np.nan)
        return super().constraints()._replace(centers=centers, pins=pinned)

    def _nearest_mean(self, viewpoint: int) -> Floats:
        counted = np.flatnonzero(self.points.row_weights())
        gaps = np.square(self.pins.gaps(self.points, viewpoint)).sum(axis=0)[counted]
        rank = int(_NEAREST_SHARE * len(gaps))
        gaps[np.isnan(gaps)] = np.inf
        return mean_center(self.points.take(counted[gaps <= np.partition(gaps, rank)[rank]]))


@dataclass(frozen=True)
class IntervalSpace(PinnedSpace, NoisySpace):
    """With intervals, a noise cluster or both."""

    upper: bool  # Measure to an interval's far end, or else to its nearest point.

    sweep_kernel: ClassVar[SweepKernel] = staticmethod(interval_sweep)

    def model(self, centers: Floats) -> Boxes:
        margins = self.pins.radii[:, : self.points.dimensions] * (1 if self.upper else -1)
        return Boxes(centers[:-1] if self.noise else centers, margins, self.noise)


def pinned_space(points: Points, pins: Pins, noise: float, *, upper: bool) -> PinnedSpace:
    """A `noise` distance of 0 is no noise cluster."""
    if pins.has_intervals or noise:
        return IntervalSpace(points, noise=noise, pins=pins, upper=upper)
    return PinnedSpace(points, pins)
