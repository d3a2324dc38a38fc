"""One request as a route sees it: who sent it, to which node, and how long they will stay."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from softmeans.api.node import Node
from softmeans.jobs.ledger import JobRecord
from softmeans.schemas.validation import Model, validated

Value = TypeVar("Value")


class StrictQuery(BaseModel):
    """An option put in the URL by mistake is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PageQuery(StrictQuery):
    limit: int = Field(100, ge=1, le=1000)
    after: str | None = Field(None, description="The `next` of the page before.")


NoQuery = Annotated[StrictQuery, Query()]
JobId = Annotated[str, Path(alias="id")]


@dataclass(frozen=True)
class Call:
    request: Request
    node: Node
    owner: str

    @classmethod
    async def of(cls, request: Request) -> "Call":
        return cls(request, request.app.state.node, request.scope["state"]["owner"])

    def query(self, model: type[Model]) -> Model:
        """For routes that are too quick to afford FastAPI's reading of their parameters."""
        sent = self.request.scope["query_string"]
        return validated(model, dict(self.request.query_params) if sent else {})

    def path(self, route: str) -> str:
        """A route as the caller reaches it, through any proxy."""
        return self.node.settings.root_path + route

    async def departure(self) -> None:
        """Return when the caller hangs up. The body must have been read, or be of no use."""
        while (await self.request.receive())["type"] != "http.disconnect":
            pass

    async def waited_for(self, job: JobRecord, seconds: float) -> JobRecord:
        """The job once it ends, or as it stands when the time is up or the server closes."""
        if job.status.final or seconds <= 0:
            return job
        ending = self.node.engine.wait(self.owner, job.id, seconds)
        return await unless(ending, self.node.closing.wait(), self.departure()) or job


async def unless(work: Awaitable[Value], *interruptions: Awaitable[object]) -> Value | None:
    """What `work` returns, or None if an interruption comes first."""
    working = asyncio.ensure_future(work)
    everything = [working, *map(asyncio.ensure_future, interruptions)]
    try:
        await asyncio.wait(everything, return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        for each in everything:
            each.cancel()


CurrentCall = Annotated[Call, Depends(Call.of)]


def _job(call: CurrentCall, job_id: JobId) -> JobRecord:
    return call.node.engine.get(call.owner, job_id)


FoundJob = Annotated[JobRecord, Depends(_job)]
