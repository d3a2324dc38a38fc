"""Encloses the memberships of every point in a box, for one lane of rows at a time.

With p = 1/(m − 1), a membership is 1 / Σ_l (D_k / D_l)^p. The paper lets every distance range on
its own. But one point sets them all, and the greatest ratio of two over a box can be found by
Dinkelbach's (1967) iteration, which narrows the bounds to little more than what a point can reach.

Bounds take a line for each cluster's least value, then a line for each one's greatest.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, subroutine
from softmeans_algorithms.core.lanes import LANES, Lanes, fill, if_less, load, power, store

_DINKELBACH_STEPS = 3
# Beyond this, three ratios for each cluster cost less than two for each pair.
_MOST_CLUSTERS_IN_PAIRS = 8
_MOST_TANGENTS = 16
# A slope so steep that clipping lands on an end of the box, even if that is centered on a center.
_STEEP, _TIE_BREAKER = 1e150, 1e-75

_Tangent: TypeAlias = tuple[Lanes, Lanes, Lanes]


class Boxes(NamedTuple):
    """A tile's cuts at one level, and the crisp centers that they are measured to."""

    ends: Floats  # 2·columns × rows: minus each lower end, then each upper end. NaN if blank.
    fixed: Floats  # clusters × rows: the part of a distance that categories add.
    centers: Floats
    exponent: float  # p
    has_blanks: bool


class Scratch(NamedTuple):
    """Each line is one lane long."""

    affinities: Floats
    relative: Floats
    found: Floats
    box: Floats
    point: Floats
    center: Floats
    mean: Floats
    ranks: Floats


@subroutine
def new_scratch(clusters: int, columns: int) -> Scratch:
    return Scratch(
        np.empty((4 * clusters, LANES)),
        np.empty((2 * clusters, LANES)),
        np.empty((2 * clusters, LANES)),
        np.empty((3 * columns, LANES)),
        np.empty((columns, LANES)),
        np.empty((columns, LANES)),
        np.empty((columns, LANES)),
        np.empty((clusters, LANES)),
    )


@inlined
def _affinity(distance: Lanes, reference: Lanes, exponent: float) -> Lanes:
    """(reference / distance)^exponent, which may be infinite. Two zeros count as equal."""
    ratio = if_less(distance, reference, distance, reference)
    ratio /= if_less(distance, reference, reference, distance)
    affinity = power(if_less(ratio, 1.0, ratio, 1.0), exponent)
    return if_less(distance, reference, 1.0 / affinity, affinity)


@inlined
def enclose(distances: Floats, i: int, exponent: float, scratch: Floats, u: Floats) -> None:
    """The paper's bounds: a membership is least when its center is far and all others near.

    Affinities are relative to the smallest of the greatest distances. Some term of every
    denominator is then at least 1, so neither overflow nor underflow can cost accuracy.
    """
    lines = len(distances)
    clusters = lines // 2
    reference = fill(np.inf)
    for line in range(clusters, lines):
        reference = _least(load(distances, line, i), reference)
    for line in range(lines):
        store(scratch, line, 0, _affinity(load(distances, line, i), reference, exponent))
    # The others' sum is made of those before and those after: total minus own would cancel.
    for rivals in (0, clusters):
        running = fill(0.0)
        for line in range(rivals, rivals + clusters):
            store(scratch, lines + line, 0, running)
            running += load(scratch, line, 0)
        running = fill(0.0)
        for line in range(rivals + clusters - 1, rivals - 1, -1):
            own = load(scratch, (line + clusters) % lines, 0)
            membership = own / (own + (load(scratch, lines + line, 0) + running))
            store(u, line, i, _least(membership, fill(1.0)))  # Also turns ∞/∞ into 1.
            running += load(scratch, line, 0)


@inlined
def narrow(boxes: Boxes, distances: Floats, i: int, scratch: Scratch, u: Floats) -> None:
    """Narrow the paper's bounds in `u`. They stand wherever a zero distance leaves no ratio."""
    clusters, found = len(boxes.centers), scratch.found
    if clusters <= _MOST_CLUSTERS_IN_PAIRS:
        _enclose_by_pairs(boxes, i, scratch)
    else:
        _enclose_by_nearest(boxes, distances, i, scratch)
        _lower_by_tangents(boxes, i, scratch, u)
    for k in range(clusters):
        most = _least(load(found, clusters + k, 0), load(u, clusters + k, i))
        store(u, k, i, _least(_greatest(load(found, k, 0), load(u, k, i)), most))
        store(u, clusters + k, i, most)


@inlined
def _enclose_by_pairs(boxes: Boxes, i: int, scratch: Scratch) -> None:
    """Every term of the sum takes its own extreme."""
    centers, fixed, sums = boxes.centers, boxes.fixed, scratch.found
    clusters = len(centers)
    for line in range(2 * clusters):
        store(sums, line, 0, fill(1.0))
    for a in range(clusters):
        for b in range(a):
            a_fixed, b_fixed = load(fixed, a, i), load(fixed, b, i)
            ratios = _greatest_ratios(boxes, i, centers[a], a_fixed, centers[b], b_fixed, scratch)
            for own, rival, ratio in ((a, b, ratios[0]), (b, a, ratios[1])):
                term = _raised(ratio, boxes.exponent)
                store(sums, own, 0, load(sums, own, 0) + term)
                store(sums, clusters + rival, 0, load(sums, clusters + rival, 0) + 1.0 / term)
    for line in range(2 * clusters):
        store(sums, line, 0, 1.0 / load(sums, line, 0))


@inlined
def _enclose_by_nearest(boxes: Boxes, distances: Floats, i: int, scratch: Scratch) -> None:
    """The paper's bounds, on each distance as a multiple of that to the row's nearest center."""
    centers, center, clusters = boxes.centers, scratch.center, len(boxes.centers)
    for k in range(clusters):
        store(scratch.ranks, k, 0, load(distances, k, i) + load(distances, clusters + k, i))
    nearest, fixed = _pick(boxes, i, scratch)
    for k in range(clusters):
        own, is_other = load(boxes.fixed, k, i), (nearest - k) * (nearest - k)
        highest, inverse = _greatest_ratios(boxes, i, centers[k], own, center, fixed, scratch)
        store(scratch.relative, k, 0, if_less(0.0, is_other, 1.0 / inverse, 1.0))
        store(scratch.relative, clusters + k, 0, if_less(0.0, is_other, highest, 1.0))
    enclose(scratch.relative, 0, boxes.exponent, scratch.affinities, scratch.found)


@inlined
def _pick(boxes: Boxes, i: int, scratch: Scratch) -> tuple[Lanes, Lanes]:
    """Each row's cluster of least rank, and its categories' distance. Also sets the center."""
    least, picked, fixed = fill(np.inf), fill(0.0), load(boxes.fixed, 0, i)
    for k in range(len(boxes.centers)):
        rank = load(scratch.ranks, k, 0)
        picked = if_less(rank, least, k, picked)
        fixed = if_less(rank, least, load(boxes.fixed, k, i), fixed)
        least = _least(rank, least)
    store(scratch.point, 0, 0, picked)
    for lane in range(LANES):
        k = int(scratch.point[0, lane])
        for j in range(len(scratch.center)):
            scratch.center[j, lane] = boxes.centers[k, j]
    return picked, fixed


@inlined
def _lower_by_tangents(boxes: Boxes, i: int, scratch: Scratch, u: Floats) -> None:
    """A tangent reads every center, so only a row's highest upper bounds get one of their own.

    The rest share that of all the clusters at the box's middle.
    """
    centers, found, ranks, point = boxes.centers, scratch.found, scratch.ranks, scratch.point
    clusters, columns = len(centers), len(point)
    if clusters > _MOST_TANGENTS:
        for j in range(columns):
            store(point, j, 0, (load(boxes.ends, columns + j, i) - load(boxes.ends, j, i)) / 2)
        tangent = _tangent(boxes, fill(-1.0), i, scratch)
        for k in range(clusters):
            odds = _least_odds(boxes, i, tangent, centers[k], load(boxes.fixed, k, i), scratch)
            store(found, clusters + k, 0, _least(1.0 / odds, load(found, clusters + k, 0)))
    for k in range(clusters):
        store(ranks, k, 0, 0.0 - _least(load(found, clusters + k, 0), load(u, clusters + k, i)))
    for _ in range(min(clusters, _MOST_TANGENTS)):
        picked, fixed = _pick(boxes, i, scratch)
        for j in range(columns):
            lower, upper = 0.0 - load(boxes.ends, j, i), load(boxes.ends, columns + j, i)
            store(point, j, 0, _clipped(load(scratch.center, j, 0), lower, upper))
        tangent = _tangent(boxes, picked, i, scratch)
        most = 1.0 / (1.0 + _least_odds(boxes, i, tangent, scratch.center, fixed, scratch))
        for k in range(clusters):
            is_other, bound = (picked - k) * (picked - k), load(found, clusters + k, 0)
            store(found, clusters + k, 0, if_less(0.0, is_other, bound, _least(most, bound)))
            store(ranks, k, 0, if_less(0.0, is_other, load(ranks, k, 0), np.inf))


@inlined
def _least_odds(
    boxes: Boxes, i: int, tangent: _Tangent, center: Floats, fixed: Lanes, scratch: Scratch
) -> Lanes:
    """A lower bound on Σ (D / D_l)^p over the tangent's clusters, D being to this center."""
    affinities, scale, constant = tangent
    ratio, _ = _greatest_ratios(boxes, i, scratch.mean, constant, center, fixed, scratch)
    return _greatest(affinities * _raised(scale / ratio, boxes.exponent), fill(0.0))


@inlined
def _tangent(boxes: Boxes, k: Lanes, i: int, scratch: Scratch) -> _Tangent:
    """Treats all the clusters but k as one, whose center it leaves in `scratch.mean`.

    (Σ D_l^−p)^(−1/p) is concave in the distances, so it lies under its tangent at `scratch.point`.
    The tangent is a weighted mean of the distances: the distance to the centers' weighted mean,
    plus a constant.
    """
    centers, point, mean, weights = boxes.centers, scratch.point, scratch.mean, scratch.relative
    columns, nearest = len(point), fill(np.inf)
    for rival in range(len(centers)):
        distance = load(boxes.fixed, rival, i) + _squared_gap(point, centers[rival])
        store(weights, rival, 0, if_less(0.0, (k - rival) * (k - rival), distance, np.inf))
        nearest = _least(load(weights, rival, 0), nearest)
    affinities, total = fill(0.0), fill(0.0)
    for rival in range(len(centers)):
        ratio = nearest / load(weights, rival, 0)
        affinity = power(ratio, boxes.exponent)
        store(weights, rival, 0, affinity * ratio)
        affinities, total = affinities + affinity, total + affinity * ratio
    share = 1.0 / total
    for j in range(columns):
        weighted = fill(0.0)
        for rival in range(len(centers)):
            weighted += load(weights, rival, 0) * centers[rival, j]
        store(mean, j, 0, weighted * share)
    constant = _greatest(nearest * affinities * share - _squared_gap(point, mean), fill(0.0))
    return if_less(0.0, nearest, affinities, 0.0), affinities * share, constant


@inlined
def _greatest_ratios(
    boxes: Boxes, i: int, a: Floats, a_fixed: Lanes, b: Floats, b_fixed: Lanes, scratch: Scratch
) -> tuple[Lanes, Lanes]:
    """Upper bounds on A / B and on B / A over the box, for the distances to centers a and b.

    For A / B, each step takes the ratio λ at the last point x, and moves to where A − λB is
    greatest, column by column. No ratio exceeds λ by more than that value over the least B.
    B / A, at the point y, goes alongside: either alone would leave the processor waiting.
    """
    box, columns = scratch.box, len(scratch.point)
    at_x = at_y = a_fixed, b_fixed
    for j in range(columns):
        origin = _coordinate(b, j)
        lower = (0.0 - origin) - load(boxes.ends, j, i)
        upper, gap = load(boxes.ends, columns + j, i) - origin, _coordinate(a, j) - origin
        if boxes.has_blanks:
            gap, lower = if_less(upper, np.inf, gap, 0.0), if_less(upper, np.inf, lower, 0.0)
            upper = if_less(upper, np.inf, upper, 0.0)
        store(box, 3 * j, 0, lower)
        store(box, 3 * j + 1, 0, upper)
        store(box, 3 * j + 2, 0, gap)
        at_x = _added(at_x, _clipped(fill(0.0), lower, upper), gap)
        at_y = _added(at_y, _clipped(gap, lower, upper), gap)
    x_ratio, y_ratio = least_b, least_a = at_x[1], at_y[0]
    for _ in range(_DINKELBACH_STEPS):
        # Above λ = 1 the difference is concave, and has a peak. Below, one end of the box wins.
        x_ratio, y_ratio = at_x[0] / at_x[1], at_y[1] / at_y[0]
        x_of_gap = if_less(1.0, x_ratio, at_x[1] / (at_x[1] - at_x[0]), -_STEEP)
        y_of_gap = if_less(1.0, y_ratio, at_y[1] / (at_y[1] - at_y[0]), y_ratio * _STEEP)
        x_of_ends = _greatest(1.0 - x_ratio, fill(0.0)) * (_STEEP / 2)
        y_of_ends = _greatest(1.0 - y_ratio, fill(0.0)) * (_STEEP / 2)
        at_x = at_y = a_fixed, b_fixed
        for j in range(columns):
            lower, upper = load(box, 3 * j, 0), load(box, 3 * j + 1, 0)
            gap, ends = load(box, 3 * j + 2, 0), lower + upper + _TIE_BREAKER
            at_x = _added(at_x, _clipped(x_of_ends * ends + x_of_gap * gap, lower, upper), gap)
            at_y = _added(at_y, _clipped(y_of_ends * ends + y_of_gap * gap, lower, upper), gap)
    x_ratio += _greatest(at_x[0] - x_ratio * at_x[1], fill(0.0)) / least_b
    y_ratio += _greatest(at_y[1] - y_ratio * at_y[0], fill(0.0)) / least_a
    return _least(x_ratio, fill(np.inf)), _least(y_ratio, fill(np.inf))


@inlined
def _added(distances: tuple[Lanes, Lanes], x: Lanes, gap: Lanes) -> tuple[Lanes, Lanes]:
    """Add a column to the distances to a and to b, with b at the origin and a at `gap`."""
    return distances[0] + (x - gap) * (x - gap), distances[1] + x * x


@inlined
def _raised(ratio: Lanes, exponent: float) -> Lanes:
    """A power of any ratio, from 0 to ∞."""
    raised = power(if_less(ratio, 1.0, ratio, 1.0 / ratio), exponent)
    return if_less(ratio, 1.0, raised, 1.0 / raised)


@inlined
def _coordinate(center: Floats, j: int) -> Lanes:
    """Of a center that all the rows share, or of one with a line for each column."""
    if center.ndim == 1:
        return fill(center[j])
    return load(center, j, 0)


@inlined
def _squared_gap(point: Floats, center: Floats) -> Lanes:
    total = fill(0.0)
    for j in range(len(point)):
        gap = load(point, j, 0) - _coordinate(center, j)
        total += _greatest(gap * gap, fill(0.0))
    return total


@inlined
def _least(x: Lanes, otherwise: Lanes) -> Lanes:
    """NaN in either gives `otherwise`, here and in `_greatest`."""
    return if_less(x, otherwise, x, otherwise)


@inlined
def _greatest(x: Lanes, otherwise: Lanes) -> Lanes:
    return if_less(otherwise, x, x, otherwise)


@inlined
def _clipped(x: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    return _least(_greatest(x, lower), upper)
