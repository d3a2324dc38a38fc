"""Whether clusters are any better than those that k-means finds in data that has none."""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np

from algorithms.core.arrays import Floats
from algorithms.core.memberships import HARD
from algorithms.core.monitor import Monitor
from algorithms.core.points import Points
from algorithms.core.seeding import harden
from algorithms.core.space import Space, mean_center
from algorithms.core.starts import TooFewRowsError, best_start
from algorithms.core.sweep import NO_ASSIGNMENT

_RESTARTS = 3
_MOST_DRAWS = 4
# By chance alone, data beats random data by up to about _LUCK + _SAMPLING_ERROR / √rows: the first
# for the local optima of k-means. Both were set by simulating uniform and Gaussian tables.
_LUCK = 0.04
_SAMPLING_ERROR = 3.0


def has_structure(
    points: Points, centers: Floats, rng: np.random.Generator, monitor: Monitor
) -> bool:
    """Whether these clusters beat those of both one Gaussian cloud and one uniform box.

    This is the gap statistic at one count. The cloud has the covariance of the numbers and the box
    has their variances. In both, each category is shuffled and the blanks stay where they are.
    """
    hardened = centers.copy()
    harden(points, centers[:0], hardened, NO_ASSIGNMENT)
    found = _separation(points, hardened)

    weights = points.weights if len(points.weights) else np.ones(points.rows)
    weights = weights / weights.max()
    margin = _LUCK + _SAMPLING_ERROR * math.sqrt(weights @ weights) / weights.sum()
    numbers = points.numbers() - mean_center(points)[0, : points.dimensions]
    blanks = np.isnan(numbers)
    # Weighted, and with the variance that the blanks lack made up, these have the covariance.
    filled = np.maximum(weights @ ~blanks, 1e-300) / points.rows
    numbers = np.where(blanks, 0, numbers) * np.sqrt(weights[:, None] / filled)

    def random_separation(draw: Callable[[Floats, np.random.Generator], Floats]) -> float:
        rows = rng.choice(points.rows, points.rows, p=weights / weights.sum())
        codes = points.codes[:, rows] if len(points.weights) else points.codes
        random = Points.from_columns(
            np.where(blanks, np.nan, draw(numbers, rng)).T,
            has_blanks=points.has_blanks,
            codes=rng.permuted(codes, axis=1),
            level_counts=np.diff(points.level_starts),
            code_weights=points.code_weights,
        )
        try:
            start = best_start(
                random, Space(random).givens(), len(centers), _RESTARTS, rng, monitor
            )
        except TooFewRowsError:
            return math.inf
        return _separation(random, start)

    for draw in (_gaussian, _uniform):
        gaps = [found - random_separation(draw)]
        while len(gaps) < _MOST_DRAWS and 0 < fmean(gaps) < 2 * margin:  # Too close to call.
            gaps.append(found - random_separation(draw))
        if not fmean(gaps) > margin:
            return False
    return True


def _separation(points: Points, centers: Floats) -> float:
    """The log of the scatter between clusters over the scatter within them."""
    space = Space(points)
    total, within = (space.step(each, HARD).objective for each in (mean_center(points), centers))
    if min(within, total - within) <= 0:
        return math.inf if within <= 0 else -math.inf
    return math.log((total - within) / within)


def _gaussian(numbers: Floats, rng: np.random.Generator) -> Floats:
    # The covariance is matched exactly, since chance differences in it would swamp a small gap.
    shape = np.linalg.qr(numbers, mode="r")
    noise = rng.standard_normal((len(numbers), len(shape)))
    cloud: Floats = np.linalg.qr(noise - noise.mean(axis=0)).Q @ shape
    return cloud


def _uniform(numbers: Floats, rng: np.random.Generator) -> Floats:
    noise = rng.random(numbers.shape)
    noise -= noise.mean(axis=0)
    box: Floats = noise * np.sqrt((numbers**2).sum(axis=0) / (noise**2).sum(axis=0))
    return box
