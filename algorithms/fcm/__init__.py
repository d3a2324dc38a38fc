"""Fuzzy c-means."""

from algorithms.core.fitting import fit_centers
from algorithms.core.monitor import Monitor
from algorithms.core.options import FitOptions
from algorithms.core.points import Points
from algorithms.core.results import Partition
from algorithms.core.space import Space


def fit(points: Points, options: FitOptions, monitor: Monitor) -> Partition:
    return fit_centers(Space(points), options, monitor)
