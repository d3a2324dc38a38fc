"""The options that every method takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices

Numbering: TypeAlias = Callable[[Floats], Indices]
"""Given fitted centers, the order in which to return them."""

DEFAULT_MAX_ITERATIONS = 300
DEFAULT_TOLERANCE = 1e-5


def ascending(centers: Floats) -> Indices:
    """Order centers by their first coordinate, then their second, and so on."""
    # Rounding keeps the last bits of a tie, such as two shares of 0, from deciding the order.
    reach = np.abs(centers).max(axis=0)
    reach[reach == 0] = 1
    rounded = np.rint(centers / reach * 1e6).tolist()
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
    numbering: Numbering = ascending
