"""From a prediction request to its answer, with the jobs and datasets that it names."""

from typing import Any

from service.jobs.engine import Engine
from service.limits import Limits
from service.operations.predict import predict
from service.operations.sources import read_request
from service.schemas.predict import PredictRequest

_BYTES_A_MEMBERSHIP = 32


def score(engine: Engine, limits: Limits, owner: str, body: bytearray) -> dict[str, Any]:
    request, table = read_request(engine, limits, owner, PredictRequest, body)
    model = engine.model(owner, request.job) if request.job is not None else request.model or {}
    with engine.memory.take(table.rows * _clusters(model) * _BYTES_A_MEMBERSHIP):
        return predict(request, model, table)


def _clusters(model: dict[str, Any]) -> int:
    """Read ahead of the document's validation, which is the prediction's own."""
    limits = model.get("outlier_limits")
    return len(limits) if isinstance(limits, list) else 0
