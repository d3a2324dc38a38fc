"""Fitting: a route for each algorithm, and one that takes a file and chooses."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from starlette.requests import ClientDisconnect

from softmeans.api.answers import JOB_TYPES, AnyJob, fit_response
from softmeans.api.bodies import json_body_of
from softmeans.api.calls import Call, StrictQuery, departure
from softmeans.api.declarations import OpenApi, either, form_body, json_body, parameters
from softmeans.api.problems import problems
from softmeans.api.uploads import received_upload
from softmeans.dispatch import Submission
from softmeans.errors import OverloadedError
from softmeans.jobs.ledger import JobRecord
from softmeans.methods.base import Method
from softmeans.methods.registry import METHODS
from softmeans.schemas.rows import ClusterRequest
from softmeans.schemas.upload import ClusterForm
from softmeans.schemas.validation import validated
from softmeans_algorithms.core.monitor import StoppedError

Body = TypeVar("Body")
Value = TypeVar("Value")

_KEY_HEADER = "Idempotency-Key"
# A fit that outlasts this in its request is recorded, so that it can be cancelled or recovered.
_UNRECORDED_SECONDS = 3.0
_CHECK_SECONDS = 0.05

router = APIRouter(
    prefix="/v1/cluster",
    tags=["Fit"],
    responses=problems(401, 403, 404, 408, 409, 413, 415, 422, 503, 507),
)


class FitQuery(StrictQuery):
    wait: float = Field(30, ge=0, description="Seconds to hold the answer until the job ends.")


class FitHeaders(BaseModel):
    key: Annotated[str, Field(pattern=r"^[ -~]{1,255}$")] | SkipJsonSchema[None] = Field(
        None,
        alias=_KEY_HEADER,
        description="A retry with the same key gets the first job.",
    )


class FitCall:
    """A call that asks for a fit: receive, submit, wait, answer."""

    def __init__(self, call: Call) -> None:
        self._call = call
        wait = call.query(FitQuery).wait
        key = validated(FitHeaders, {_KEY_HEADER: call.request.headers.get(_KEY_HEADER)}).key
        self._submission = Submission(call.caller, wait, key)

    async def answer(
        self,
        receiving: AbstractAsyncContextManager[Body],
        submit: Callable[[Submission, Body], JobRecord],
    ) -> Response:
        async with receiving as body:
            deadline = time.monotonic() + self._submission.wait
            begun = await self._begin(submit, body)
        if isinstance(begun, Response):
            return begun
        del body  # It may be large, and the wait long.
        self._call.memory.keep(0)
        with suppress(OverloadedError):  # The job is accepted, whatever has become of the database.
            begun = await self._call.waited_for(begun, deadline - time.monotonic())
        return await asyncio.to_thread(self._response, begun)

    async def _begin(
        self, submit: Callable[[Submission, Body], JobRecord], body: Body
    ) -> Response | JobRecord:
        """A small fit is parsed, run and serialised in this one hop off the event loop."""

        def work() -> Response | JobRecord:
            job = submit(self._submission, body)
            return self._response(job) if job.status.final else job

        running = await self._call.node.fits.start(work)
        try:
            return running.result() if running.done() else await self._watched(running)
        except StoppedError:
            raise ClientDisconnect from None

    async def _watched(self, running: "asyncio.Future[Value]") -> Value | JobRecord:
        """A slow fit carries on as a job. One that is not stored stops if its caller hangs up."""
        gone = asyncio.ensure_future(departure(self._call.request.receive))
        gone.add_done_callback(lambda _: self._submission.monitor.stop())
        try:
            patience = min(self._submission.wait, _UNRECORDED_SECONDS)
            while not (await asyncio.wait([running], timeout=max(patience, _CHECK_SECONDS)))[0]:
                if job := await asyncio.to_thread(self._submission.hand_over):
                    return job
                patience = 0
            return running.result()
        finally:
            gone.cancel()
            running.cancel()  # Its thread goes on, and nobody waits for what it returns.

    def _response(self, job: JobRecord) -> Response:
        return fit_response(self._call, job, self._submission.stopwatch)


@asynccontextmanager
async def _received_json(call: Call) -> AsyncIterator[bytearray | memoryview]:
    yield await json_body_of(call)


_PARAMETERS = parameters(query=FitQuery, header=FitHeaders)
_EXAMPLE = METHODS["fcm"].example


def _answers(job_type: Any) -> dict[int | str, OpenApi]:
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
    openapi_extra=_PARAMETERS | either(form_body(ClusterForm), json_body(ClusterRequest, _EXAMPLE)),
)
async def cluster_file(request: Request) -> Response:
    """Only `file` is needed. The algorithm is chosen from the columns; the result says why.

    A stored dataset, or rows, can be sent in JSON in its place.
    """
    call = await Call.of(request)
    if request.headers.get("content-type", "").startswith("application/json"):
        return await FitCall(call).answer(_received_json(call), Submission.of_json)
    return await FitCall(call).answer(received_upload(call), Submission.of_upload)


def _add_route(method: Method[Any, Any]) -> None:
    @router.post(
        f"/{method.name}",
        name=f"cluster_{method.name}",
        summary=method.summary,
        responses=_answers(JOB_TYPES[method.name]),
        openapi_extra=_PARAMETERS | json_body(method.body_type, method.example),
    )
    async def cluster(request: Request) -> Response:
        call = await Call.of(request)
        return await FitCall(call).answer(
            _received_json(call), partial(Submission.of_json, method=method)
        )


for _method in METHODS.values():
    _add_route(_method)
