"""Weighted fuzzy c-centers on a table of numbers and categories."""

import numpy as np

from softmeans.encoding import Encoded, encode, named_shares
from softmeans.limits import Limits
from softmeans.methods.base import Cost, Fitted, Fitter, Method, NewRows, Scored
from softmeans.schemas.mixed import (
    MixedFields,
    MixedModel,
    MixedParameters,
    MixedRequest,
    MixedResult,
)
from softmeans.tables.table import Table
from softmeans.work import Task
from softmeans_algorithms import mixed
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points

_SECONDS_A_COMPARISON = 1e-10
_BYTES_A_SHARE = 200  # As Python objects, in the result and again in the model.


class MixedFitter(Fitter[MixedRequest]):
    def __init__(self, task: Task[MixedRequest], limits: Limits) -> None:
        super().__init__(task, limits)
        request, encoding = self.request, self.encoded.encoding
        # The order in which points hold the columns.
        self._names = [feature.name for feature in encoding.numeric + encoding.categorical]
        weights = request.feature_weights
        self._options = mixed.MixedOptions(
            weights=weights if isinstance(weights, str) else self._given(weights, task.table),
            exponent=request.weight_exponent,
            balance=None if request.balance == "auto" else request.balance,
            attraction=request.attraction,
            attractors=None if request.attractors is None else np.array(request.attractors),
            modes=request.category_centers == "mode",
            # Two deviations span most of a column, as the range does, and as a mismatch does.
            unit=1.0 if request.scale in ("range", "none") else 2.0,
        )
        self._metric: mixed.Metric | None = None

    def encode(self, task: Task[MixedRequest], limits: Limits) -> Encoded:
        return encode(task.table, task.request, categories=True, limits=limits)

    def cost(self, clusters: int) -> Cost:
        points = self.encoded.points
        seconds, memory = super().cost(clusters)
        if self.request.feature_weights == "auto":
            seconds += mixed.comparisons(points) * _SECONDS_A_COMPARISON
        return Cost(seconds, memory + _BYTES_A_SHARE * clusters * points.width)

    def search_points(self) -> Points:
        return self._first_metric().scaling().points(self.encoded.points)

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        points, encoding = self.encoded.points, self.encoded.encoding
        found = mixed.fit(points, self._first_metric(), self._options, options, monitor)
        metric = found.metric
        weights = dict(zip(self._names, metric.weights.tolist(), strict=True))
        fields = MixedFields(
            feature_weights={name: weights[name] for name in encoding.names},
            balance=metric.balance,
            attractors=found.attractors.tolist(),
            category_shares=named_shares(encoding, found.shares),
        )
        model = MixedModel.model_construct(
            **self.shared_model_fields(found.partition),
            algorithm="mixed",
            feature_weights=fields["feature_weights"],
            weight_exponent=metric.exponent,
            balance=metric.balance,
            number_unit=metric.unit,
            attractors=fields["attractors"],
        )
        scaling = metric.scaling()
        return Fitted(
            found.partition,
            model,
            MixedParameters(balance=metric.balance),
            fields,
            judged_in=(scaling.points(points), scaling.centers(found.partition.centers)),
        )

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        points = self.encoded.points.take(rows)
        metric = mixed.first_metric(points, self._options)
        found = mixed.fit(points, metric, self._options, options, monitor)
        return found.partition.assignment.labels

    def _first_metric(self) -> mixed.Metric:
        if self._metric is None:
            self._metric = mixed.first_metric(self.encoded.points, self._options)
        return self._metric

    def _given(self, weights: dict[str, float], table: Table) -> Floats:
        encoding = self.encoded.encoding
        columns = {each.name: each.part.column for each in encoding.features if each.part}
        for name in weights.keys() - columns.keys() - set(columns.values()):
            table.column(name, "feature_weights")
        own = [name if name in weights else columns.get(name, name) for name in self._names]
        return np.array([weights.get(name, 1.0) for name in own])


def predict(model: MixedModel, rows: NewRows) -> Scored:
    attractors = np.array(model.attractors)
    assignment = mixed.assign(rows.points, model.metric, attractors, model.centers, model.fuzzifier)
    return Scored(assignment)


def distance_to(model: MixedModel, rows: NewRows, cluster: int) -> np.ndarray:
    center = model.centers[[cluster]]
    alone = mixed.assign(rows.points, model.metric, np.ones(1), center, model.fuzzifier)
    return alone.distances * np.float32(model.attractors[cluster] ** 0.5)


_EXAMPLE = {
    "data": [
        [23, 21000, "rent", "app", False],
        [27, 26000, "rent", "app", False],
        [25, 24000, "rent", "web", False],
        [31, None, "rent", "app", True],
        [52, 78000, "own", "store", True],
        [58, 85000, "own", "store", True],
        [49, 72000, "own", "web", True],
        [61, 90000, "own", "store", False],
    ],
    "columns": ["age", "income", "home", "channel", "member"],
    "clusters": 2,
}

METHOD = Method(
    name="mixed",
    summary="Weighted fuzzy c-centers on numbers and categories",
    request_type=MixedRequest,
    result_type=MixedResult,
    model_type=MixedModel,
    fitter=MixedFitter,
    predict=predict,
    distance_to=distance_to,
    example=_EXAMPLE,
    suits=frozenset({"category"}),
)
