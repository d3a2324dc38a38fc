"""What an algorithm provides in order to be served, and the defaults that it may keep."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from softmeans.encoding import Blanks, Encoded, apply_encoding, encode
from softmeans.limits import Limits
from softmeans.schemas.fit import ClusterRange, FitBody, FitRequest
from softmeans.schemas.model import MODEL_FORMAT_VERSION, ModelDocument, SharedModelFields
from softmeans.schemas.result import (
    Alternative,
    Candidate,
    CenterRows,
    MethodFields,
    Selection,
    Validity,
)
from softmeans.schemas.spectral import SpectralSelection
from softmeans.tables.table import Table
from softmeans.work import Task
from softmeans_algorithms.analysis import validity
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.fitting import automatic_tolerance
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.outliers import outlier_limits
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Notice, Partition
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.starts import PASSES_A_START, USUAL_RESTARTS
from softmeans_algorithms.core.sweep import pass_cost
from softmeans_algorithms.linguistic.cuts import FuzzyRows
from softmeans_algorithms.selection import search
from softmeans_algorithms.selection.search import Search
from softmeans_algorithms.viewpoints.rules import Overlap

Request = TypeVar("Request", bound=FitRequest)
Model = TypeVar("Model", bound=ModelDocument)

_SECONDS_A_MULTIPLY_ADD = 7e-11
_SECONDS_AN_ITERATION = 5e-5
_USUAL_ITERATIONS = 20
_COARSE, _COARSE_ITERATIONS = 1e-3, 8  # A tolerance, and the passes that it usually takes.
_USUAL_SEARCH_SIZE = 20
_ROWS_FOR_STARTS = 4096
_COPIES_OF_THE_CENTERS = 40
_BYTES_A_ROW = 32
_COPIES_OF_THE_SAMPLE, _SAMPLE_CELLS = 4, 1 << 22


class Count(NamedTuple):
    """The number of clusters to fit, and how it was chosen."""

    clusters: int
    selection: Selection | SpectralSelection | None = None
    notices: tuple[Notice, ...] = ()


def search_size(counts: range | None) -> int:
    """The number of clusters at which one fit costs about what the search and its fit will."""
    return _USUAL_SEARCH_SIZE if counts is None else counts[-1]


def alternative(clusters: int, shares: Sequence[float], rows: int) -> Alternative:
    ends = np.rint(np.cumsum(sorted(shares, reverse=True)) * rows).astype(int)
    return Alternative(clusters=clusters, sizes=np.diff(ends, prepend=0).tolist())


def validity_of(indices: validity.Validity) -> Validity:
    return Validity(
        partition_coefficient=indices.partition_coefficient,
        partition_entropy=indices.partition_entropy,
        xie_beni=indices.xie_beni,
        fukuyama_sugeno=indices.fukuyama_sugeno,
        fuzzy_silhouette=indices.fuzzy_silhouette,
        calinski_harabasz=indices.calinski_harabasz,
        least_center_distance=indices.least_center_distance,
    )


def _count_of(found: search.Selection, clear: bool, rows: int) -> Count:
    reason = (
        f"The density dips between {found.clusters} groups, and no finer split has such dips."
        if found.apart and clear
        else f"No groups are clearly apart, so this is a convenient split: of the counts "
        f"tried, {found.clusters} clusters best keep neighbouring rows together."
    )
    chosen: Selection = {
        "clusters": found.clusters,
        "min": found.counts[0],
        "max": found.counts[-1],
        "elbows": found.elbows,
        "rows": found.rows,
        "fuzzifier": found.fuzzifier,
        "clear_structure": clear,
        "candidates": [
            Candidate(
                **validity_of(each),
                clusters=each.clusters,
                elbow=each.elbow,
                separation=each.separation,
                score=each.score,
            )
            for each in found.candidates
        ],
        "reason": reason,
        "alternatives": [
            alternative(each.clusters, each.shares, rows) for each in found.alternatives
        ],
    }
    return Count(found.clusters, chosen)


@dataclass(frozen=True)
class Fitted:
    """A partition of the encoded points, and what the method adds to the shared result."""

    partition: Partition
    model: ModelDocument
    parameters: MethodFields = field(default_factory=MethodFields)  # Its own options, as resolved.
    fields: MethodFields = field(default_factory=MethodFields)  # In the user's units.
    row_arrays: dict[str, np.ndarray] = field(default_factory=dict)  # See work.Clustering.
    centers: CenterRows | None = None  # In the user's units, where unscaling would round them.
    # The points and centers to measure validity on, where they are not the encoded ones.
    judged_in: tuple[Points, Floats] | None = None
    is_clean_cut: bool = False  # Whether the fit itself shows that its clusters are apart.
    profiled: Encoded | None = None  # The columns for profiles, where there are more to describe.


class NewRows(NamedTuple):
    """A table's rows as a model reads them. Once they are read, scoring them cannot fail."""

    points: Points  # Where they lie beside the model's `scaled_centers`.
    notices: tuple[Notice, ...]
    blanks: Blanks
    fuzzy: FuzzyRows | None = None

    def take(self, rows: Indices) -> "NewRows":
        """A copy of the given rows, whose positions ascend."""
        if len(rows) == self.points.rows:
            return self
        fuzzy = self.fuzzy and self.fuzzy.take(rows)
        return NewRows(self.points.take(rows), self.notices, self.blanks.take(rows), fuzzy)


@dataclass(frozen=True)
class Scored:
    """New rows against a model."""

    assignment: Assignment
    row_arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # For rules: scaled bounds to go with "membership_bounds", and what users called the clusters.
    center_bounds: tuple[Floats, Floats] | None = None
    cluster_names: tuple[str | None, ...] = ()
    overlaps: Mapping[str, Overlap] = field(default_factory=dict)  # By the column to estimate.


class Cost(NamedTuple):
    seconds: float
    memory: int


class Fitter(ABC, Generic[Request]):
    """One request's fit. Making one checks all that can be checked cheaply, and computes little."""

    search_type: type[Search] = Search

    def __init__(self, task: Task[Request], limits: Limits) -> None:
        self.request = task.request
        self.encoded = self.encode(task, limits)
        self.max_clusters = limits.max_clusters
        self._search: Search | None = None

    def encode(self, task: Task[Request], limits: Limits) -> Encoded:
        """The columns as `features`, `centers` and `profiles` show them."""
        return encode(task.table, task.request, categories=False, limits=limits)

    def tolerance(self, clusters: int) -> float:
        """What "auto" stands for."""
        return automatic_tolerance(self.encoded.points, clusters)

    def cost(self, clusters: int) -> Cost:
        points = self.encoded.points
        request = self.request
        restarts = USUAL_RESTARTS if request.restarts == "auto" else request.restarts
        iterations = request.max_iterations if request.tolerance == 0 else _USUAL_ITERATIONS
        if request.tolerance == "auto" and self.tolerance(clusters) > _COARSE:
            iterations = _COARSE_ITERATIONS
        passes = iterations + restarts * PASSES_A_START * min(1, _ROWS_FOR_STARTS / points.rows)
        floats = clusters * (points.rows + _COPIES_OF_THE_CENTERS * points.width)
        floats += points.dimensions * min(points.rows, 8 * _ROWS_FOR_STARTS)
        seconds = passes * pass_cost(points, clusters) * _SECONDS_A_MULTIPLY_ADD
        seconds /= 2 if points.is_single else 1
        seconds += iterations * _SECONDS_AN_ITERATION
        floats += _COPIES_OF_THE_SAMPLE * min(
            _SAMPLE_CELLS, points.width * min(points.rows, _ROWS_FOR_STARTS)
        )
        return Cost(seconds, 8 * floats + _BYTES_A_ROW * points.rows)

    def choose_count(self, counts: range | None, options: FitOptions, monitor: Monitor) -> Count:
        """Pick the number of clusters from `counts`, or from any that suit the data."""
        found, rows = self.search(monitor), self.encoded.points.rows
        each = isinstance(self.request.clusters, ClusterRange)
        chosen = found.selection(
            counts or self.open_counts(monitor), options.fuzzifier, fit_all=each
        )
        return _count_of(chosen, found.is_clear(chosen.clusters), rows)

    def open_counts(self, monitor: Monitor) -> range:
        return self.search(monitor).automatic_counts[: self.max_clusters - 1]

    @property
    def fixed_clusters(self) -> int:
        """How many of the first clusters stand however few rows they get."""
        return len(self.request.initial_centers or ())

    def search(self, monitor: Monitor) -> Search:
        """What is known of the rows' groups so far. It answers to `monitor` from now on."""
        if self._search is None:
            asked, points = self.request.clusters, self.search_points()
            most = asked.max if isinstance(asked, ClusterRange) else 0 if asked == "auto" else asked
            share = self.request.least_share(points.rows)
            self._search = self.search_type(points, monitor, share, min(most, points.rows))
        self._search.monitor = monitor
        return self._search

    def search_points(self) -> Points:
        """The rows, placed so that the plain distance is the method's own."""
        return self.encoded.points

    def use_rows(self, encoded: Encoded) -> None:
        """Carry on with the same rows under other weights."""
        self.encoded, self._search = encoded, None

    def shared_model_fields(self, partition: Partition, fence: float = 1) -> SharedModelFields:
        """For `model_construct`: a fit's own model needs no validation.

        `fence` widens the limits beyond which a row is an outlier.
        """
        return SharedModelFields(
            format_version=MODEL_FORMAT_VERSION,
            encoding=self.encoded.encoding,
            fuzzifier=partition.fuzzifier,
            scaled_centers=partition.centers.tolist(),
            outlier_limits=(fence * outlier_limits(partition.assignment)).tolist(),
        )

    @abstractmethod
    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        """Fit, with the clusters in the order of `options.numbering`."""

    @abstractmethod
    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        """The labels from a fresh fit of some of the rows, to judge stability by."""


def _read(model: ModelDocument, table: Table, absent: Collection[str]) -> NewRows:
    encoded = apply_encoding(model.encoding, table, absent)
    return NewRows(encoded.points, encoded.notices, encoded.blanks)


def _euclidean_distance(model: ModelDocument, rows: NewRows, cluster: int) -> np.ndarray:
    return Space(rows.points).assign(model.centers[[cluster]], model.fuzzifier)[0].distances


@dataclass(frozen=True)
class Method(Generic[Request, Model]):
    name: str
    summary: str
    request_type: type[Request]
    result_type: type[Mapping[str, object]]  # A `Result`.
    model_type: type[Model]
    fitter: Callable[[Task[Request], Limits], Fitter[Request]]
    predict: Callable[[Model, NewRows], Scored]
    example: dict[str, Any]
    # Reads a table for a model. The named features are absent from it, and count as blanks.
    read: Callable[[Model, Table, Collection[str]], NewRows] = _read
    # How far each row lies from one cluster's center, unsquared.
    distance_to: Callable[[Model, NewRows, int], np.ndarray] = _euclidean_distance
    # The kinds of column for which it is the choice when the user names no algorithm.
    suits: frozenset[str] = frozenset()
    # Requests that, with the example, reach every kernel when they are fitted and predicted.
    warm_ups: tuple[dict[str, Any], ...] = ()

    @cached_property
    def body_type(self) -> type[FitBody]:
        """The request with its rows, as the method's own route takes it."""
        options = self.request_type
        return type(options.__name__, (options, FitBody), {"__doc__": options.__doc__})
