"""Spectral fuzzy clustering on a table, with its own search for the number of clusters."""

import dataclasses
import math
from dataclasses import replace
from typing import cast

import numpy as np

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Cost, Count, Fitted, Fitter, Method, NewRows, Scored, alternative
from softmeans.schemas.fit import ClusterRange
from softmeans.schemas.model import Matrix
from softmeans.schemas.spectral import (
    Graph,
    KernelCenters,
    SpectralCandidate,
    SpectralFields,
    SpectralModel,
    SpectralParameters,
    SpectralRequest,
    SpectralResult,
    SpectralSelection,
)
from softmeans.work import Task
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.fitting import automatic_tolerance
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.spectral.eigengap import MISFIT_OF_CLEAR_CLUSTERS, choose_count
from softmeans_algorithms.spectral.embedding import unit_rows
from softmeans_algorithms.spectral.fitting import SpectralFit, fit
from softmeans_algorithms.spectral.nodes import most_nodes
from softmeans_algorithms.spectral.variants import (
    MOST_CLUSTERS,
    EuclideanMetric,
    KernelMetric,
    SpectralOptions,
)

_TUNING = {option.name for option in dataclasses.fields(SpectralOptions)} - {"embedding"}
# Distances to the nearest rows have a longer tail than distances to a center.
_WIDER_FENCE = 2
_BYTES_A_NODE = 50_000  # The banded factor or the kernel matrix, and a graph.
_BYTES_A_NUMBER = 100  # An edge in the making, or a coordinate on its way to JSON.


class SpectralFitter(Fitter[SpectralRequest]):
    def __init__(self, task: Task[SpectralRequest], limits: Limits) -> None:
        super().__init__(task, limits)
        _check_counts(self.request)
        embedding = _own_embedding(self.request, task.table.rows, limits.max_clusters)
        kept = self.encoded.kept
        tuning = self.request.model_dump(include=_TUNING)
        self._options = SpectralOptions(
            embedding=embedding if embedding is None or kept is None else embedding[kept],
            **{name: value for name, value in tuning.items() if value != "auto"},
        )

    def tolerance(self, clusters: int) -> float:
        rotating = 2 * clusters**2  # Each row's embedding, and its part in the next rotation.
        return automatic_tolerance(self.encoded.points, clusters, rotating)

    def cost(self, clusters: int) -> Cost:
        rows, columns = self.encoded.points.rows, self.encoded.points.dimensions
        if self._options.embedding is not None:
            clusters = self._options.embedding.shape[1]
        nodes = min(rows, self._options.landmarks or most_nodes(clusters))
        seconds = (nodes * 1.5e-5 + rows * 1e-6) * (1 + clusters / 10 + columns / 20)
        floats = rows * (3 * columns + 4 * clusters + 8) + 10 * nodes * clusters
        numbers_a_node = columns + (self._options.neighbors or 0)
        graph = nodes * (_BYTES_A_NODE + _BYTES_A_NUMBER * numbers_a_node)
        if self._options.embedding is not None:  # Every row is then a node.
            seconds += rows**2 * columns * 1e-10
            graph += rows * _BYTES_A_NUMBER * (columns + clusters)
        return Cost(seconds, 8 * floats + graph)

    def choose_count(self, counts: range | None, options: FitOptions, monitor: Monitor) -> Count:
        if self._options.embedding is not None:
            return Count(self._options.embedding.shape[1])
        found = choose_count(
            self.encoded.points, counts, options, self._options, monitor, self.max_clusters
        )
        others = [each for each in found.candidates if each.clusters != found.clusters]
        others = sorted(others, key=lambda each: (each.has_splinters, -each.score))[:3]
        rows = self.encoded.points.rows
        selection: SpectralSelection = {
            "clusters": found.clusters,
            "min": found.counts[0],
            "max": found.counts[-1],
            "rows": found.nodes,
            "clear_structure": found.clear_structure,
            "candidates": [
                SpectralCandidate(
                    clusters=each.clusters,
                    eigengap=each.eigengap,
                    misfit=each.misfit,
                    has_splinters=each.has_splinters,
                    score=each.score,
                )
                for each in found.candidates
            ],
            "reason": f"The neighbour graph falls most clearly into {found.clusters} parts.",
            "alternatives": [
                alternative(each.clusters, each.shares, rows) for each in sorted(others)
            ],
        }
        return Count(found.clusters, selection)

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        found = fit(self.encoded.points, options, self._options, monitor)
        (extension, guide), graph_parameters = found.model, found.embedding.graph_parameters
        metric, points = guide.metric, self.encoded.points
        kernel = metric if isinstance(metric, KernelMetric) else None
        projection = metric.projection if isinstance(metric, EuclideanMetric) else None
        model = SpectralModel.model_construct(
            **self.shared_model_fields(found.partition, _WIDER_FENCE),
            algorithm="spectral",
            nodes=_in_place(extension.nodes),
            embedding=_in_place(extension.embedding),
            rotation=guide.rotation.tolist(),
            strength=guide.strength,
            projection=None if projection is None else projection.tolist(),
            kernel=None if kernel is None else _kernel_centers(kernel),
        )
        parameters = SpectralParameters(
            guidance=found.guidance,
            neighbors=graph_parameters.neighbors if graph_parameters else None,
            sharpness=graph_parameters.sharpness if graph_parameters else None,
            sharing=graph_parameters.sharing if graph_parameters else None,
            landmarks=len(extension.nodes) if found.nodes.are_landmarks else None,
            dimensions=None if projection is None else projection.shape[1],
            kernel_width=kernel.width if kernel else None,
            embedding="graph" if self._options.embedding is None else "given",
        )
        in_own_units = (
            None if projection is None else (projection * points.factor[:, None]).tolist()
        )
        fields = SpectralFields(graph=_graph(found), projection=in_own_units)
        is_clean = found.embedding.alignment.misfit < MISFIT_OF_CLEAR_CLUSTERS and bool(
            graph_parameters
        )
        judged_in = _in_embedding(found, points.weights)
        return Fitted(
            found.partition, model, parameters, fields, judged_in=judged_in, is_clean_cut=is_clean
        )

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        own = self._options.embedding
        spectral = replace(self._options, embedding=None if own is None else own[rows])
        found = fit(self.encoded.points.take(rows), options, spectral, monitor)
        return found.partition.assignment.labels


def _check_counts(request: SpectralRequest) -> None:
    most = _most_clusters(request)
    if most > MOST_CLUSTERS:
        detail = f'`clusters` is {most}; this algorithm takes at most {MOST_CLUSTERS}. Use "fcm".'
        raise InvalidInputError.at("too_many_clusters", detail, field="clusters")
    if isinstance(request.landmarks, int) and request.landmarks < most:
        detail = f"`landmarks` is {request.landmarks}, too few for {most} clusters. Raise it."
        raise InvalidInputError.at("too_few_landmarks", detail, field="landmarks")


def _most_clusters(request: SpectralRequest) -> int:
    """The most clusters that the request itself asks for; 0 if it leaves that open."""
    if isinstance(request.clusters, ClusterRange):
        return request.clusters.max
    return len(request.initial_centers or ()) if request.clusters == "auto" else request.clusters


def _own_embedding(request: SpectralRequest, rows: int, max_clusters: int) -> Floats | None:
    given = request.embedding
    if not isinstance(given, list):
        return None
    columns, most = len(given[0]), min(rows, MOST_CLUSTERS, max_clusters)
    ragged = next((row for row, values in enumerate(given) if len(values) != columns), None)
    if len(given) != rows:
        fault = f"has {len(given)} rows, but the data has {rows}. Give one for each"
    elif ragged is not None:
        fault = f"has {columns} numbers in row 0, but {len(given[ragged])} in row {ragged}"
    elif isinstance(request.clusters, ClusterRange) or _most_clusters(request) not in (0, columns):
        fault = f"has {columns} columns, one for each cluster. Set `clusters` to that, or omit it"
    elif not 2 <= columns <= most:
        fault = f"needs a column for each cluster, from 2 to {most}"
    elif np.linalg.matrix_rank(matrix := unit_rows(np.array(given))) < columns:
        fault = "has columns that repeat or combine the others. Leave those out"
    else:
        return matrix
    raise InvalidInputError.at("bad_embedding", f"`embedding` {fault}.", field="embedding")


def _kernel_centers(kernel: KernelMetric) -> KernelCenters:
    return KernelCenters(
        anchors=_in_place(kernel.anchors),
        width=kernel.width,
        mixes=_in_place(kernel.mixes),
        squared_norms=kernel.squared_norms.tolist(),
    )


def _in_place(array: Floats) -> Matrix:
    """An array stands in for its lists, which may hold millions of numbers: orjson writes both."""
    return cast(Matrix, array)


def _graph(found: SpectralFit) -> Graph | None:
    embedding = found.embedding
    if embedding.graph_parameters is None or embedding.eigenvalues is None:
        return None
    return {
        "nodes": len(embedding.vectors),
        "neighbors": embedding.graph_parameters.neighbors,
        "sharpness": embedding.graph_parameters.sharpness,
        "sharing": embedding.graph_parameters.sharing,
        "components": embedding.components,
        "eigenvalues": embedding.eigenvalues.tolist(),
        "misfit": embedding.alignment.misfit,
    }


def _in_embedding(found: SpectralFit, weights: Floats) -> tuple[Points, Floats]:
    """Concentric rings share a center, so validity is judged where clusters are round."""
    pulls = found.partition.assignment.memberships.T**2
    if len(weights):
        pulls *= weights
    centers = pulls @ found.row_embedding / np.maximum(pulls.sum(axis=1, keepdims=True), 1e-300)
    return Points.from_rows(found.row_embedding, weights), centers


def predict(model: SpectralModel, rows: NewRows) -> Scored:
    return Scored(model.fitted.predict(rows.points, Monitor()))


_TWO_RINGS = [
    [round(radius * turn(2 * math.pi * step / steps), 2) for turn in (math.cos, math.sin)]
    for radius, steps in ((1, 12), (4, 24))
    for step in range(steps)
]

METHOD = Method(
    name="spectral",
    summary="Fuzzy clusters of any shape, guided by a neighbour graph",
    request_type=SpectralRequest,
    result_type=SpectralResult,
    model_type=SpectralModel,
    fitter=SpectralFitter,
    predict=predict,
    example={"data": _TWO_RINGS, "columns": ["x", "y"], "clusters": 2},
)
