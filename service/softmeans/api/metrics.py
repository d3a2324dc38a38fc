"""What a node counts, in Prometheus's format. No label holds anything that a user chose."""

from collections.abc import Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from softmeans.jobs.records import JobRecord
from softmeans.schemas.job import Status

_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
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
        self._jobs = Gauge(
            "softmeans_jobs", "Unfinished jobs, across all nodes.", ["status"], registry=registry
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

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._request_seconds.labels(method, route).observe(seconds)

    def count_job(self, job: JobRecord) -> None:
        self._finished_jobs.labels(job.algorithm, job.status).inc()
        if job.finished_at is not None:
            self._job_seconds.labels(job.algorithm).observe(job.finished_at - job.created_at)

    def exposition(self, unfinished: Mapping[Status, int]) -> bytes:
        for status, count in unfinished.items():
            self._jobs.labels(status).set(count)
        return generate_latest(self._registry)
