"""Routes for whoever operates the server."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from softmeans.api.answers import json_response
from softmeans.api.calls import CurrentCall
from softmeans.api.declarations import OpenApi
from softmeans.api.problems import problems
from softmeans.errors import OverloadedError, SoftmeansError

router = APIRouter(tags=["Operations"])

_COUNT_SECONDS = 2
_NO_KEY_NEEDED: OpenApi = {"security": [{}]}


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz", response_model=Health, openapi_extra=_NO_KEY_NEEDED)
async def check_health() -> Response:
    """200 as long as the process answers."""
    return json_response({"status": "ok"})


@router.get("/readyz", response_model=Health, responses=problems(503), openapi_extra=_NO_KEY_NEEDED)
async def check_readiness(call: CurrentCall) -> Response:
    """200 once the usual requests need no compiling, as long as the database answers."""
    if not call.node.is_warm:
        raise OverloadedError(
            "compiling", "The kernels are being loaded or, on the first start, compiled."
        )
    await asyncio.to_thread(call.node.engine.check)
    return json_response({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 403))
async def get_metrics(call: CurrentCall) -> Response:
    """This node's metrics, for Prometheus."""
    node, unfinished = call.node, None
    with suppress(TimeoutError, SoftmeansError):  # They are wanted most during an outage.
        unfinished = await asyncio.wait_for(asyncio.to_thread(node.engine.counts), _COUNT_SECONDS)
    text = await asyncio.to_thread(node.metrics.exposition, unfinished, node.engine.memory)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
