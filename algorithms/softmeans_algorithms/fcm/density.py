"""Estimates from a sample's nearest neighbours: kNN density, and the covariance within clusters.

The covariance follows Art, Gnanadesikan and Kettenring (1982).
"""

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.outliers import FENCE_IN_IQRS, outer_fence
from softmeans_algorithms.core.points import Points, sample_rows
from softmeans_algorithms.fcm.gustafson_kessel import whitening

_LEAST_SAMPLE_ROWS = 2048
_ROWS_A_CLUSTER = 48
_DENSITY_PROBES = 512
_DENSITY_NEIGHBOUR = 5
_SHAPE_PROBES = 128
_SHAPE_NEIGHBOURS = 50
_SHAPE_ROUNDS = 12
# Distances beyond this many medians are left out of the quartiles.
_EXTREME = 10
_QUARTILES = np.array([0.25, 0.5, 0.75])


def uniform_sample(points: Points, clusters: int, rng: np.random.Generator) -> Points:
    """Rows drawn evenly, unlike a coreset, which favours outliers. They weigh as much as all."""
    size = max(_LEAST_SAMPLE_ROWS, _ROWS_A_CLUSTER * clusters)
    if len(points.weights):
        counted = np.flatnonzero(points.weights)
        if not len(counted) or len(counted) == points.rows <= 2 * size:
            return points
        sample = points.take(counted[sample_rows(len(counted), size, rng)])
        share = sample.weights.sum() / points.weights.sum()
        return sample._replace(weights=sample.weights / share)
    if points.rows <= 2 * size:
        return points
    return points.sample(size, rng)._replace(weights=np.full(size, points.rows / size))


def dense_sample(points: Points, clusters: int) -> Points:
    """A sample without the rows that a noise cluster would take."""
    rng = np.random.default_rng(0)
    sample = uniform_sample(points, clusters, rng)
    return sample.take(np.flatnonzero(in_dense_region(sample, rng)))


def outlier_threshold(distances: Floats, points: Points) -> float:
    """The distance beyond which rows are outliers. It holds even if nearly half of them are."""
    weights, distances = points.row_weights(), np.nan_to_num(distances, nan=1e30, posinf=1e30)
    ordinary = distances <= _EXTREME * _quartiles(distances, weights)[1]
    lower, _, upper = _quartiles(distances, weights * ordinary)
    fence = float(outer_fence(lower, upper))
    # When most rows sit exactly on their centers, any other row is far.
    fence = fence or float(np.min(distances, where=distances > 0, initial=2.0)) / 2
    return min(max(fence, 1e-30), 1e30)


def within_fences(points: Points) -> Flags:
    """Whether each row is inside Tukey's outer fences on every column that has a spread."""
    rows = _filled(points)
    lower, _, upper = _quartiles(rows, points.row_weights())
    margin = np.where(upper > lower, FENCE_IN_IQRS * (upper - lower), np.inf)
    return np.asarray(((lower - margin <= rows) & (rows <= upper + margin)).all(axis=1))


def inlier_deviations(points: Points) -> Floats:
    """For standardised points, each column's deviation among the rows within the fences; else 1."""
    sample = uniform_sample(points, 1, np.random.default_rng(0))
    kept = within_fences(sample)
    if kept.all() or not kept.any():
        return np.ones(points.dimensions)
    rows, weights = sample.numbers()[kept], sample.row_weights()[kept]
    varies = np.fmax.reduce(rows) > np.fmin.reduce(rows)
    masses = np.where(varies, weights @ (rows == rows), 1.0)
    rows -= weights @ np.nan_to_num(rows) / masses
    return np.where(varies, np.sqrt(weights @ np.nan_to_num(rows * rows) / masses), 1.0)


def mostly_complete(points: Points) -> Points:
    """The rows without blanks, unless they are too few to stand for the rest."""
    complete = np.flatnonzero(~np.isnan(points.numbers()).any(axis=1))
    return points.take(complete) if 3 * len(complete) > points.rows else points


def in_dense_region(points: Points, rng: np.random.Generator) -> Flags:
    """Whether each row's kNN distance is within the outlier threshold of all rows'."""
    rows = _filled(points)
    probes = rows[sample_rows(len(rows), _DENSITY_PROBES, rng)]
    neighbour = min(_DENSITY_NEIGHBOUR, len(probes) // 8)
    if not neighbour:
        return np.ones(len(rows), np.bool_)
    distances = np.linalg.norm(rows - probes[_nearest(rows, probes, neighbour)[:, -1]], axis=1)
    return np.asarray(distances <= outlier_threshold(distances, points))


def neighbourhood_shape(
    points: Points, shape: Floats, share: float, rng: np.random.Generator
) -> Floats:
    """The covariance within clusters, found without labels.

    The nearest `share` of the rows mostly lie in a row's own cluster, and the more so when
    nearness is measured by the shape that they were last found to have. `shape` is the first guess.
    """
    rows = _filled(points.sample(round(_SHAPE_NEIGHBOURS / share), rng))
    probes = rows[sample_rows(len(rows), _SHAPE_PROBES, rng)]
    neighbours = min(max(int(share * len(rows)), 4), len(rows) - 1)
    floor = np.diag(rows.var(axis=0)) * 1e-6
    for _ in range(_SHAPE_ROUNDS):
        whiten = whitening(shape)
        near = _nearest(probes @ whiten, rows @ whiten, neighbours)
        steps = (rows[near] - probes[:, None]).reshape(-1, points.dimensions)
        shape = steps.T @ steps / len(steps) + floor
    return shape


def whitened(points: Points, shape: Floats) -> Points:
    """The rows, mapped so that clusters of this covariance are round."""
    return Points.from_rows(_filled(points) @ whitening(shape), points.weights)


def _quartiles(values: Floats, weights: Floats) -> Floats:
    if np.ptp(weights):
        quartiles = np.quantile(values, _QUARTILES, 0, method="inverted_cdf", weights=weights)
    else:  # Sorting is vectorised, and many times quicker.
        quartiles = np.sort(values, axis=0)[np.ceil(_QUARTILES * len(values)).astype(np.intp) - 1]
    return np.asarray(quartiles)


def _filled(points: Points) -> Floats:
    """The numbers about their medians, which also stand in for blanks."""
    rows = points.numbers()
    ordered, columns = np.sort(rows, axis=0), np.arange(points.dimensions)
    filled = np.count_nonzero(rows == rows, axis=0)
    rows -= (ordered[(filled - 1) // 2, columns] + ordered[filled // 2, columns]) / 2
    rows[np.isnan(rows)] = 0
    return rows


def _nearest(rows: Floats, others: Floats, rank: int) -> Indices:
    """For each row its `rank` + 1 nearest others, the farthest of them last."""
    closeness = (others**2).sum(axis=1) - rows @ (2 * others.T)
    return np.asarray(closeness.argpartition(rank, axis=1)[:, : rank + 1])
