"""Jobs as answers: their links, their schemas and the header that times them."""

import operator
from functools import reduce
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import Field, create_model

from softmeans.api.calls import Call
from softmeans.api.problems import problem_response
from softmeans.api.serialisation import json_response
from softmeans.dispatch.stopwatch import Stopwatch
from softmeans.jobs.records import JobRecord
from softmeans.methods.registry import METHODS
from softmeans.operations.render import result_document
from softmeans.schemas.job import Job, Status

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


def job_summary(call: Call, job: JobRecord) -> dict[str, Any]:
    own = call.path(f"{JOBS}/{job.id}")
    links = {"self": own} | {name: f"{own}/{name}" for name in _LINKS.get(job.status, ())}
    return job.document() | {"links": links if job.table_file else {}}


def job_response(call: Call, job: JobRecord) -> Response:
    """The job with its result. This may block."""
    succeeded = job.status is Status.SUCCEEDED
    result = result_document(call.node.engine.outcome(job)) if succeeded else None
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
