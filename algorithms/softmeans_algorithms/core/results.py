"""What a fit returns, and the error that it raises when it cannot."""

from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from softmeans_algorithms.core.arrays import Codes, Floats

NOISE_LABEL = -1

TraceEntry: TypeAlias = dict[str, float]
"""`iteration`, `objective` and `shift`, and whatever else the method follows."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a result that is still usable."""

    code: str
    message: str


class Assignment(NamedTuple):
    """Rows scored against a fitted model."""

    memberships: Floats  # rows × clusters. A fit of float32 rows keeps them in float32.
    labels: Codes
    distances: NDArray[np.float32]  # How far, unsquared, each row lies from its cluster.

    @classmethod
    def empty(cls, rows: int, clusters: int, precision: DTypeLike = np.float64) -> Self:
        memberships = np.empty((rows, clusters), precision)
        return cls(memberships, np.empty(rows, np.int32), np.empty(rows, np.float32))


@dataclass(frozen=True)
class Partition:
    """A finished fit. The assignment and the objective belong to these very centers."""

    centers: Floats
    assignment: Assignment
    fuzzifier: float
    objective: float
    converged: bool
    iterations: int
    restarts: int
    trace: tuple[TraceEntry, ...]
    notices: tuple[Notice, ...]


class FitError(Exception):
    """The data and options cannot be fitted. The message tells a user what to change."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
