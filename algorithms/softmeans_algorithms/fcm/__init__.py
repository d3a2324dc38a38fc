"""Fuzzy c-means (Dunn, 1973; Bezdek, 1981)."""

from softmeans_algorithms.core.fitting import fit_centers
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.core.space import Space


def fit(points: Points, options: FitOptions, monitor: Monitor) -> Partition:
    return fit_centers(Space(points), options, monitor)
