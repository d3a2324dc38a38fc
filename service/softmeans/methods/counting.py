"""Choosing the number of clusters for a fit."""

from typing import Any, NamedTuple

from softmeans_algorithms.analysis.selection import Selection, choose_count
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice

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
    return count_of(choose_count(points, counts, options, monitor))


def count_of(found: Selection) -> Count:
    selection = {
        "clusters": found.clusters,
        "min": found.counts[0],
        "max": found.counts[-1],
        "elbows": found.elbows,
        "rows": found.rows,
        "fuzzifier": found.fuzzifier,
        "clear_structure": found.clear_structure,
        "candidates": [vars(candidate) for candidate in found.candidates],
    }
    return Count(found.clusters, found.centers, selection, found.notices)
