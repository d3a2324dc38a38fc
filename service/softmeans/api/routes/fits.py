"""Fitting: a route for each algorithm, and the front door, which takes a file and chooses."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from softmeans.api.calls import Call
from softmeans.api.declarations import form_body, json_body, parameters
from softmeans.api.fit_calls import FitCall, FitHeaders, FitQuery
from softmeans.api.job_answers import JOB_TYPES, AnyJob
from softmeans.api.problems import problems
from softmeans.api.uploads import received_upload
from softmeans.dispatch.submit import Submission
from softmeans.methods.base import Method
from softmeans.methods.registry import METHODS
from softmeans.schemas.forms import ClusterForm

router = APIRouter(
    prefix="/v1/cluster",
    tags=["Fit"],
    responses=problems(401, 403, 404, 408, 409, 413, 415, 422, 503, 507),
)

_PARAMETERS = parameters(query=FitQuery, header=FitHeaders)


def _answers(job_type: Any) -> dict[int | str, dict[str, Any]]:
    location = {"description": "The job's path.", "schema": {"type": "string"}}
    return {
        200: {"model": job_type, "description": "The job has ended."},
        202: {
            "model": job_type,
            "description": "The job is still going. Ask for it at `Location`.",
            "headers": {"Location": location},
        },
    }


@router.post(
    "",
    summary="Cluster a file as it was saved",
    responses=_answers(AnyJob) | problems(400),
    openapi_extra=_PARAMETERS | form_body(ClusterForm),
)
async def cluster_file(request: Request) -> Response:
    """Only `file` is needed. The algorithm is chosen from the columns; the result says why."""
    call = await Call.of(request)
    return await FitCall(call).answer(received_upload(call), Submission.of_upload)


def _add_route(method: Method[Any, Any]) -> None:
    @router.post(
        f"/{method.name}",
        name=f"cluster_{method.name}",
        summary=method.summary,
        responses=_answers(JOB_TYPES[method.name]),
        openapi_extra=_PARAMETERS | json_body(method.request_type, method.example),
    )
    async def cluster(request: Request) -> Response:
        call = await Call.of(request)
        return await FitCall(call).answer(
            call.node.bodies.received(request), partial(Submission.of_json, method=method)
        )


for _method in METHODS.values():
    _add_route(_method)
