"""What a job that has succeeded can be asked for."""

import asyncio
import operator
from functools import reduce
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from softmeans import report
from softmeans.api.answers import JOBS, Streamed
from softmeans.api.calls import CurrentCall, FoundJob, JobId, NoQuery
from softmeans.api.downloads import FILE_CONTENT, accepted_format, file_response, in_format
from softmeans.api.problems import problems
from softmeans.methods.registry import METHODS
from softmeans.schemas.downloads import DownloadOptions, MembershipPage

router = APIRouter(prefix=JOBS, tags=["Results"], responses=problems(401, 403, 404, 409, 422, 503))

AnyModel: Any = Annotated[
    reduce(operator.or_, (method.model_type for method in METHODS.values())),
    Field(discriminator="algorithm"),
]

_CHUNK_BYTES = 1 << 20


@router.get(
    "/{id}/memberships", response_model=MembershipPage, responses={200: {"content": FILE_CONTENT}}
)
async def get_memberships(
    call: CurrentCall, job: FoundJob, options: Annotated[DownloadOptions, Query()]
) -> Response:
    """Every row's cluster and memberships, in input order."""
    options = in_format(options, options.format or accepted_format(call.request))
    return file_response(call, await asyncio.to_thread(call.caller.download, job, options))


@router.get("/{id}/model", response_model=AnyModel)
def get_model(call: CurrentCall, job_id: JobId, _: NoQuery) -> Response:
    """The fitted model with its preprocessing. `POST /v1/predict` takes it on any server."""
    text = call.node.engine.model(call.owner, job_id)
    chunks = (bytes(text[at : at + _CHUNK_BYTES]) for at in range(0, len(text), _CHUNK_BYTES))
    length = {"Content-Length": str(len(text))}
    return Streamed(chunks, "application/json", 3 * min(len(text), _CHUNK_BYTES), length)


@router.get("/{id}/report", response_class=HTMLResponse)
async def get_report(call: CurrentCall, job: FoundJob, _: NoQuery) -> Response:
    """One self-contained page with plots."""
    page = await call.node.bulk.run(lambda: call.caller.report(job))
    return HTMLResponse(page, headers={"Content-Security-Policy": report.POLICY})
