"""Tables that are uploaded once and used many times."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from softmeans.api.answers import json_response
from softmeans.api.calls import CurrentCall, NoQuery, PageQuery
from softmeans.api.declarations import form_body
from softmeans.api.problems import problems
from softmeans.api.uploads import received_upload
from softmeans.schemas.upload import Dataset, DatasetForm, DatasetPage

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"], responses=problems(401, 403, 422, 503))

DatasetId = Annotated[str, Path(alias="id")]


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=problems(400, 408, 413, 415, 507),
    openapi_extra=form_body(DatasetForm),
)
async def upload_dataset(call: CurrentCall, _: NoQuery) -> Response:
    """Store a file, and see how each column was read. Fits and predictions take its `id`."""
    async with received_upload(call) as upload:
        dataset = await call.node.bulk.run(lambda: call.caller.store_dataset(upload))
    location = {"Location": call.path(f"{router.prefix}/{dataset.id}")}
    return await asyncio.to_thread(lambda: json_response(dataset.model_dump(), 201, location))


@router.get("", response_model=DatasetPage)
def list_datasets(call: CurrentCall, query: Annotated[PageQuery, Query()]) -> Response:
    """Your datasets, newest first."""
    page = call.node.engine.datasets.page(call.owner, limit=query.limit, after=query.after)
    return json_response({"items": [each.model_dump() for each in page.items], "next": page.next})


@router.get("/{id}", response_model=Dataset, responses=problems(404))
def get_dataset(call: CurrentCall, dataset_id: DatasetId) -> Response:
    """A dataset's size, and how each column was read."""
    return json_response(call.node.engine.datasets.get(call.owner, dataset_id).model_dump())


@router.delete("/{id}", status_code=204, responses=problems(404))
def delete_dataset(call: CurrentCall, dataset_id: DatasetId) -> None:
    """Remove a dataset. Jobs that used it keep working."""
    call.node.engine.datasets.delete(call.owner, dataset_id)
