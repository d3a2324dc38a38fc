"""Tests whether k-means divides the rows any better than it divides random ones.

This is the gap statistic (Tibshirani, Walther and Hastie, 2001) at one count, against two kinds of
random table: a Gaussian cloud with the rows' covariance, and independent columns without peaks.
"""

import math
from collections.abc import Callable
from statistics import fmean

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.kmeans import StartConstraints, kmeans_plusplus, lloyd
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.sampling import unweighted_sample
from softmeans_algorithms.core.space import mean_center
from softmeans_algorithms.core.sweep import NO_ASSIGNMENT

# Plain groups show in a glance at a few rows. Only doubtful ones get the larger sample.
_GLANCE_ROWS, _ROWS, _ROWS_A_CLUSTER = 96, 1024, 4
_STARTS, _SEEDING_TRIALS, _PASSES = 3, 3, 8
# k-means has many more local optima on categories, and a lucky start would pass for structure.
_STARTS_ON_CATEGORIES, _LUCK_ON_CATEGORIES = 12, 0.1
_CLUSTERS_FOR_ALL_STARTS = 16  # Among more, a start's luck averages out.
_MOST_DRAWS = 4
# By chance alone, data beats random data by up to _LUCK + _SAMPLING_ERROR / √(rows × columns): the
# first for the local optima of k-means. Both were set by simulating uniform and Gaussian tables.
_LUCK, _SAMPLING_ERROR, _MOST_COLUMNS = 0.07, 2.3, 6
_PLAIN_LEAD = 2.5
_FEW_VALUES = 10


def has_structure(points: Points, clusters: int, monitor: Monitor) -> bool:
    """Whether that many clusters beat those of both kinds of random table by more than chance.

    If time runs out, the rows get the benefit of the doubt.
    """
    if monitor.out_of_time:
        return True
    few = max(_GLANCE_ROWS, _ROWS_A_CLUSTER * clusters)
    if points.rows > 2 * few:
        glance = _GapTest(unweighted_sample(points, few), clusters, 1, monitor)
        if glance.leads_by(_PLAIN_LEAD, most_draws=1):
            return True
    sample = unweighted_sample(points, max(_ROWS, 2 * few))
    starts = _STARTS_ON_CATEGORIES if len(points.codes) else _STARTS
    starts = min(starts, math.ceil(starts * _CLUSTERS_FOR_ALL_STARTS / clusters))
    return _GapTest(sample, clusters, starts, monitor).leads_by(1, _MOST_DRAWS)


class _GapTest:
    """Random tables have the sample's blanks, and its categories shuffled."""

    def __init__(self, sample: Points, clusters: int, starts: int, monitor: Monitor) -> None:
        self._monitor, self._rng = monitor, np.random.default_rng(0)
        self._draws = self._rng.random((starts, clusters, _SEEDING_TRIALS))
        self._mean, columns = mean_center(sample), sample.dimensions
        self._numbers = (sample.numbers() - self._mean[0, :columns]).T.copy()
        self._mean[0, :columns] = 0
        self._table = sample._replace(
            columns=np.arange(columns), offset=np.zeros(columns), factor=np.ones(columns)
        )
        self._found = self._contrast(self._numbers, sample.codes)

        self._blanks = np.isnan(self._numbers) if sample.has_blanks else None
        if self._blanks is not None:  # Stretched, to make up the variance that the blanks lack.
            filled = np.maximum(1 - self._blanks.mean(axis=1, keepdims=True), 1e-9)
            self._numbers = np.nan_to_num(self._numbers) / np.sqrt(filled)
        lengths = np.hypot.reduce(sample.values[sample.columns], initial=0)
        self._is_on_a_sphere = columns > 2 and np.ptp(lengths) < 1e-4 * lengths.max()

    def leads_by(self, multiple: float, most_draws: int) -> bool:
        """Whether the sample beats each kind of table by this multiple of what chance allows."""
        columns = min(self._table.dimensions + len(self._table.codes), _MOST_COLUMNS)
        luck = _LUCK_ON_CATEGORIES if len(self._table.codes) else _LUCK
        needed = multiple * (luck + _SAMPLING_ERROR / math.sqrt(self._table.rows * columns))
        for draw in (_gaussian, _independent):
            leads: list[float] = []
            while not leads or (len(leads) < most_draws and 0 < fmean(leads) < 2 * needed):
                if self._monitor.out_of_time:
                    return True
                leads.append(self._lead_over(draw))  # Again, while it is too close to call.
            if not fmean(leads) > needed:
                return False
        return True

    def _lead_over(self, draw: Callable[[Floats, np.random.Generator], Floats]) -> float:
        numbers, codes = draw(self._numbers, self._rng), self._table.codes
        if self._is_on_a_sphere:  # As rows are that were scaled to one length.
            radius = np.sqrt((self._numbers**2).sum(axis=0).mean())
            numbers *= radius / np.maximum(np.linalg.norm(numbers, axis=0), 1e-300)
        if self._blanks is not None:
            numbers[self._blanks] = np.nan
        return self._found - self._contrast(numbers, self._rng.permuted(codes, axis=1))

    def _contrast(self, numbers: Floats, codes: Codes) -> float:
        """The log of the scatter between clusters over the scatter within them."""
        self._monitor.report("starting")
        table, none = self._table._replace(values=numbers, codes=codes), self._mean[:0]
        total, within = lloyd(table, none, self._mean.copy(), 1, NO_ASSIGNMENT), math.inf
        for draws in self._draws:
            centers = np.empty((len(draws), table.width))
            placed = kmeans_plusplus(
                table, StartConstraints(none, none, self._mean[0]), draws, centers
            )
            within = min(within, lloyd(table, none, centers[:placed], _PASSES, NO_ASSIGNMENT))
            if self._monitor.out_of_time:
                break
        return math.log(max(total - within, 1e-300)) - math.log(max(within, 1e-9 * total, 1e-300))


def _gaussian(numbers: Floats, rng: np.random.Generator) -> Floats:
    """Random signs and a Hartley transform mix the rows, and keep their covariance exactly."""
    mixed = np.fft.fft(numbers * np.sign(rng.random(numbers.shape[1]) - 0.5), norm="ortho")
    cloud: Floats = mixed.real + mixed.imag
    return cloud


def _independent(numbers: Floats, rng: np.random.Generator) -> Floats:
    """Uniform columns of the same variances. Flags and ratings are shuffled, as categories are."""
    box = rng.random(numbers.shape)
    box -= box.mean(axis=1, keepdims=True)
    box *= np.sqrt((numbers**2).sum(axis=1) / np.maximum((box**2).sum(axis=1), 1e-300))[:, None]
    distinct = 1 + np.count_nonzero(np.diff(np.sort(numbers)), axis=1)
    if (few := distinct <= min(_FEW_VALUES, numbers.shape[1] // 2)).any():
        box[few] = rng.permuted(numbers[few], axis=1)
    return box
