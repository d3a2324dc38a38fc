"""Following, stopping and removing jobs."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field

from softmeans.api.answers import JOBS, AnyJob, job_response, job_summary, json_response
from softmeans.api.calls import Call, CurrentCall, FoundJob, JobId, PageQuery, StrictQuery, unless
from softmeans.api.problems import problems
from softmeans.errors import NotFoundError, OverloadedError
from softmeans.jobs.ledger import JobRecord
from softmeans.json_text import json_bytes
from softmeans.schemas.job import JobPage, JobSummary, Status

router = APIRouter(prefix=JOBS, tags=["Jobs"], responses=problems(401, 403, 422, 503))


class JobsQuery(PageQuery):
    status: Status | None = None


class JobQuery(StrictQuery):
    wait: float = Field(0, ge=0, description="Seconds to hold the answer until the job ends.")


@router.get("", response_model=JobPage)
def list_jobs(call: CurrentCall, query: Annotated[JobsQuery, Query()]) -> Response:
    """Your jobs, newest first, without their results."""
    page = call.node.engine.page(
        call.owner, limit=query.limit, after=query.after, status=query.status
    )
    items = [job_summary(call, job) for job in page.items]
    return json_response({"items": items, "next": page.next})


@router.get("/{id}", response_model=AnyJob, responses=problems(404))
async def get_job(
    call: CurrentCall, job: FoundJob, query: Annotated[JobQuery, Query()]
) -> Response:
    """A job, with its `result` if it has succeeded or its `error` if it has failed."""
    job = await call.waited_for(job, query.wait)
    return await asyncio.to_thread(job_response, call, job)


@router.get("/{id}/events", response_class=EventSourceResponse, responses=problems(404))
async def follow_job(call: CurrentCall, job: FoundJob) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events, each holding the job without its result.

    They are named `progress`, but for the last: `succeeded`, `failed` or `cancelled`.
    """
    changes = call.node.engine.watch(call.owner, job.id)
    try:
        while change := await unless(anext(changes, None), call.node.closing.wait()):
            yield _event(call, change)
    except NotFoundError:  # Deleting a job also stops it.
        yield _event(call, replace(job, status=Status.CANCELLED, progress=None))
    except OverloadedError:  # The stream ends, and a caller who asks again is told why.
        return


def _event(call: Call, job: JobRecord) -> ServerSentEvent:
    name = job.status if job.status.final else "progress"
    return ServerSentEvent(event=name, raw_data=json_bytes(job_summary(call, job)).decode())


@router.post("/{id}/cancel", response_model=JobSummary, responses=problems(404))
def cancel_job(call: CurrentCall, job_id: JobId) -> Response:
    """Stop a job. One that has already ended stays as it is."""
    return json_response(job_summary(call, call.node.engine.cancel(call.owner, job_id)))


@router.delete("/{id}", status_code=204, responses=problems(404))
def delete_job(call: CurrentCall, job_id: JobId) -> None:
    """Stop a job if it is running, and remove it with its files."""
    call.node.engine.delete(call.owner, job_id)
