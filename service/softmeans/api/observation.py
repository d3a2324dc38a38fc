"""Gives each request an id, a log line and a place in the metrics.

No label of a metric holds anything that a user chose.
"""

import asyncio
import logging
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from functools import partial
from http import HTTPMethod
from types import SimpleNamespace

from fastapi import Request
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softmeans.api.problems import problem_response
from softmeans.api.processes import ProcessGroup
from softmeans.errors import OverloadedError, SoftmeansError
from softmeans.jobs.ledger import JobRecord
from softmeans.jobs.memory import MemoryBudget, without_frames
from softmeans.logs import request_id
from softmeans.schemas.job import Status

_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)

_log = logging.getLogger("softmeans.http")

_USABLE_ID = re.compile(rb"[\w.:-]{1,64}")
_POLLED_ROUTES = ("/healthz", "/readyz", "/metrics")
_CALLER_LEFT = 499  # nginx's status for it; it is logged, never sent.


class Metrics:
    def __init__(self, group: ProcessGroup | None = None) -> None:
        self._group = group
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "softmeans_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self._request_seconds = Histogram(
            "softmeans_http_request_duration_seconds",
            "Time from a request's headers to the end of its answer.",
            ["method", "route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._finished_jobs = Counter(
            "softmeans_jobs_finished",
            "Jobs that ended on this node.",
            ["algorithm", "status"],
            registry=registry,
        )
        self._job_seconds = Histogram(
            "softmeans_job_duration_seconds",
            "Time from a job's acceptance to its end.",
            ["algorithm"],
            buckets=_BUCKETS,
            registry=registry,
        )

    def count_request(self, method: str, route: str, status: int | str, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._request_seconds.labels(method, route).observe(seconds)

    def count_job(self, job: JobRecord) -> None:
        self._finished_jobs.labels(job.algorithm, job.status).inc()
        if job.finished_at is not None:
            self._job_seconds.labels(job.algorithm).observe(job.finished_at - job.created_at)

    def exposition(self, unfinished: Mapping[Status, int] | None, memory: MemoryBudget) -> bytes:
        """`unfinished` is None if the database does not answer."""
        jobs = Gauge("softmeans_jobs", "Unfinished jobs, across all nodes.", labels=["status"])
        for status, count in (unfinished or {}).items():
            jobs.add_metric([status], count)
        counted = MultiProcessCollector(None) if self._group else self._registry
        families = [
            *counted.collect(),
            *self._processes(),
            jobs,
            Gauge("softmeans_database_up", "Whether the database answers.", unfinished is not None),
            Gauge("softmeans_memory_reserved_bytes", "Of the memory budget.", memory.taken),
            Gauge("softmeans_memory_budget_bytes", "SOFTMEANS_JOB_MEMORY.", memory.total),
        ]
        return generate_latest(SimpleNamespace(collect=lambda: families))

    def _processes(self) -> Iterable[Metric]:
        if self._group is None:
            return ProcessCollector(registry=None).collect()
        merged: dict[str, Metric] = {}
        for slot, pid in self._group.pids.items():
            for family in ProcessCollector(pid=partial(int, pid), registry=None).collect():
                labelled = [each._replace(labels={"process": str(slot)}) for each in family.samples]
                family.samples = []
                merged.setdefault(family.name, family).samples += labelled
        return merged.values()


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
        logged: dict[str, int | str] = {"status": _CALLER_LEFT}
        scope["state"]["logged"] = logged

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                logged["status"] = int(message["status"])
                marks = (b"x-request-id", identity), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message["headers"], *marks]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except ClientDisconnect as error:
            without_frames(error)
        except (Exception, asyncio.CancelledError) as error:
            if logged["status"] != _CALLER_LEFT:
                raise  # The server logs it and cuts the answer short, so the caller can tell.
            await problem_response(Request(scope), _unforeseen(error))(scope, receive, send_marked)
        finally:
            self._record(scope, logged, time.perf_counter() - began)

    def _record(self, scope: Scope, logged: dict[str, int | str], seconds: float) -> None:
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
    without_frames(error)
    detail = f"The fault is the server's. Its log has the cause under {request_id.get()}."
    return SoftmeansError("internal_error", detail)


def _identity(scope: Scope) -> bytes:
    """The id that a proxy or the caller gave the request, or a new one."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return bytes(value)
    return secrets.token_hex(8).encode()
