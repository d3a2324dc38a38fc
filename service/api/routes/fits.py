"""Fitting: a route for each algorithm, and the front door, which takes a file and chooses."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from starlette.requests import ClientDisconnect

from algorithms.core.errors import StoppedError
from service.api.calls import Call, StrictQuery
from service.api.job_answers import JOB_TYPES, AnyJob, fit_response
from service.api.problems import problems
from service.api.spec import form_body, json_body, parameters
from service.api.uploads import received_upload
from service.jobs.records import JobRecord
from service.methods.base import Method
from service.methods.registry import METHODS
from service.operations.submit import Submission
from service.schemas.forms import ClusterForm
from service.schemas.validation import validated

router = APIRouter(
    prefix="/v1/cluster",
    tags=["Fit"],
    responses=problems(401, 403, 404, 409, 413, 415, 422, 503, 507),
)

_KEY_HEADER = "Idempotency-Key"


class FitQuery(StrictQuery):
    wait: float = Field(30, ge=0, description="Seconds to hold the answer until the job ends.")


class FitHeaders(BaseModel):
    key: Annotated[str, Field(pattern=r"^[ -~]{1,255}$")] | SkipJsonSchema[None] = Field(
        None,
        alias=_KEY_HEADER,
        description="A retry with the same key gets the first job.",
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
    fit = _Fit(call)
    async with received_upload(call) as upload:
        await fit.begin(lambda submission: submission.of_upload(upload))
    return await fit.answer()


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
        fit = _Fit(call)
        async with call.node.bodies.received(request) as body:
            await fit.begin(lambda submission: submission.of_json(method, body))
        return await fit.answer()


for _method in METHODS.values():
    _add_route(_method)


class _Fit:
    """A fit in two steps, so that its body is let go before any long wait."""

    _begun: Response | JobRecord
    _deadline: float

    def __init__(self, call: Call) -> None:
        self._call = call
        wait = call.query(FitQuery).wait
        key = validated(FitHeaders, {_KEY_HEADER: call.request.headers.get(_KEY_HEADER)}).key
        self._submission = Submission(call.node.engine, call.node.settings, call.owner, wait, key)

    async def begin(self, submit: Callable[[Submission], JobRecord]) -> None:
        """A small fit is parsed, run, stored and serialised in this one hop off the event loop."""

        def work() -> Response | JobRecord:
            job = submit(self._submission)
            return self._response(job) if job.status.final else job

        self._deadline = time.monotonic() + self._submission.wait
        departure = asyncio.ensure_future(self._call.departure())
        departure.add_done_callback(lambda _: self._submission.monitor.stop())
        try:
            self._begun = await self._call.node.lanes.fits(work)
        except StoppedError:
            raise ClientDisconnect from None
        finally:
            departure.cancel()

    async def answer(self) -> Response:
        if isinstance(self._begun, Response):
            return self._begun
        job = await self._call.waited_for(self._begun, self._deadline - time.monotonic())
        return await self._call.node.lanes.brief(self._response, job)

    def _response(self, job: JobRecord) -> Response:
        return fit_response(self._call, job, self._submission.stopwatch)
