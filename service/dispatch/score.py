"""From a prediction request to its answer, with the jobs and datasets that it names."""

from typing import Any

from service.dispatch.sources import read_request
from service.jobs.engine import Engine
from service.limits import Limits
from service.operations.predict import predict
from service.schemas.predict import PredictRequest
from service.tables.json.scanning import Body


def score(engine: Engine, limits: Limits, owner: str, body: Body) -> dict[str, Any]:
    request, table = read_request(engine, limits, owner, PredictRequest, body)
    model = engine.model(owner, request.job) if request.job is not None else request.model or {}
    return predict(request, model, table, engine.memory.take)
