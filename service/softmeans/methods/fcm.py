"""Fuzzy c-means on a table, with ellipsoids and a noise cluster on request."""

from dataclasses import replace

import numpy as np

from softmeans.encoding import Encoded, unit_sizes
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Cost, Fitted, Fitter, Method, NewRows, Scored
from softmeans.methods.weighting import standardised_without_outliers
from softmeans.schemas.fcm import (
    FcmFields,
    FcmModel,
    FcmParameters,
    FcmRequest,
    FcmResult,
    MixtureDocument,
)
from softmeans.work import Task
from softmeans_algorithms.core.arrays import Codes, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import NOISE_LABEL, Notice, Partition
from softmeans_algorithms.fcm import mixture, variants
from softmeans_algorithms.fcm.density import dense_sample
from softmeans_algorithms.selection.geometry import ShapeSearch
from softmeans_algorithms.selection.sample import COMPONENTS, MOST_COMPONENTS
from softmeans_algorithms.selection.search import MOST_AUTOMATIC_CLUSTERS, Search

_MIXTURES = ("shared", "gaussian")
_MOST_ELLIPSOID_COLUMNS = 128
_SECONDS_A_GAP = 5e-9
_SECONDS_FOR_VARIANT_STARTS = 0.05
_BYTES_FOR_VARIANT_STARTS = 64 << 20
_COPIES_OF_THE_COVARIANCES = 100


class FcmFitter(Fitter[FcmRequest]):
    def __init__(self, task: Task[FcmRequest], limits: Limits) -> None:
        super().__init__(task, limits)
        if self.request.shape != "sphere" or task.reason is not None:
            self.search_type = ShapeSearch

    @property
    def variant(self) -> variants.Variant:
        return variants.Variant(self.request.shape == "ellipsoid", self.request.noise)

    def encode(self, task: Task[FcmRequest], limits: Limits) -> Encoded:
        encoded = super().encode(task, limits)
        columns = encoded.points.dimensions
        if self.variant.ellipsoids and columns > _MOST_ELLIPSOID_COLUMNS:
            raise InvalidInputError.at(
                "too_many_columns",
                f'`shape: "ellipsoid"` takes up to {_MOST_ELLIPSOID_COLUMNS} columns, and the data '
                f"has {columns:,}. Choose fewer with `features`, or use spheres.",
                field="shape",
            )
        return standardised_without_outliers(encoded) if self.variant.noise else encoded

    def cost(self, clusters: int) -> Cost:
        (seconds, memory), points = super().cost(clusters), self.encoded.points
        if self.variant.ellipsoids:
            seconds *= points.dimensions + 1
            memory += 8 * _COPIES_OF_THE_COVARIANCES * clusters * points.dimensions**2
        if self.request.shape in _MIXTURES:
            axes = min(points.dimensions, COMPONENTS)
            seconds += (
                _SECONDS_A_GAP * clusters * axes * (points.rows + 30 * min(points.rows, 20_000))
            )
            most_axes = min(points.dimensions, MOST_COMPONENTS)
            memory += 8 * _COPIES_OF_THE_COVARIANCES * clusters * most_axes**2
        if self.request.shape != "sphere" or self.variant.noise:
            seconds += _SECONDS_FOR_VARIANT_STARTS
            memory += _BYTES_FOR_VARIANT_STARTS + 8 * points.rows
        return Cost(seconds, memory)

    def search_points(self) -> Points:
        points = self.encoded.points
        return dense_sample(points, MOST_AUTOMATIC_CLUSTERS) if self.variant.noise else points

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        points, fields, document = self.encoded.points, FcmFields(), None
        if self.request.shape in _MIXTURES:
            partition, gaussians = self._fit_mixture(self.search(monitor), options)
            document = MixtureDocument(
                basis=None if gaussians.basis is None else gaussians.basis.tolist(),
                covariances=gaussians.covariances.tolist(),
                shares=gaussians.shares.tolist(),
            )
            covariances = noise = None
            shown = gaussians.covariances if gaussians.basis is None else None
        else:
            partition, covariances, noise = variants.fit(points, self.variant, options, monitor)
            shown = covariances
        if shown is not None:
            with np.errstate(over="ignore"):
                sizes = unit_sizes(self.encoded.encoding.numeric, partition.centers)
                own_units = shown * sizes[:, None] * sizes[:, :, None]
            fields["covariances"] = np.nan_to_num(own_units).tolist()
        if noise:
            lost = int(np.count_nonzero(partition.assignment.labels == NOISE_LABEL))
            if 2 * lost > points.rows:
                partition = replace(partition, notices=(*partition.notices, _mostly_noise(lost)))
            fields["noise_rows"] = lost
        model = FcmModel.model_construct(
            **self.shared_model_fields(partition),
            algorithm="fcm",
            scaled_covariances=None if covariances is None else covariances.tolist(),
            noise=noise or None,
            mixture=document,
        )
        return Fitted(partition, model, FcmParameters(noise=noise or False), fields)

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        points = self.encoded.points.take(rows)
        if self.request.shape in _MIXTURES:
            return self._fit_mixture(ShapeSearch(points, monitor), options)[0].assignment.labels
        return variants.fit(points, self.variant, options, monitor).partition.assignment.labels

    def _fit_mixture(
        self, search: Search, options: FitOptions
    ) -> tuple[Partition, mixture.Gaussians]:
        assert isinstance(search, ShapeSearch)
        shared, centers = self.request.shape == "shared", options.initial_centers
        start = search.mixture(options.clusters, shared=shared, centers=centers)
        return mixture.fit(search.points, start, options, search.monitor)


def _mostly_noise(rows: int) -> Notice:
    return Notice(
        "mostly_noise",
        f"Most of the rows ({rows:,}) are in the noise cluster. Raise `noise`, which is in scaled "
        "units, or set it to true; or ask for more clusters.",
    )


def predict(model: FcmModel, rows: NewRows) -> Scored:
    if model.gaussians:
        return Scored(mixture.assign(rows.points, model.gaussians, model.fuzzifier, Monitor())[0])
    assignment = variants.assign(
        rows.points, model.centers, model.covariances, model.noise, model.fuzzifier
    )
    return Scored(assignment)


def distance_to(model: FcmModel, rows: NewRows, cluster: int) -> np.ndarray:
    if model.gaussians:
        one = model.gaussians.only(np.array([cluster]))
        return mixture.assign(rows.points, one, model.fuzzifier, Monitor())[0].distances
    center = model.centers[[cluster]]
    shape = None if model.covariances is None else model.covariances[[cluster]]
    return variants.assign(rows.points, center, shape, None, model.fuzzifier).distances


_ROWS_THAT_GET_SAMPLED = 5000
_FOUR_ROWS = [[0.5], [1.5], [7.5], [9.5]]

METHOD = Method(
    name="fcm",
    summary="Fuzzy c-means on numbers",
    suits=frozenset({"number"}),
    request_type=FcmRequest,
    result_type=FcmResult,
    model_type=FcmModel,
    fitter=FcmFitter,
    predict=predict,
    distance_to=distance_to,
    example={
        "data": [[5.1, 3.5], [4.9, 3.0], [5.0, 3.4], [6.7, 3.1], [6.3, 2.5], [6.5, 2.8]],
        "columns": ["length", "width"],
        "clusters": 2,
    },
    warm_ups=(
        {"data": [[row % 71] for row in range(_ROWS_THAT_GET_SAMPLED)], "clusters": 3},
        {"data": [[row * row % 97 + 200 * (row % 2)] for row in range(60)]},
        {"data": _FOUR_ROWS, "clusters": 2, "noise": True},
        {"data": _FOUR_ROWS, "clusters": 2, "shape": "ellipsoid"},
    ),
)
