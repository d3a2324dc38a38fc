"""Computes validity indices: how compact and how separate the clusters of a fit are.

They are the partition coefficient and entropy (Bezdek, 1981), Xie-Beni (1991), Fukuyama-Sugeno
(1989), the fuzzy silhouette (Campello and Hruschka, 2006) and Calinski-Harabasz (1974).
"""

import math
from dataclasses import dataclass

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.distances import center_shift, measure_euclidean, targets_at
from softmeans_algorithms.core.lanes import LANES, fill, if_less, load, log2, power, square_root
from softmeans_algorithms.core.linkage import Groups, axis_weights
from softmeans_algorithms.core.points import Points, rows_by_weight
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.sampling import stratified_rows
from softmeans_algorithms.core.tiles import TILE_ROWS, Tile, load_tile, new_lines, new_tile
from softmeans_algorithms.core.updates import add_to, gather_sums, mass_position, weighted_means

# Every index is a mean over rows, or a ratio of such means, so a sample this large is enough.
VALIDITY_ROWS = 20_000
# Fewer are taken of wide rows, whose distances vary less.
_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 1000
_ROWS_A_CLUSTER = 50

# Lines of the tally. A line for each cluster's mass, Σ w·u^m, comes after them.
_WEIGHT, _SQUARES, _ENTROPY, _OBJECTIVE, _OWN_DISTANCE, _SILHOUETTE, _CLARITY, _MASSES = range(8)


@dataclass(frozen=True)
class Validity:
    """None where an index is undefined, as with one cluster or two centers in one place."""

    partition_coefficient: float
    partition_entropy: float
    xie_beni: float | None
    fukuyama_sugeno: float
    fuzzy_silhouette: float | None
    calinski_harabasz: float | None
    least_center_distance: float | None


def validity(points: Points, centers: Floats, assignment: Assignment, fuzzifier: float) -> Validity:
    """Measure any method's partition with the plain distance of the points."""
    memberships, labels, _ = assignment
    centers = np.ascontiguousarray(centers)
    if points.rows > (size := _sample_size(points, len(centers))):
        rows, weights = _sample(points, size)
        points = points.take(rows)._replace(weights=weights)
        memberships, labels = memberships.take(rows, axis=0), labels[rows]

    points = points.in_double()
    sums = np.zeros((len(centers), mass_position(points) + 1))
    tally = np.zeros((_MASSES + len(centers), LANES))
    memberships, fuzzifier = np.ascontiguousarray(memberships, np.float64), float(fuzzifier)
    means = _tally(points, centers, fuzzifier, memberships, labels, sums, tally)
    totals = tally.sum(axis=1)
    weight, squares, entropy, objective, own_distance, silhouette, clarity = totals[
        :_MASSES
    ].tolist()

    groups = Groups.from_sums(points, sums, means)
    mean = groups.mean()
    between, within = groups.scatter(mean), own_distance - groups.scatter(centers)
    separation = float(totals[_MASSES:] @ (centers - mean) ** 2 @ axis_weights(points))
    _, least_gap, _ = center_shift(points, centers, centers)
    several = len(centers) > 1
    return Validity(
        partition_coefficient=squares / weight,
        partition_entropy=abs(entropy) * math.log(2) / weight,
        xie_beni=_ratio(objective, weight * least_gap) if several else None,
        fukuyama_sugeno=objective - separation,
        fuzzy_silhouette=_ratio(silhouette, clarity) if several else None,
        calinski_harabasz=_calinski_harabasz(between, within, sums[:, -1]),
        least_center_distance=math.sqrt(least_gap) if several else None,
    )


def _sample_size(points: Points, clusters: int) -> int:
    affordable = _MOST_CELLS // max(points.dimensions, 1)
    return min(VALIDITY_ROWS, max(affordable, _FEWEST_ROWS, _ROWS_A_CLUSTER * clusters))


def _sample(points: Points, size: int) -> tuple[Indices, Floats]:
    """A row from each equal slice of the table's weight, and the weight that it stands for."""
    if len(points.weights):
        rows = rows_by_weight(points.weights, size, np.random.default_rng(0))
        total = points.weights.sum()
    else:
        rows, total = stratified_rows(points.rows, size), points.rows
    return rows, np.full(size, total / size)


def _calinski_harabasz(between: float, within: float, sizes: Floats) -> float | None:
    clusters, rows = int(np.count_nonzero(sizes)), float(sizes.sum())
    if rows <= clusters or within <= 1e-12 * between:
        return None
    return _ratio(between * (rows - clusters), within * (clusters - 1))


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom > 0 and math.isfinite(top / bottom) else None


@kernel
def _tally(
    points: Points,
    centers: Floats,
    fuzzifier: float,
    memberships: Floats,
    labels: Codes,
    sums: Floats,
    tally: Floats,
) -> Floats:
    """Fill the tally and the sums of each cluster's own rows, and return those rows' means."""
    clusters, targets, scratch = len(centers), targets_at(points, centers), new_tile(points)
    distances, u, owned = new_lines(clusters), new_lines(clusters), new_lines(clusters)
    for start in range(0, len(labels), TILE_ROWS):
        tile = load_tile(points, start, scratch)
        measure_euclidean(points, targets, tile, distances)
        _load_assignment(tile, memberships[start:], labels[start:], u, owned)
        _tally_memberships(tile, distances, u, fuzzifier, tally)
        _tally_silhouettes(tile, distances, u, owned, tally)
        gather_sums(points, targets, tile, owned, sums)
    return weighted_means(points, sums, centers)


@inlined
def _load_assignment(
    tile: Tile, memberships: Floats, labels: Codes, u: Floats, owned: Floats
) -> None:
    """`owned` holds each row's weight on the line of its own cluster."""
    for k in range(len(u)):
        for i in range(tile.rows):
            u[k, i] = memberships[i, k]
        for i in range(tile.rows):
            owned[k, i] = tile.weights[0, i] if labels[i] == k else 0.0
        for i in range(tile.rows, tile.padded):
            u[k, i] = owned[k, i] = 0.0


@inlined
def _tally_memberships(
    tile: Tile, distances: Floats, u: Floats, fuzzifier: float, tally: Floats
) -> None:
    for i in range(0, tile.padded, LANES):
        weight = load(tile.weights, 0, i)
        add_to(tally, _WEIGHT, weight)
        for k in range(len(u)):
            membership = load(u, k, i)
            fuzzy_weight = weight * power(membership, fuzzifier)
            add_to(tally, _SQUARES, weight * membership * membership)
            add_to(
                tally,
                _ENTROPY,
                weight * if_less(1e-300, membership, membership * log2(membership), 0.0),
            )
            add_to(tally, _OBJECTIVE, fuzzy_weight * load(distances, k, i))
            add_to(tally, _MASSES + k, fuzzy_weight)


@inlined
def _tally_silhouettes(
    tile: Tile, distances: Floats, u: Floats, owned: Floats, tally: Floats
) -> None:
    for i in range(0, tile.padded, LANES):
        weight, own, other = fill(0.0), fill(0.0), fill(np.inf)
        first, second = fill(0.0), fill(0.0)
        for k in range(len(u)):
            distance, membership, mine = load(distances, k, i), load(u, k, i), load(owned, k, i)
            weight += mine
            own = if_less(0.0, mine, distance, own)
            other = if_less(0.0, mine, other, if_less(distance, other, distance, other))
            second = if_less(
                first, membership, first, if_less(second, membership, membership, second)
            )
            first = if_less(first, membership, membership, first)
        near, far = square_root(own), square_root(other)
        longer = if_less(near, far, far, near)
        clarity = weight * (first - second)
        add_to(tally, _OWN_DISTANCE, weight * own)
        add_to(tally, _SILHOUETTE, clarity * if_less(0.0, longer, (far - near) / longer, 0.0))
        add_to(tally, _CLARITY, clarity)
