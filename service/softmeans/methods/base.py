"""What an algorithm provides in order to be served."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from softmeans.encoding import Encoded, apply_encoding, encode
from softmeans.limits import Limits
from softmeans.methods.counting import Count, search_count
from softmeans.schemas.fit import FitRequest
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import Result
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Codes, Flags, Floats, Indices
from softmeans_algorithms.core.kmeans import PASSES_A_START, USUAL_RESTARTS
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Notice, Partition
from softmeans_algorithms.core.sweep import pass_cost

Request = TypeVar("Request", bound=FitRequest)
Model = TypeVar("Model", bound=ModelDocument)

_SECONDS_A_MULTIPLY_ADD = 7e-11
_SECONDS_AN_ITERATION = 5e-5
_USUAL_ITERATIONS = 20
_ROWS_FOR_STARTS = 4096
_COPIES_OF_THE_CENTERS = 40
_BYTES_A_ROW = 32


@dataclass(frozen=True)
class Brief(Generic[Request]):
    """What a fitter is given."""

    request: Request
    table: Table
    references: Mapping[str, ModelDocument]  # By job id.
    limits: Limits


@dataclass(frozen=True)
class Fitted:
    """A partition of the encoded points, and what the method adds to the shared result."""

    partition: Partition
    parameters: dict[str, Any] = field(default_factory=dict)  # Its own options, as resolved.
    fields: dict[str, Any] = field(default_factory=dict)  # In the user's units.
    row_arrays: dict[str, np.ndarray] = field(default_factory=dict)  # See work.Outcome.
    model_fields: dict[str, Any] = field(default_factory=dict)
    # The points and centers to measure validity on, where they are not the encoded ones.
    judged_in: tuple[Points, Floats] | None = None
    profiled: Encoded | None = None  # The columns for profiles, where there are more to describe.
    outlier_limits: Floats | None = None  # Where the usual fence does not suit its distances.


@dataclass(frozen=True)
class Scored:
    """New rows against a model."""

    assignment: Assignment
    notices: tuple[Notice, ...]
    blanks: Mapping[str, Flags]  # The blank rows of each feature that has any.
    row_arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # For rules: scaled bounds to go with "membership_bounds", and what users called the clusters.
    center_bounds: tuple[Floats, Floats] | None = None
    cluster_names: tuple[str | None, ...] = ()


class Cost(NamedTuple):
    seconds: float
    memory: int


class Fitter(ABC, Generic[Request]):
    """One request's fit. Making one checks all that can be checked cheaply, and computes little."""

    def __init__(self, brief: Brief[Request]) -> None:
        self.request = brief.request
        self.encoded = self.encode(brief)

    def encode(self, brief: Brief[Request]) -> Encoded:
        """The columns as `features`, `centers` and `profiles` show them."""
        return encode(brief.table, brief.request, categories=False, limits=brief.limits)

    def cost(self, clusters: int) -> Cost:
        points = self.encoded.points
        request = self.request
        restarts = USUAL_RESTARTS if request.restarts == "auto" else request.restarts
        iterations = request.max_iterations if request.tolerance == 0 else _USUAL_ITERATIONS
        passes = iterations + restarts * PASSES_A_START * min(1, _ROWS_FOR_STARTS / points.rows)
        floats = clusters * (points.rows + _COPIES_OF_THE_CENTERS * points.width)
        floats += points.dimensions * min(points.rows, 8 * _ROWS_FOR_STARTS)
        seconds = passes * pass_cost(points, clusters) * _SECONDS_A_MULTIPLY_ADD
        seconds += iterations * _SECONDS_AN_ITERATION
        return Cost(seconds, 8 * floats + _BYTES_A_ROW * points.rows)

    def choose_count(self, counts: range | None, options: FitOptions, monitor: Monitor) -> Count:
        """Pick the number of clusters from `counts`, or from any that suit the data."""
        return search_count(self.encoded.points, counts, options, monitor)

    @abstractmethod
    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        """Fit, with the clusters in the order of `options.numbering`."""

    @abstractmethod
    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        """The labels from a fresh fit of some of the rows, to judge stability by."""


def _encoded_positions(model: ModelDocument, table: Table) -> Points:
    return apply_encoding(model.encoding, table).points


@dataclass(frozen=True)
class Method(Generic[Request, Model]):
    name: str
    summary: str
    request_type: type[Request]
    result_type: type[Result]
    model_type: type[Model]
    fitter: Callable[[Brief[Request]], Fitter[Request]]
    # Scores a table's rows. The named features are absent from it, and count as blanks.
    predict: Callable[[Model, Table, Collection[str]], Scored]
    example: dict[str, Any]
    # Where all of a table's rows lie beside the model's `scaled_centers`, for drawing them.
    positions: Callable[[Model, Table], Points] = _encoded_positions
    # The kinds of column for which it is the choice when the user names no algorithm.
    suits: frozenset[str] = frozenset()
    # Requests that, with the example, reach every kernel when they are fitted and predicted.
    warm_ups: tuple[dict[str, Any], ...] = ()
