"""Receives a request's body, within the limits on its size and on memory."""

import asyncio
import time
from collections.abc import AsyncIterator

import numpy as np
from pydantic import ByteSize
from starlette.requests import ClientDisconnect
from starlette.types import Message

from softmeans.api.calls import Call
from softmeans.api.problems import StalledError, UnsupportedMediaError
from softmeans.errors import TooLargeError

_SMALL_BODY = 1 << 20
_CHECK_SECONDS = 1


async def json_body_of(call: Call) -> bytearray | memoryview:
    """The body, whatever type it claims: `curl -d` calls JSON a form."""
    if call.request.headers.get("content-type", "").startswith("multipart/"):
        raise UnsupportedMediaError(
            "unsupported_media_type",
            "This route takes JSON. Send a file to /v1/cluster or /v1/datasets.",
        )
    settings, declared = call.node.settings, _declared_size(call)
    limit = min(settings.max_body_size, settings.job_memory // 3)
    setting = "MAX_BODY_SIZE" if limit == settings.max_body_size else "JOB_MEMORY"
    advice = f"Upload the rows as a file to /v1/datasets, or raise SOFTMEANS_{setting}."
    # NumPy asks for huge pages, which halves the time to receive a large body. They are taken only
    # as they are written, so a false declaration costs nothing.
    body = np.empty(declared, np.uint8).data if _SMALL_BODY < declared <= limit else bytearray()
    held = 0
    async for chunk in limited_chunks(call, limit, advice):
        await call.hold(held + len(chunk))
        body[held : held + len(chunk)] = chunk
        held += len(chunk)
    return body


async def limited_chunks(call: Call, limit: int, advice: str) -> AsyncIterator[bytes]:
    """The body as it arrives. One that declares itself too large is refused unread."""
    if call.request.headers.get("content-encoding", "identity") != "identity":
        raise UnsupportedMediaError(
            "unsupported_encoding",
            "Send the body without `Content-Encoding`. An uploaded file may itself be gzipped.",
        )
    if _declared_size(call) > limit:
        raise _too_large(limit, advice)
    received, more = 0, True
    while more:
        message = await _next_message(call)
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        if received > limit:
            raise _too_large(limit, advice)
        yield chunk


async def _next_message(call: Call) -> Message:
    """A caller whose network has gone never hangs up, and would hold memory or disk for good."""
    began = time.monotonic()
    while True:
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                return await call.request.receive()
        except TimeoutError:
            stalled = round(time.monotonic() - began)
        if stalled >= call.node.settings.keep_alive or call.memory.is_in_the_way(stalled):
            detail = f"No more of the body arrived for {stalled} seconds. Send it again."
            raise StalledError("body_stalled", detail)


def _declared_size(call: Call) -> int:
    return int(call.request.headers.get("content-length", 0))


def _too_large(limit: int, advice: str) -> TooLargeError:
    size = ByteSize(limit).human_readable(separator=" ")
    return TooLargeError("body_too_large", f"The request's body is over {size}. {advice}")
