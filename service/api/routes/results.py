"""What a job that has succeeded can be asked for."""

import operator
from functools import reduce
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from service.api.calls import CurrentCall, JobId, NoQuery
from service.api.job_answers import JOBS
from service.api.problems import problems
from service.api.serialisation import json_response
from service.methods.registry import METHODS

router = APIRouter(prefix=JOBS, tags=["Results"], responses=problems(401, 403, 404, 409, 422, 503))

AnyModel: Any = Annotated[
    reduce(operator.or_, (method.model_type for method in METHODS.values())),
    Field(discriminator="algorithm"),
]

# A report shows users' text. Should any of it ever get through as markup, it can do nothing.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@router.get("/{id}/model", response_model=AnyModel)
def get_model(call: CurrentCall, job_id: JobId, _: NoQuery) -> Response:
    """The fitted model with its preprocessing. `POST /v1/predict` takes it on any server."""
    return json_response(call.node.engine.model(call.owner, job_id))
