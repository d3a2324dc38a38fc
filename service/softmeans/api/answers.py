"""Writes jobs and other documents as JSON, and streams any answer that is large."""

import asyncio
import operator
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import reduce
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import Field, create_model
from starlette.types import Receive, Scope, Send

from softmeans.api.calls import Call, departure
from softmeans.api.problems import problem_response
from softmeans.dispatch import Stopwatch
from softmeans.jobs.ledger import JobRecord
from softmeans.jobs.memory import private_bytes
from softmeans.json_text import json_bytes
from softmeans.methods.registry import METHODS
from softmeans.operations.results import result_bytes, result_document
from softmeans.schemas.job import Job, JobProgress, JobSummary, Status
from softmeans.schemas.problem import Problem

JOBS = "/v1/jobs"

JOB_TYPES = {
    name: create_model(  # type: ignore[call-overload]
        f"{name.title()}Job",
        __base__=Job[method.result_type],  # type: ignore[name-defined]
        algorithm=Literal[name],
    )
    for name, method in METHODS.items()
}
AnyJob: Any = Annotated[reduce(operator.or_, JOB_TYPES.values()), Field(discriminator="algorithm")]

_UNFINISHED_LINKS = ("events", "cancel")
_LINKS = {
    Status.QUEUED: _UNFINISHED_LINKS,
    Status.RUNNING: _UNFINISHED_LINKS,
    Status.SUCCEEDED: ("memberships", "model", "report"),
}

# orjson holds the interpreter while it writes. A piece takes it about a millisecond.
_CELLS_A_PIECE = 25_000
_PIECE_BYTES = 80 * _CELLS_A_PIECE  # A piece, and the connection's copies of it and the last.
_CELLS_WRITTEN_WHOLE = 100_000
_CONTAINERS = (dict, list, np.ndarray)


def job_summary(call: Call, job: JobRecord) -> dict[str, object]:
    """A `JobSummary`, in which an unknown part of the progress or the error is left out."""
    own = call.path(f"{JOBS}/{job.id}")
    links = {"self": own} | {name: f"{own}/{name}" for name in _LINKS.get(job.status, ())}
    summary = JobSummary(
        id=job.id,
        status=job.status,
        algorithm=job.algorithm,
        dataset=job.dataset,
        created_at=datetime.fromtimestamp(job.created_at, UTC),
        started_at=_moment(job.started_at),
        finished_at=_moment(job.finished_at),
        progress=JobProgress(**job.progress._asdict()) if job.progress else JobProgress(),
        error=Problem.from_error(job.error) if job.error else None,
        links=links if job.table_file else {},
    )
    return dict.fromkeys(JobSummary.model_fields) | summary.model_dump(exclude_none=True)


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def job_response(call: Call, job: JobRecord) -> Response:
    """The job with its result. This may block."""
    result = None
    if job.status is Status.SUCCEEDED:
        clustering = call.node.engine.outcome(job, call.memory.add)
        call.memory.add_at_most(result_bytes(clustering))
        result = result_document(clustering)
    return json_response(job_summary(call, job) | {"result": result})


def fit_response(call: Call, job: JobRecord, stopwatch: Stopwatch) -> Response:
    """200 if the job has ended, 202 if it has not, and its problem if it failed. This may block."""
    call.request.state.logged["job"] = job.id
    stopwatch.add(job.timings)
    stopwatch.restart()
    response = problem_response(call.request, job.error) if job.error else job_response(call, job)
    stopwatch.lap("serialise")
    if not job.status.final:
        response.status_code = 202
    if job.table_file:
        response.headers["Location"] = call.path(f"{JOBS}/{job.id}")
    response.headers["Server-Timing"] = ", ".join(
        f"{stage};dur={seconds * 1000:.3f}" for stage, seconds in stopwatch.seconds.items()
    )
    return response


def json_response(
    document: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Call this off the event loop, unless the document is known to be small."""
    if not _is_large(document):
        return Response(json_bytes(document), status, headers, "application/json")
    # Another thread would not free the event loop, since it would hold the interpreter as long.
    holds = private_bytes(document) + _PIECE_BYTES
    return Streamed(_pieces(document), "application/json", holds, headers, status, blocks=False)


class Streamed(StreamingResponse):
    """An answer that is made as it is sent, and is let go the moment that its caller leaves.

    Meanwhile the request's reservation is `holds` bytes. Reserve them beforehand unless they are
    in use already. Chunks are made on another thread if that `blocks`.
    """

    def __init__(
        self,
        chunks: Iterator[bytes],
        media_type: str,
        holds: int,
        headers: Mapping[str, str] | None = None,
        status: int = 200,
        *,
        blocks: bool = True,
    ) -> None:
        super().__init__((), status, headers, media_type)
        self.chunks = chunks
        self._holds = holds
        self._blocks = blocks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"]["memory"].keep(self._holds)
        gone = asyncio.ensure_future(departure(receive))
        try:
            chunk = await self._next()  # Before the status, so that an error can still be told.
            start = {"status": self.status_code, "headers": self.raw_headers}
            await send({"type": "http.response.start", **start})
            while chunk is not None:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                if gone.done():
                    return
                chunk = await self._next()
            await send({"type": "http.response.body"})
        finally:
            gone.cancel()
            self.chunks = iter(())

    async def _next(self) -> bytes | None:
        if self._blocks:
            return await asyncio.to_thread(next, self.chunks, None)
        await asyncio.sleep(0)
        return next(self.chunks, None)


def _is_large(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_large(each) for each in value.values() if isinstance(each, _CONTAINERS))
    if isinstance(value, np.ndarray):
        return value.size > _CELLS_WRITTEN_WHOLE
    return isinstance(value, list) and len(value) * _item_cells(value) > _CELLS_WRITTEN_WHOLE


def _item_cells(items: list[Any] | np.ndarray) -> int:
    first = next((item for item in items if item is not None), None)  # Dropped rows are None.
    if isinstance(first, np.ndarray):
        return max(1, first.size)
    return max(1, len(first)) if isinstance(first, list) else 1


def _pieces(value: Any) -> Iterator[bytes]:
    if not _is_large(value):
        yield json_bytes(value)
    elif isinstance(value, dict):
        yield from _object_pieces(value)
    else:
        yield from _array_pieces(value)


def _object_pieces(fields: Mapping[str, object]) -> Iterator[bytes]:
    pending = b"{"
    for name, value in fields.items():
        pending += json_bytes(name) + b":"
        if _is_large(value):
            yield pending
            yield from _pieces(value)
            pending = b","
        else:
            pending += json_bytes(value) + b","
    yield pending[:-1] + b"}"


def _array_pieces(items: list[Any] | np.ndarray) -> Iterator[bytes]:
    step = _CELLS_A_PIECE // _item_cells(items)
    for start in range(0, len(items), step or 1):
        opening = b"," if start else b"["
        if step:
            yield opening + memoryview(json_bytes(items[start : start + step]))[1:-1]
        else:
            yield opening
            yield from _pieces(items[start])
    yield b"]"
