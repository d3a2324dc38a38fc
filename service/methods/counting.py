"""Choosing the number of clusters for a fit."""

from typing import Any, NamedTuple

from algorithms.core.arrays import Floats
from algorithms.core.monitor import Monitor
from algorithms.core.options import FitOptions
from algorithms.core.points import Points
from algorithms.core.results import Notice

_USUAL_SEARCH_SIZE = 20


class Count(NamedTuple):
    clusters: int
    centers: Floats | None = None  # To start the fit from.
    selection: dict[str, Any] | None = None  # The result's field.
    notices: tuple[Notice, ...] = ()


def search_size(counts: range | None) -> int:
    """The number of clusters at which one fit costs about what the search and its fit will."""
    return _USUAL_SEARCH_SIZE if counts is None else counts[-1]


def search_count(
    points: Points, counts: range | None, options: FitOptions, monitor: Monitor
) -> Count:
    from algorithms.analysis.selection import choose_count

    found = choose_count(points, counts, options, monitor)
    return Count(found.clusters, found.centers, None, found.notices)
