"""What a job that has succeeded can be asked for."""

import operator
from functools import reduce
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import Field

from softmeans.api.answers import JOBS, json_response
from softmeans.api.calls import CurrentCall, FoundJob, JobId, NoQuery
from softmeans.api.problems import problems
from softmeans.methods.registry import METHODS, load_model
from softmeans.operations.downloads import download, render_report
from softmeans.schemas.downloads import DownloadOptions, MembershipPage
from softmeans.tables.writing import MEDIA_TYPES

router = APIRouter(prefix=JOBS, tags=["Results"], responses=problems(401, 403, 404, 409, 422, 503))

AnyModel: Any = Annotated[
    reduce(operator.or_, (method.model_type for method in METHODS.values())),
    Field(discriminator="algorithm"),
]

# A report shows users' text. Should any of it ever get through as markup, it can do nothing.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


_FILES = {
    media_type.partition(";")[0]: {"schema": {"type": "string", "format": "binary"}}
    for name, media_type in MEDIA_TYPES.items()
    if name != "json"
}


@router.get(
    "/{id}/memberships", response_model=MembershipPage, responses={200: {"content": _FILES}}
)
def get_memberships(
    call: CurrentCall, job: FoundJob, options: Annotated[DownloadOptions, Query()]
) -> Response:
    """Every row's cluster and memberships, in input order."""
    engine = call.node.engine
    media_type, suffix, chunks = download(engine.outcome(job), engine.table(job), options)
    response = StreamingResponse(chunks, media_type=media_type)
    if options.format != "json":
        response.headers["Content-Disposition"] = f'attachment; filename="memberships{suffix}"'
    return response


@router.get("/{id}/model", response_model=AnyModel)
def get_model(call: CurrentCall, job_id: JobId, _: NoQuery) -> Response:
    """The fitted model with its preprocessing. `POST /v1/predict` takes it on any server."""
    return json_response(call.node.engine.model(call.owner, job_id))


@router.get("/{id}/report", response_class=HTMLResponse)
async def get_report(call: CurrentCall, job: FoundJob, _: NoQuery) -> Response:
    """One self-contained page with plots."""
    engine = call.node.engine

    def render() -> str:
        model = load_model(engine.model(call.owner, job.id))
        return render_report(engine.outcome(job), model, engine.table(job))

    page = await call.node.pools.bulk(render)
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})
