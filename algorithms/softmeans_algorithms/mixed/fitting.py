"""Runs a whole mixed fit: weigh the columns, start, learn attractors and balance, converge."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fitting import (
    Start,
    build_partition,
    candidate_fuzzifiers,
    find_start,
    solve,
)
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, FitError, Partition
from softmeans_algorithms.mixed.learning import PublishedSpace, learn_attractors, learn_balance
from softmeans_algorithms.mixed.relevance import relevance
from softmeans_algorithms.mixed.space import Metric, MixedSpace, distinct_modes

DEFAULT_EXPONENT = 2.0
# Splitting in two removes all the dispersion of a yes-or-no column but only 2/π of a bell-shaped
# number's, so they compete equally at about 0.6. Even there, a category that only leans with the
# groups outvotes numbers that part them.
DEFAULT_BALANCE = 0.75

_EQUAL_ATTRACTORS = np.empty(0)


@dataclass(frozen=True)
class MixedOptions:
    # Given weights are the numbers', then the categories', in any proportion.
    weights: Literal["auto", "equal", "published"] | Floats = "auto"
    exponent: float = DEFAULT_EXPONENT
    balance: float | None = DEFAULT_BALANCE  # None learns it.
    attraction: float = 0.0  # The power to which learned attractors are raised.
    attractors: Floats | None = None  # Fixed ones, in any proportion.
    modes: bool = False
    # The gap between two scaled numbers that counts as much as a mismatch of levels.
    unit: float = 2.0


@dataclass(frozen=True)
class MixedFit:
    partition: Partition  # Its centers are among the points as given, before column weights.
    metric: Metric
    attractors: Floats
    shares: Floats  # The centers with each level's share, even when the fit used modes.


def first_metric(points: Points, mixed: MixedOptions) -> Metric:
    """The distance that a fit starts with. It does not depend on the number of clusters."""
    if not isinstance(mixed.weights, str):
        weights = mixed.weights
    elif mixed.weights == "auto":
        # Roots, so that the usual exponent of 2 multiplies each column by its relevance.
        weights = np.sqrt(relevance(points))
    else:
        weights = np.ones(points.dimensions + len(points.codes))
    if not _has_both_kinds(points):
        balance = float(points.dimensions > 0)
    else:
        balance = DEFAULT_BALANCE if mixed.balance is None else mixed.balance
    metric = Metric(_normalised(weights), points.dimensions, mixed.exponent, balance, mixed.unit)
    if metric.is_blind:
        raise FitError(
            "no_weighted_columns",
            "`feature_weights` and `balance` leave no column that counts. Give some column a "
            "weight above 0, and a balance that does not switch its kind off.",
        )
    return metric


def fit(
    points: Points, metric: Metric, mixed: MixedOptions, options: FitOptions, monitor: Monitor
) -> MixedFit:
    """Fit from `metric`, the `first_metric` of these points and options."""
    if mixed.balance is None and _has_both_kinds(points):
        metric = replace(
            metric, balance=_balance_from_start(points, metric, mixed, options, monitor)
        )
    scaling = metric.scaling(options.clusters)
    space = MixedSpace(scaling.points(points), mixed.modes)
    start = _start(space, metric, options, monitor)
    if mixed.attractors is not None:
        # Attractor k belongs to cluster k, so the clusters take their numbers now.
        order = options.numbering(scaling.undo(start.centers))
        start = replace(start, centers=start.centers[order])
        space = replace(space, attractors=_normalised(mixed.attractors))
    if isinstance(mixed.weights, str) and mixed.weights == "published":
        space = PublishedSpace.over(space, metric)
    if isinstance(space, PublishedSpace) or mixed.attraction:
        space, start = _prepare_learning(space, start, mixed.attraction, options, monitor)
    start = replace(start, sample=replace(space, points=start.sample.points))
    solution = solve(space, start, options, monitor)

    state, attractors = solution.run.state, space.attractors
    if isinstance(space, PublishedSpace):
        metric = space.metric_at(state)
    centers = scaling.undo(state[:, : points.width])
    if mixed.attractors is None:
        order = options.numbering(centers)
        centers, attractors = centers[order], attractors[order] if len(attractors) else attractors
    scaling = metric.scaling(options.clusters)
    space = MixedSpace(scaling.points(points), attractors=attractors)
    scaled = scaling.centers(centers)
    partition = replace(build_partition(space, scaled, solution, monitor), centers=centers)
    shares = space.step(scaled, partition.fuzzifier).following if mixed.modes else centers
    if not len(attractors):
        attractors = np.full(options.clusters, 1 / options.clusters)
    return MixedFit(partition, metric, attractors, shares)


def assign(
    points: Points, metric: Metric, attractors: Floats, centers: Floats, fuzzifier: float
) -> Assignment:
    """Score rows against a finished fit."""
    scaling = metric.scaling(len(centers))
    unequal = attractors if attractors.min() < attractors.max() else _EQUAL_ATTRACTORS
    space = MixedSpace(scaling.points(points), attractors=unequal)
    return space.assign(scaling.centers(centers), fuzzifier)[0]


def _has_both_kinds(points: Points) -> bool:
    return points.dimensions > 0 and len(points.codes) > 0


def _normalised(proportions: Floats) -> Floats:
    if not proportions.any():
        return proportions
    shares: Floats = proportions / proportions.max()  # Their plain sum could overflow.
    shares /= shares.sum()
    return shares


def _start(space: MixedSpace, metric: Metric, options: FitOptions, monitor: Monitor) -> Start:
    if options.initial_centers is not None:
        given = metric.scaling(options.clusters).centers(options.initial_centers)
        options = replace(options, initial_centers=given)
    if not space.modes:
        return find_start(space, options, monitor)
    start = find_start(replace(space, modes=False), options, monitor)
    sample = replace(space, points=start.sample.points)
    return Start(distinct_modes(space.points, start.centers), sample, start.restarts)


def _first_fuzzifier(start: Start, options: FitOptions) -> float:
    return options.fuzzifier or candidate_fuzzifiers(start.sample, start.centers, options)[0]


def _balance_from_start(
    points: Points, metric: Metric, mixed: MixedOptions, options: FitOptions, monitor: Monitor
) -> float:
    scaling = metric.scaling(options.clusters)
    start = _start(MixedSpace(scaling.points(points), mixed.modes), metric, options, monitor)
    sample = start.sample.points._replace(factor=points.factor, code_weights=points.code_weights)
    centers, fuzzifier = scaling.undo(start.centers), _first_fuzzifier(start, options)
    return learn_balance(sample, metric, centers, fuzzifier, mixed.modes, monitor)


def _prepare_learning(
    space: MixedSpace, start: Start, attraction: float, options: FitOptions, monitor: Monitor
) -> tuple[MixedSpace, Start]:
    """Take the first published weights from the start, and learn the attractors."""
    fuzzifier, state = _first_fuzzifier(start, options), start.centers
    sample = replace(space, points=start.sample.points)
    if isinstance(sample, PublishedSpace):
        state = sample.first_state(state, fuzzifier)
    if attraction:
        attractors, state = learn_attractors(sample, state, fuzzifier, attraction, monitor)
        space = replace(space, attractors=attractors)
    return space, replace(start, centers=state)
