"""The outermost layer: each request gets an id, a log line and a place in the metrics."""

import asyncio
import logging
import re
import secrets
import time
from http import HTTPMethod
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softmeans.api.metrics import Metrics
from softmeans.api.problems import problem_response
from softmeans.errors import OverloadedError, SoftmeansError
from softmeans.logs import request_id

_log = logging.getLogger("softmeans.http")

_USABLE_ID = re.compile(rb"[\w.:-]{1,64}")
_POLLED_ROUTES = ("/healthz", "/readyz", "/metrics")
_CALLER_LEFT = 499  # nginx's status for it; it is logged, never sent.


class ObservationMiddleware:
    """Routes add fields to the log line through the dictionary `state.logged`."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        began = time.perf_counter()
        identity = _identity(scope)
        request_id.set(identity.decode())
        logged: dict[str, Any] = {"status": _CALLER_LEFT}
        scope["state"]["logged"] = logged

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                logged["status"] = int(message["status"])
                marks = (b"x-request-id", identity), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message["headers"], *marks]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            if logged["status"] != _CALLER_LEFT:
                raise  # The server logs it and cuts the answer short, so the caller can tell.
            await problem_response(Request(scope), _unforeseen(error))(scope, receive, send_marked)
        finally:
            self._record(scope, logged, time.perf_counter() - began)

    def _record(self, scope: Scope, logged: dict[str, Any], seconds: float) -> None:
        # The route's template, since a path or a query may hold anything.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.count_request(method, route, logged["status"], seconds)
        _log.log(
            logging.DEBUG if route in _POLLED_ROUTES else logging.INFO,
            "request",
            extra={"method": method, "route": route, **logged, "ms": round(seconds * 1000, 2)},
        )


def _unforeseen(error: BaseException) -> SoftmeansError:
    if isinstance(error, asyncio.CancelledError):
        return OverloadedError("shutting_down", "The server is stopping. Send the request again.")
    _log.error("request failed", exc_info=error)
    detail = f"The fault is the server's. Its log has the cause under {request_id.get()}."
    return SoftmeansError("internal_error", detail)


def _identity(scope: Scope) -> bytes:
    """The id that a proxy or the caller gave the request, or a new one."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return bytes(value)
    return secrets.token_hex(8).encode()
