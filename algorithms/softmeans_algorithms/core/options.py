"""The options that every method takes, and the ways to number the fitted clusters."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices

Numbering: TypeAlias = Callable[[Floats], Indices]
"""Given fitted centers, the order in which to return them."""

DEFAULT_MAX_ITERATIONS = 300
DEFAULT_TOLERANCE = 1e-5


def ascending(centers: Floats) -> Indices:
    """Order centers by their first coordinate, then their second, and so on."""
    # Rounding keeps the last bits of a tie, such as two shares of 0, from deciding the order.
    extent = np.abs(centers).max(axis=0)
    extent[extent == 0] = 1
    rounded = np.rint(centers / extent * 1e6).tolist()
    return np.array(sorted(range(len(centers)), key=rounded.__getitem__))


def as_fitted(centers: Floats) -> Indices:
    return np.arange(len(centers))


@dataclass(frozen=True)
class FitOptions:
    """None leaves a choice to the method. Centers are in the scaled space of the points."""

    clusters: int
    fuzzifier: float | None = None
    initial_centers: Floats | None = None
    restarts: int | None = None
    seed: int = 0
    max_iterations: int = DEFAULT_MAX_ITERATIONS
    tolerance: float = DEFAULT_TOLERANCE
    # When the points are a sample of rows held elsewhere: from their `Space` to one of all those.
    all_rows: Callable[[Any], Any] | None = None
    numbering: Numbering = ascending
    # Whether the rows are known to have no clusters, so that memberships should not look crisp.
    structureless: bool = False


def aligned_with(reference: Floats) -> Numbering:
    """Give each center the number of the reference center that it is matched with.

    The matching minimises the total squared distance: a linear assignment problem.
    The reference is in the same scaled space, with NaN for coordinates that it does not know.
    The counts may differ: a center left without a partner, or whose partner's number is beyond
    the last cluster, takes the lowest free number.
    """
    return functools.partial(_matched_order, reference)


def _matched_order(reference: Floats, centers: Floats) -> Indices:
    # Imported here because scipy.optimize would slow every start of the server.
    from scipy.optimize import linear_sum_assignment

    default = ascending(centers)
    ordered = centers[default]
    gaps = [np.nansum((ordered - center) ** 2, axis=1) for center in reference]
    numbers, partners = linear_sum_assignment(gaps)
    in_range = numbers < len(centers)

    order = np.full(len(centers), -1)
    order[numbers[in_range]] = partners[in_range]
    order[order < 0] = np.setdiff1d(np.arange(len(centers)), order)
    return default.take(order)
