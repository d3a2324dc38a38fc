"""The course of a call that asks for a fit: receive, submit, wait, answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Annotated, TypeVar

from fastapi import Response
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from starlette.requests import ClientDisconnect

from softmeans.api.calls import Call, StrictQuery
from softmeans.api.job_answers import fit_response
from softmeans.dispatch.submit import Submission
from softmeans.jobs.records import JobRecord
from softmeans.schemas.validation import validated
from softmeans_algorithms.core.monitor import StoppedError

Body = TypeVar("Body")
Value = TypeVar("Value")

_KEY_HEADER = "Idempotency-Key"


class FitQuery(StrictQuery):
    wait: float = Field(30, ge=0, description="Seconds to hold the answer until the job ends.")


class FitHeaders(BaseModel):
    key: Annotated[str, Field(pattern=r"^[ -~]{1,255}$")] | SkipJsonSchema[None] = Field(
        None,
        alias=_KEY_HEADER,
        description="A retry with the same key gets the first job.",
    )


class FitCall:
    def __init__(self, call: Call) -> None:
        self._call = call
        wait = call.query(FitQuery).wait
        key = validated(FitHeaders, {_KEY_HEADER: call.request.headers.get(_KEY_HEADER)}).key
        self._submission = Submission(call.node.engine, call.node.settings, call.owner, wait, key)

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
        job = await self._call.waited_for(begun, deadline - time.monotonic())
        return await self._call.node.pools.brief(self._response, job)

    async def _begin(
        self, submit: Callable[[Submission, Body], JobRecord], body: Body
    ) -> Response | JobRecord:
        """A small fit is parsed, run, stored and serialised in this one hop off the event loop."""

        def work() -> Response | JobRecord:
            job = submit(self._submission, body)
            return self._response(job) if job.status.final else job

        running = await self._call.node.pools.fits.start(work)
        try:
            return running.result() if running.done() else await self._watched(running)
        except StoppedError:
            raise ClientDisconnect from None
        finally:
            del running  # Or an error's traceback would keep the request's body, in a cycle.

    async def _watched(self, running: Awaitable[Value]) -> Value:
        """Stop the fit if its caller hangs up."""
        departure = asyncio.ensure_future(self._call.departure())
        departure.add_done_callback(lambda _: self._submission.monitor.stop())
        try:
            return await running
        finally:
            departure.cancel()
            del running

    def _response(self, job: JobRecord) -> Response:
        return fit_response(self._call, job, self._submission.stopwatch)
