"""From a prediction request to its answer, with the jobs and datasets that it names."""

from typing import Any

from softmeans.dispatch.sources import read_request
from softmeans.jobs.engine import Engine
from softmeans.limits import Limits
from softmeans.operations.predict import predict
from softmeans.schemas.predict import PredictRequest
from softmeans.tables.json.scanning import Body


def score(engine: Engine, limits: Limits, owner: str, body: Body) -> dict[str, Any]:
    request, table = read_request(engine, limits, owner, PredictRequest, body)
    model = engine.model(owner, request.job) if request.job is not None else request.model or {}
    return predict(request, model, table, engine.memory.take)
