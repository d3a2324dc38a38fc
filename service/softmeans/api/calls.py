"""One request as a route sees it: who sent it, what it holds, and how long they will stay."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softmeans.api.node import Node
from softmeans.dispatch import Caller
from softmeans.jobs.ledger import JobRecord
from softmeans.jobs.memory import Reservation
from softmeans.schemas.validation import Model, validated

Value = TypeVar("Value")

# The connection takes this much of an answer without making its sender wait.
_BUFFERED_BYTES = 1 << 16


class StrictQuery(BaseModel):
    """An option put in the URL by mistake is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PageQuery(StrictQuery):
    limit: int = Field(100, ge=1, le=1000)
    after: str | None = Field(None, description="The `next` of the page before.")


NoQuery = Annotated[StrictQuery, Query()]
JobId = Annotated[str, Path(alias="id")]


class ResourcesMiddleware:
    """Frees what a request holds once its answer has been sent, or its caller has gone."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_counted(message: Message) -> None:
            if len(message.get("body", b"")) > _BUFFERED_BYTES and not message.get("more_body"):
                # The connection copies the answer. Ending it waits until the caller has that.
                memory.keep(2 * len(message["body"]))
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        state = scope["state"]
        with Reservation(state["node"].engine.memory) as memory:
            async with AsyncExitStack() as resources:
                state["memory"], state["resources"] = memory, resources
                await self._app(scope, receive, send_counted)


@dataclass(frozen=True)
class Call:
    """`memory` is the request's share of the budget. It lasts until the answer has been sent, as
    does whatever is entered in `resources`.
    """

    request: Request
    node: Node
    owner: str
    memory: Reservation
    resources: AsyncExitStack

    @classmethod
    async def of(cls, request: Request) -> "Call":
        state = request.scope["state"]
        return cls(request, state["node"], state["owner"], state["memory"], state["resources"])

    @property
    def caller(self) -> Caller:
        return Caller(self.node.engine, self.node.settings, self.owner, self.memory)

    async def hold(self, size: int) -> None:
        """`memory.grow_to`, for the event loop."""
        if not self.memory.try_grow_to(size):
            await asyncio.to_thread(self.memory.grow_to, size)

    def query(self, model: type[Model]) -> Model:
        """For routes that are too quick to afford FastAPI's reading of their parameters."""
        sent = self.request.scope["query_string"]
        return validated(model, dict(self.request.query_params) if sent else {})

    def path(self, route: str) -> str:
        """A route as the caller reaches it, through any proxy."""
        return self.node.settings.root_path + route

    async def waited_for(self, job: JobRecord, seconds: float) -> JobRecord:
        """The job once it ends, or as it stands when the time is up or the server closes."""
        if job.status.final or seconds <= 0:
            return job
        ending = self.node.engine.wait(self.owner, job.id, seconds)
        return (
            await unless(ending, self.node.closing.wait(), departure(self.request.receive)) or job
        )


async def departure(receive: Receive) -> None:
    """Return when the caller hangs up. The body must have been read, or be of no use."""
    while (await receive())["type"] != "http.disconnect":
        pass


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
