"""Scoring new rows."""

from fastapi import APIRouter, Request, Response

from softmeans.api.answers import json_response
from softmeans.api.calls import Call, StrictQuery
from softmeans.api.declarations import json_body
from softmeans.api.problems import problems
from softmeans.dispatch import score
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
    node = call.node
    async with node.bodies.received(request) as body:
        return await node.pools.predictions(
            lambda: json_response(score(node.engine, node.settings, call.owner, body))
        )
