"""Fits fuzzy c-means with Gustafson-Kessel ellipsoids, a noise cluster, both or neither."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softmeans_algorithms import fcm
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fitting import Start, build_partition, find_start, solve
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Partition
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.starts import usual_restarts
from softmeans_algorithms.fcm.density import (
    outlier_threshold,
    uniform_sample,
)
from softmeans_algorithms.fcm.gustafson_kessel import EllipsoidSpace, pack, unpack
from softmeans_algorithms.fcm.noise import NoisySpace
from softmeans_algorithms.fcm.starts import (
    ellipsoid_start,
    inliers,
    nearest_distances,
    robust_start,
)


class Variant(NamedTuple):
    ellipsoids: bool = False
    noise: bool | float = False  # A scaled distance, or True to have one chosen.


class VariantFit(NamedTuple):
    partition: Partition
    covariances: Floats | None = None  # Of ellipsoids: clusters × dimensions × dimensions.
    noise: float | None = None  # The distance of the noise cluster.


def fit(points: Points, variant: Variant, options: FitOptions, monitor: Monitor) -> VariantFit:
    """Either variant needs the points to be numbers alone."""
    if not any(variant):
        return VariantFit(fcm.fit(points, options, monitor))
    sample = uniform_sample(points, options.clusters, np.random.default_rng(options.seed))
    # Every start must use the count that the result reports, whatever rows it is given.
    restarts = options.restarts or usual_restarts(sample, options.clusters)
    options = replace(options, restarts=restarts)
    try:
        space, start = _begin(points, sample, variant, options, monitor)
    except TooFewRowsError:
        if sample is points:
            raise
        # The sample may have missed rare rows, which a plain start looks for among all.
        plain = replace(
            options, initial_centers=find_start(Space(points), options, monitor).centers
        )
        space, start = _begin(points, sample, variant, plain, monitor)

    solution = solve(space, start, options, monitor)
    state = solution.run.state
    state = state[options.numbering(state[:, : points.dimensions])]
    partition = build_partition(space, state, solution, monitor)
    if not variant.ellipsoids:
        return VariantFit(partition, None, space.noise)
    centers, covariances = unpack(state, points.dimensions)
    return VariantFit(replace(partition, centers=centers), covariances, space.noise or None)


def assign(
    points: Points,
    centers: Floats,
    covariances: Floats | None,
    noise: float | None,
    fuzzifier: float,
) -> Assignment:
    """Score rows against what a fit returned."""
    space = NoisySpace(points, noise) if noise else Space(points)
    if covariances is not None:
        space = EllipsoidSpace(points, noise or 0.0, prior=np.zeros_like(covariances[0]))
        centers = pack(centers, covariances)
    return space.assign(centers, fuzzifier)[0]


def _begin(
    points: Points, sample: Points, variant: Variant, options: FitOptions, monitor: Monitor
) -> tuple[NoisySpace, Start]:
    noiseless: Space
    if variant.ellipsoids:
        rows = inliers(sample, options, monitor) if variant.noise else sample
        start, initial = ellipsoid_start(rows, _row_weight(points), options, monitor)
        noiseless = replace(initial, points=sample)
    else:
        start, noiseless = robust_start(sample, options, monitor), Space(sample)
    chosen = variant.noise is True
    noise = (
        outlier_threshold(nearest_distances(noiseless, start.centers), sample)
        if chosen
        else float(variant.noise)
    )
    space = (
        replace(initial, points=points, noise=noise)
        if variant.ellipsoids
        else NoisySpace(points, noise)
    )
    # Given centers are a request to start there, on all the rows.
    sample_space = space if options.initial_centers is not None else replace(space, points=sample)
    return space, replace(start, sample=sample_space)


def _row_weight(points: Points) -> float:
    """What one row is worth: 1, unless the weights are shares and not counts."""
    counted = np.count_nonzero(points.weights)
    return min(1.0, float(points.weights.sum() / counted)) if counted else 1.0
