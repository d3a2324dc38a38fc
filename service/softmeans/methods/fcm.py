"""Fuzzy c-means on a table, with ellipsoids and a noise cluster on request."""

from dataclasses import replace

import numpy as np

from softmeans.encoding import Encoded, unit_sizes
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Cost, Count, Fitted, Fitter, Method, NewRows, Scored, count_of
from softmeans.methods.weighting import standardised_without_outliers
from softmeans.schemas.fcm import FcmFields, FcmModel, FcmParameters, FcmRequest, FcmResult
from softmeans.work import Task
from softmeans_algorithms.analysis.selection import choose_among
from softmeans_algorithms.core.arrays import Codes, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import NOISE_LABEL, Notice
from softmeans_algorithms.fcm import variants

_MOST_ELLIPSOID_COLUMNS = 128
_SECONDS_FOR_VARIANT_STARTS = 0.05
_BYTES_FOR_VARIANT_STARTS = 64 << 20
_COPIES_OF_THE_COVARIANCES = 100


class FcmFitter(Fitter[FcmRequest]):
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
        if any(self.variant):
            seconds += _SECONDS_FOR_VARIANT_STARTS
            memory += _BYTES_FOR_VARIANT_STARTS + 8 * points.rows
        return Cost(seconds, memory)

    def choose_count(self, counts: range | None, options: FitOptions, monitor: Monitor) -> Count:
        views = variants.whitened_samples(self.encoded.points, self.variant, options)
        if found := choose_among(views, counts, options, monitor):
            return count_of(found)._replace(centers=None)
        return super().choose_count(counts, options, monitor)

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        points = self.encoded.points
        partition, covariances, noise = variants.fit(points, self.variant, options, monitor)
        fields = FcmFields()
        if covariances is not None:
            with np.errstate(over="ignore"):
                sizes = unit_sizes(self.encoded.encoding.numeric, partition.centers)
                own_units = covariances * sizes[:, None] * sizes[:, :, None]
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
        )
        return Fitted(partition, model, FcmParameters(noise=noise or False), fields)

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        fitted = variants.fit(self.encoded.points.take(rows), self.variant, options, monitor)
        return fitted.partition.assignment.labels


def _mostly_noise(rows: int) -> Notice:
    return Notice(
        "mostly_noise",
        f"Most of the rows ({rows:,}) are in the noise cluster. Raise `noise`, which is in scaled "
        "units, or set it to true; or ask for more clusters.",
    )


def predict(model: FcmModel, rows: NewRows) -> Scored:
    assignment = variants.assign(
        rows.points, model.centers, model.covariances, model.noise, model.fuzzifier
    )
    return Scored(assignment)


def distance_to(model: FcmModel, rows: NewRows, cluster: int) -> np.ndarray:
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
        {"data": _FOUR_ROWS},
        {"data": _FOUR_ROWS, "clusters": 2, "noise": True},
        {"data": _FOUR_ROWS, "clusters": 2, "shape": "ellipsoid"},
    ),
)
