"""Scoring new rows."""

import asyncio

from fastapi import APIRouter, Request, Response

from softmeans.api.answers import json_response
from softmeans.api.bodies import json_body_of
from softmeans.api.calls import Call
from softmeans.api.declarations import either, form_body, json_body, parameters
from softmeans.api.downloads import (
    FILE_CONTENT,
    WARNINGS_HEADER,
    accepted_format,
    file_response,
    in_format,
)
from softmeans.api.problems import problems
from softmeans.api.uploads import received_upload
from softmeans.operations.predict import Scoring
from softmeans.schemas.downloads import FileOptions
from softmeans.schemas.predict import (
    EXAMPLE,
    PredictedItems,
    PredictForm,
    Prediction,
    PredictRequest,
)

router = APIRouter(tags=["Predict"])

_BODIES = either(json_body(PredictRequest, EXAMPLE), form_body(PredictForm))
_WARNINGS = {"description": "With a file: its `warnings`, as JSON.", "schema": {"type": "string"}}


@router.post(
    "/v1/predict",
    response_model=Prediction | PredictedItems,
    responses={200: {"content": FILE_CONTENT, "headers": {WARNINGS_HEADER: _WARNINGS}}}
    | problems(400, 401, 403, 404, 408, 409, 413, 415, 422, 503, 507),
    openapi_extra=parameters(query=FileOptions) | _BODIES,
)
async def predict(request: Request) -> Response:
    """Score rows or a file against a job's model or a model document. Columns match by name.

    The answer is arrays in JSON, or with `format`, `join` or `details`, a file like a fit's.
    """
    call = await Call.of(request)
    options = call.query(FileOptions)
    if options.format is None and (accepted := accepted_format(request)) != "json":
        options = in_format(options, accepted)

    def answer(scoring: Scoring) -> Response:
        if options.format or options.join or options.details:
            file = scoring.download(options, call.node.engine.scratch_dir)
            return file_response(call, file, scoring.warnings)
        return json_response(scoring.answer())

    if request.headers.get("content-type", "").startswith("multipart/"):
        async with received_upload(call) as upload:
            return await call.node.bulk.run(lambda: answer(call.caller.score_upload(upload)))
    body = await json_body_of(call)
    return await asyncio.to_thread(lambda: answer(call.caller.score_json(body)))
