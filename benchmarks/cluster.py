"""Two API nodes and two workers on Postgres and S3: how long a takeover and a cancel take.

. .ci/services; python -m benchmarks.cluster; stop_services
"""

import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import httpx
import psycopg

from benchmarks.measuring import print_table
from benchmarks.workload import ENDLESS, JSON, fit_body, rows_of
from tests.servers import Process, Server, eventually


class Cluster(NamedTuple):
    first: httpx.Client
    second: httpx.Client
    workers: list[Process]
    database_url: str

    def submit(self, **fields: Any) -> str:
        answer = self.first.post("/v1/cluster/fcm?wait=0", content=fit_body(**fields), headers=JSON)
        return answer.raise_for_status().json()["id"]

    def job(self, job_id: str, wait: float = 0) -> dict[str, Any]:
        return self.second.get(f"/v1/jobs/{job_id}?wait={wait}").raise_for_status().json()

    def worker_of(self, job_id: str) -> Process | None:
        query = "SELECT pid FROM nodes JOIN jobs ON node = nodes.id WHERE jobs.id = %s"
        with psycopg.connect(self.database_url) as database:
            found = database.execute(query, [job_id]).fetchone()
        return next((each for each in self.workers if (each.process.pid,) == found), None)


@contextmanager
def fresh_storage() -> Iterator[dict[str, str]]:
    """The settings for a new database and a new prefix, with the S3 store in the environment."""
    name = f"run_{uuid.uuid4().hex}"
    postgres = os.environ["TEST_POSTGRES_URL"]
    with psycopg.connect(postgres, autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name}")
    url = f"{postgres.rpartition('/')[0]}/{name}"
    bucket = {
        "AWS_ENDPOINT": os.environ["TEST_S3_ENDPOINT"],
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
    }
    with patch.dict(os.environ, bucket):
        yield {"database_url": url, "storage_url": f"s3://softmeans/{name}"}


@contextmanager
def running_cluster(folder: Path, **settings: Any) -> Iterator[Cluster]:
    """No two nodes share a folder, and all start at once."""
    with ExitStack() as stack, fresh_storage() as storage:
        settings |= storage | {"threads": 1}
        apis = [Server(folder / f"api-{n}", workers=0, **settings) for n in range(2)]
        workers = [
            Process(folder / f"worker-{n}", "worker", workers=1, **settings) for n in range(2)
        ]
        for node in (*apis, *workers):
            stack.callback(node.kill)
        for worker in workers:
            worker.wait_for_log("ready")
        yield Cluster(
            apis[0].connect().client, apis[1].connect().client, workers, storage["database_url"]
        )


def long_fit(seconds: float) -> dict[str, Any]:
    return {"data": rows_of(20_000, 8), "clusters": 30, "time_limit": seconds} | ENDLESS


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, running_cluster(Path(folder)) as cluster:
        print_table(("event", "seconds"), _measure(cluster))


def _measure(cluster: Cluster) -> Iterator[tuple[str, float]]:
    busy = [cluster.submit(**long_fit(60)) for _ in range(3)]
    eventually(lambda: all(cluster.job(job)["progress"] for job in busy[:2]))
    began = time.perf_counter()
    cluster.second.post(f"/v1/jobs/{busy[0]}/cancel")
    eventually(lambda: cluster.job(busy[2])["status"] == "running")
    yield "cancel on another node, until the worker's next job starts", time.perf_counter() - began
    for job in busy:
        cluster.second.delete(f"/v1/jobs/{job}")

    job = cluster.submit(**long_fit(2))
    eventually(lambda: cluster.worker_of(job)).kill()
    began = time.perf_counter()
    assert cluster.job(job, wait=60)["status"] == "succeeded"
    yield "kill -9 of a worker, until its 2 s job ends on the other", time.perf_counter() - began


if __name__ == "__main__":
    main()
