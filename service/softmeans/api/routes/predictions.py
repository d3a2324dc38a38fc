"""Scoring new rows."""

import asyncio

from fastapi import APIRouter, Request, Response

from softmeans.api.answers import json_response
from softmeans.api.bodies import json_body_of
from softmeans.api.calls import Call, StrictQuery
from softmeans.api.declarations import json_body
from softmeans.api.problems import problems
from softmeans.schemas.predict import EXAMPLE, Prediction, PredictRequest

router = APIRouter(tags=["Predict"])


@router.post(
    "/v1/predict",
    response_model=Prediction,
    responses=problems(401, 403, 404, 408, 409, 413, 415, 422, 503),
    openapi_extra=json_body(PredictRequest, EXAMPLE),
)
async def predict(request: Request) -> Response:
    """Score rows against a job's model or a model document. Columns match by name."""
    call = await Call.of(request)
    call.query(StrictQuery)
    body = await json_body_of(call)
    return await asyncio.to_thread(lambda: json_response(call.caller.score(body)))
