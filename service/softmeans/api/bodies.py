"""Receiving a request's body, within the limits on its size and on the memory that bodies hold."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np
from fastapi import Request
from pydantic import ByteSize
from starlette.requests import ClientDisconnect
from starlette.types import Message

from softmeans.api.problems import StalledError, UnsupportedMediaError
from softmeans.errors import OverloadedError, TooLargeError
from softmeans.settings import Settings

# A body this small is let in however busy the server is.
_SMALL_BODY = 1 << 20
_BODY_ADVICE = "Upload the rows as a file to /v1/datasets, or raise SOFTMEANS_{setting}."


async def limited_chunks(
    request: Request, limit: int, advice: str, patience: float
) -> AsyncIterator[bytes]:
    """The body as it arrives. One that declares itself too large is refused unread."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise UnsupportedMediaError(
            "unsupported_encoding",
            "Send the body without `Content-Encoding`. An uploaded file may itself be gzipped.",
        )
    if _declared_size(request) > limit:
        raise _too_large(limit, advice)
    received, more = 0, True
    while more:
        message = await _next_message(request, patience)
        chunk, more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        if received > limit:
            raise _too_large(limit, advice)
        yield chunk


async def _next_message(request: Request, patience: float) -> Message:
    """A caller whose network has gone never hangs up, and would hold memory or disk for good."""
    try:
        async with asyncio.timeout(patience):
            message = await request.receive()
    except TimeoutError:
        detail = f"No more of the body arrived for {patience} seconds. Send it again."
        raise StalledError("body_stalled", detail) from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message


def _declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def _too_large(limit: int, advice: str) -> TooLargeError:
    size = ByteSize(limit).human_readable(separator=" ")
    return TooLargeError("body_too_large", f"The request's body is over {size}. {advice}")


class JsonBodies:
    """Holds JSON bodies in memory, but never more of them at once than the node has room for."""

    def __init__(self, settings: Settings) -> None:
        self._room = settings.job_memory // 3
        self._limit = min(settings.max_body_size, self._room)
        self._patience = settings.keep_alive
        setting = "MAX_BODY_SIZE" if self._limit == settings.max_body_size else "JOB_MEMORY"
        self._advice = _BODY_ADVICE.format(setting=setting)

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[bytearray | memoryview]:
        """The body, whatever type it claims: `curl -d` calls JSON a form."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise UnsupportedMediaError(
                "unsupported_media_type",
                "This route takes JSON. Send a file to /v1/cluster or /v1/datasets.",
            )
        body = self._buffer(_declared_size(request))
        held = 0
        try:
            async for chunk in limited_chunks(request, self._limit, self._advice, self._patience):
                body[held : held + len(chunk)] = chunk
                held += len(chunk)
                self._room -= len(chunk)
                if self._room < 0 and held > _SMALL_BODY:
                    raise OverloadedError(
                        "memory_busy", "Other large requests fill the memory. Send this one again."
                    )
            yield body
        finally:
            self._room += held

    def _buffer(self, declared: int) -> bytearray | memoryview:
        # NumPy asks for huge pages, which halves the time to receive a large body. They are
        # taken only as they are written, so a false declaration costs nothing.
        return (
            np.empty(declared, np.uint8).data
            if _SMALL_BODY < declared <= self._limit
            else bytearray()
        )
