"""Whether clusters are any better than those that k-means finds in data that has none."""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np

from softmeans_algorithms.analysis.hierarchy import hierarchy
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.memberships import HARD
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space, mean_center

_MOST_DRAWS = 4
# By chance alone, data beats random data by up to about _LUCK + _SAMPLING_ERROR / √rows: the first
# for the local optima of k-means. Both were set by simulating uniform and Gaussian tables.
_LUCK = 0.07
_SAMPLING_ERROR = 3.0


def has_structure(
    points: Points, centers: Floats, rng: np.random.Generator, monitor: Monitor
) -> bool:
    """Whether these k-means centers beat those of both a Gaussian cloud and a uniform box.

    This is the gap statistic at one count. The cloud has the covariance of the numbers and the box
    has their variances. In both, each category is shuffled and the blanks stay where they are.
    """
    found = _contrast(points, centers)

    weights = points.row_weights()
    weights = weights / weights.max()
    numbers = points.numbers() - mean_center(points)[0, : points.dimensions]
    blanks = np.isnan(numbers)
    # Weighted, and with the variance that the blanks lack made up, these have the covariance.
    filled = np.maximum(weights @ ~blanks, 1e-300) / points.rows
    numbers = np.where(blanks, 0, numbers) * np.sqrt(weights[:, None] / filled)
    shape = np.asarray(np.linalg.qr(numbers, mode="r"))
    margin = _chance_gap(shape, rows=weights.sum() ** 2 / (weights @ weights))

    def random_contrast(draw: Callable[[Floats, int, np.random.Generator], Floats]) -> float:
        rows = rng.choice(points.rows, points.rows, p=weights / weights.sum())
        codes = points.codes[:, rows] if len(points.weights) else points.codes
        random = Points.from_columns(
            np.where(blanks, np.nan, draw(shape, points.rows, rng)).T,
            has_blanks=points.has_blanks,
            codes=rng.permuted(codes, axis=1),
            level_counts=np.diff(points.level_starts),
            code_weights=points.code_weights,
        )
        tree = hierarchy(random, len(centers), rng, monitor)
        return _contrast(random, tree.cut(min(len(centers), len(tree.scatter))).centers)

    for draw in (_gaussian, _uniform):
        gaps = [found - random_contrast(draw)]
        while len(gaps) < _MOST_DRAWS and 0 < fmean(gaps) < 2 * margin:  # Too close to call.
            gaps.append(found - random_contrast(draw))
        if not fmean(gaps) > margin:
            return False
    return True


def _contrast(points: Points, centers: Floats) -> float:
    """The log of the scatter between clusters over the scatter within them."""
    space = Space(points)
    total, within = (space.step(each, HARD).objective for each in (mean_center(points), centers))
    if min(within, total - within) <= 0:
        return math.inf if within <= 0 else -math.inf
    return math.log((total - within) / within)


def _chance_gap(shape: Floats, rows: float) -> float:
    """Chance counts for most when the numbers lie along one line, with nothing to average it."""
    variances = np.linalg.svd(shape, compute_uv=False) ** 2
    along_a_line = variances[0] / variances.sum() if variances.any() else 1.0
    return (_LUCK + _SAMPLING_ERROR / math.sqrt(rows)) * (1 + float(along_a_line)) / 2


def _gaussian(shape: Floats, rows: int, rng: np.random.Generator) -> Floats:
    # The covariance is matched exactly, since chance differences in it would swamp a small gap.
    noise = rng.standard_normal((rows, len(shape)))
    cloud: Floats = np.linalg.qr(noise - noise.mean(axis=0)).Q @ shape
    return cloud


def _uniform(shape: Floats, rows: int, rng: np.random.Generator) -> Floats:
    noise = rng.random((rows, shape.shape[1]))
    noise -= noise.mean(axis=0)
    box: Floats = noise * np.sqrt((shape**2).sum(axis=0) / (noise**2).sum(axis=0))
    return box
