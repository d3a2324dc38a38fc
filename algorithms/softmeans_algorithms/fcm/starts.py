"""Finds starts where plain k-means++ would mislead: among outliers, and among long clusters."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fitting import Start, find_start
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space, mean_center
from softmeans_algorithms.core.updates import HARD
from softmeans_algorithms.fcm.density import (
    in_dense_region,
    mostly_complete,
    neighbourhood_shape,
    outlier_threshold,
    whitened,
    within_fences,
)
from softmeans_algorithms.fcm.gustafson_kessel import EllipsoidSpace, pack, whitening

_TRIAL_ITERATIONS = 12
_CROSSING_TRIALS = 3
_PRIOR_FLOOR = 1e-3
_SHAPE_FLOOR = 1e-3  # As a share of that.


class _Trial(NamedTuple):
    objective: float
    ellipsoids: Floats
    space: EllipsoidSpace


def nearest_distances(space: Space, centers: Floats) -> Floats:
    """How far each row is from its nearest center."""
    return space.assign(centers, HARD)[0].distances.astype(np.float64)


def robust_start(sample: Points, options: FitOptions, monitor: Monitor) -> Start:
    """Start on the rows with and without their outliers, and compare by truncated distances."""
    space = Space(sample)
    starts = [find_start(space, options, monitor)]
    if options.initial_centers is not None or monitor.out_of_time:
        return starts[0]
    dense = in_dense_region(sample, np.random.default_rng(options.seed))
    for is_fenced in (False, True):
        if monitor.out_of_time:
            break
        kept = np.flatnonzero(dense & within_fences(sample) if is_fenced else dense)
        if len(kept):
            with suppress(TooFewRowsError):
                starts.append(find_start(Space(sample.take(kept)), options, monitor))
    distances = np.array([nearest_distances(space, start.centers) for start in starts])
    costs = np.minimum(distances, min(outlier_threshold(each, sample) for each in distances)) ** 2
    return starts[int((costs @ sample.row_weights()).argmin())]


def inliers(sample: Points, options: FitOptions, monitor: Monitor) -> Points:
    """The rows that are not far from a robust start, if they can hold the clusters."""
    distances = nearest_distances(Space(sample), robust_start(sample, options, monitor).centers)
    near = np.flatnonzero(distances <= outlier_threshold(distances, sample))
    return sample.take(near) if len(np.unique(distances[near])) >= options.clusters else sample


def likely_shapes(sample: Points, rng: np.random.Generator) -> Iterator[Floats]:
    """Guesses at a covariance that the clusters share: the table's, and the neighbours'."""
    ball = np.eye(sample.dimensions)
    overall = _scatter(sample, mean_center(sample), ball)
    yield overall
    # A neighbourhood must be wider than a cluster is thin, yet touch no other: try several sizes.
    for first_guess, shares in ((ball, (0.02, 0.08)), (overall, (0.03, 0.1, 0.25))):
        yield from (neighbourhood_shape(sample, first_guess, share, rng) for share in shares)


def ellipsoid_start(
    sample: Points, row_weight: float, options: FitOptions, monitor: Monitor
) -> tuple[Start, EllipsoidSpace]:
    """The best of a k-means start under each likely shape, and a space with its prior."""
    round_start = find_start(Space(sample), options, monitor)
    mean = mean_center(sample)
    variances = _scatter(sample, mean, np.eye(sample.dimensions)).diagonal()
    floor = np.diag(_PRIOR_FLOOR * variances + 1e-12 * (variances.max() or 1))

    def initial(centers: Floats, shape: Floats) -> tuple[EllipsoidSpace, Floats]:
        pooled = _scatter(sample, centers, shape) + floor
        space = EllipsoidSpace(sample, 0.0, pooled, sample.dimensions * row_weight)
        return space, pack(centers, np.repeat(pooled[None], len(centers), axis=0))

    def initial_states() -> Iterator[tuple[EllipsoidSpace, Floats]]:
        rng = np.random.default_rng(options.seed)
        complete = mostly_complete(sample)
        for guess in likely_shapes(complete, rng):
            shape = (
                guess + _SHAPE_FLOOR * floor
            )  # Among equal rows, neighbours have no shape at all.
            with suppress(TooFewRowsError):  # Filling blanks in can make rows equal.
                yield initial(_centers_under(shape, complete, options, monitor), shape)
        # Clusters that cross share no shape, so let each begin pointing its own way.
        for draws in rng.standard_normal((_CROSSING_TRIALS, *round_start.centers.shape)):
            directions = (draws * np.sqrt(variances))[..., None]
            shapes = directions @ directions.mT + np.diag(variances / 10) + floor
            yield plain[0], pack(mean.repeat(len(shapes), axis=0), shapes)

    plain = initial(round_start.centers, np.eye(sample.dimensions))
    if options.initial_centers is not None or monitor.out_of_time:
        return replace(round_start, centers=plain[1]), plain[0]
    trials = []
    for state in chain([plain], initial_states()):
        trials.append(_tried(*state, monitor))
        if monitor.out_of_time:
            break
    best = min(trials, key=lambda trial: trial.objective)
    return replace(round_start, centers=best.ellipsoids), best.space


def _tried(space: EllipsoidSpace, ellipsoids: Floats, monitor: Monitor) -> _Trial:
    # Any fuzzier, and in many dimensions the clusters would collapse and seem to fit well.
    fuzzifier = 1 + 1 / max(2, space.points.dimensions)
    for _ in range(_TRIAL_ITERATIONS):
        monitor.report("starting")
        found = space.step(ellipsoids, fuzzifier)
        ellipsoids = found.following
        if monitor.out_of_time:
            break
    return _Trial(found.objective, ellipsoids, space)


def _centers_under(shape: Floats, sample: Points, options: FitOptions, monitor: Monitor) -> Floats:
    spherical = whitened(sample, shape)
    centers = find_start(Space(spherical), options, monitor).centers - mean_center(spherical)
    return np.linalg.solve(whitening(shape).T, centers.T).T + mean_center(sample)


def _scatter(sample: Points, centers: Floats, shape: Floats) -> Floats:
    """The covariance of the rows about the means of the nearest centers, as `shape` measures."""
    space = EllipsoidSpace(sample, 0.0, np.zeros_like(shape))
    found = space.step(pack(centers, np.repeat(shape[None], len(centers), axis=0)), HARD)
    pooled: Floats = space.moments(found.sums)[2].sum(axis=0) / found.mass
    return pooled
