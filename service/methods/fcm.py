"""Serves fuzzy c-means."""

from collections.abc import Collection

from algorithms import fcm
from algorithms.core.arrays import Codes, Indices
from algorithms.core.monitor import Monitor
from algorithms.core.options import FitOptions
from algorithms.core.space import Space
from service.methods.base import Fitted, Fitter, Method, Scored
from service.schemas.fcm import FcmModel, FcmRequest, FcmResult
from service.tables.encode import apply_encoding
from service.tables.table import Table


class FcmFitter(Fitter[FcmRequest]):
    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        return Fitted(fcm.fit(self.encoded.points, options, monitor))

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        return fcm.fit(self.encoded.points.take(rows), options, monitor).assignment.labels


def predict(model: FcmModel, table: Table, absent: Collection[str]) -> Scored:
    encoded = apply_encoding(model.encoding, table, absent)
    assignment, _ = Space(encoded.points).assign(model.centers, model.fuzzifier)
    return Scored(assignment, encoded.notices)


METHOD = Method(
    name="fcm",
    summary="Fuzzy c-means on numbers",
    request_type=FcmRequest,
    result_type=FcmResult,
    model_type=FcmModel,
    fitter=FcmFitter,
    predict=predict,
    example={
        "data": [[5.1, 3.5], [4.9, 3.0], [5.0, 3.4], [6.7, 3.1], [6.3, 2.5], [6.5, 2.8]],
        "columns": ["length", "width"],
        "clusters": 2,
    },
    warm_ups=({"data": [[0.5], [1.5], [7.5], [9.5]]},),
)
