"""The pass for centers with an interval, rather than a number, on some coordinates."""

from typing import NamedTuple

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.distances import (
    CANCELLED,
    FEW_DIMENSIONS,
    Targets,
    measure_euclidean,
    targets_at,
)
from softmeans_algorithms.core.lanes import LANES, Lanes, any_less, fill, if_less, load, store
from softmeans_algorithms.core.means import gather_sums
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.sweep import PassOutput, sweep
from softmeans_algorithms.core.tiles import Tile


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
