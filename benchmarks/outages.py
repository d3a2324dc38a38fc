"""With Postgres or S3 stopped, frozen or read-only: how long requests wait, and jobs after it.

. .ci/services; python -m benchmarks.outages --seconds 70; stop_services
"""

import argparse
import os
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import httpx
import psycopg

from benchmarks.cluster import fresh_storage, long_fit
from benchmarks.measuring import print_table
from benchmarks.workload import JSON, csv_of, fit_body, rows_of
from tests.servers import Server, eventually

_FORBIDDEN = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Relay:
    """Stands between a node and a service on loopback, and can make the service seem to fail."""

    def __init__(self, url: str) -> None:
        self._port = httpx.URL(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._listener.getsockname()[1]}")
        self._fault = ""
        self._sockets: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def failing(self, fault: str) -> Iterator[None]:
        self._fault = fault
        for each in list(self._sockets) if fault == "stopped" else ():
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        try:
            yield
        finally:
            self._fault = ""

    def _accept(self) -> None:
        while True:
            near = self._listener.accept()[0]
            if self._fault == "stopped":
                near.close()
                continue
            far = socket.create_connection(("127.0.0.1", self._port))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        self._sockets.add(source)
        with source, suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                while self._fault == "frozen":
                    time.sleep(0.02)
                if self._fault == "read-only" and data.startswith((b"PUT ", b"POST ", b"DELETE ")):
                    source.sendall(_FORBIDDEN)
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        self._sockets.discard(source)


class Rig(NamedTuple):
    server: Server
    outages: dict[str, Callable[[], AbstractContextManager[None]]]


class Report(NamedTuple):
    longest_wait: float
    statuses: dict[int, int]
    metrics_answered: bool
    seconds_to_run: float  # From the outage's end until a job that was queued before it has ended.
    jobs_succeeded: bool


@contextmanager
def _read_only(url: str) -> Iterator[None]:
    def set_to(value: str) -> None:
        name = url.rpartition("/")[2]
        with psycopg.connect(os.environ["TEST_POSTGRES_URL"], autocommit=True) as database:
            database.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
            if value == "on":  # Afterwards, the node must drop its read-only sessions itself.
                sessions = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                database.execute(f"{sessions} WHERE datname = %s", [name])

    set_to("on")
    try:
        yield
    finally:
        set_to("off")


@contextmanager
def rigged(folder: Path, **settings: Any) -> Iterator[Rig]:
    with fresh_storage() as storage:
        url = storage["database_url"]
        postgres, s3 = Relay(url), Relay(os.environ["AWS_ENDPOINT"])
        settings |= storage | {"database_url": postgres.url, "workers": 1, "threads": 1}
        outages = {
            f"{name} {fault}": lambda relay=relay, fault=fault: relay.failing(fault)
            for name, relay in (("Postgres", postgres), ("S3", s3))
            for fault in ("stopped", "frozen", "read-only")
        } | {"Postgres read-only": lambda: _read_only(url)}
        with patch.dict(os.environ, AWS_ENDPOINT=s3.url), Server(folder, **settings) as server:
            yield Rig(server, outages)


def drill(rig: Rig, outage: str, seconds: float, callers: int) -> Report:
    """One job ends during the outage, and another waits behind it."""
    client = rig.server.client

    def submit(**fields: Any) -> str:
        answer = client.post("/v1/cluster/fcm?wait=0", content=fit_body(**fields), headers=JSON)
        return f"/v1/jobs/{answer.raise_for_status().json()['id']}"

    def status(job: str) -> str | None:
        return client.get(job).json()["status"]

    small, csv = fit_body(data=rows_of(300, 4)), csv_of(rows_of(300, 4))
    done = client.post("/v1/cluster/fcm", content=small).raise_for_status().headers["location"]
    running = submit(**long_fit(min(seconds / 2, 2)))
    eventually(lambda: status(running) == "running")
    queued = submit(**long_fit(0.01))
    calls = [
        lambda: client.post("/v1/cluster/fcm?wait=2", content=small),
        lambda: client.post("/v1/datasets", files={"file": csv}),
        lambda: client.get(f"{done}/memberships"),
        lambda: client.get(f"{queued}?wait=0.5"),
        lambda: client.get("/readyz"),
        lambda: client.get("/metrics"),
    ]

    def caller(number: int) -> list[httpx.Response]:
        answers = []
        while time.monotonic() < until:
            answers.append(calls[number % len(calls)]())
            time.sleep(seconds / 20)
        return answers

    with rig.outages[outage](), ThreadPoolExecutor(callers) as pool:
        until = time.monotonic() + seconds
        answers = [answer for each in pool.map(caller, range(callers)) for answer in each]
    back = time.monotonic()
    eventually(lambda: {status(running), status(queued)} <= {"succeeded", "failed"}, 120)
    return Report(
        max(answer.elapsed.total_seconds() for answer in answers),
        dict(sorted(Counter(answer.status_code for answer in answers).items())),
        all(answer.is_success for answer in answers if answer.url.path == "/metrics"),
        time.monotonic() - back,
        status(running) == status(queued) == "succeeded",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="how long each outage lasts")
    parser.add_argument("--callers", type=int, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, rigged(Path(folder)) as rig:
        reports = {
            name: drill(rig, name, arguments.seconds, arguments.callers) for name in rig.outages
        }
    print_table(("outage", *Report._fields), ((name, *each) for name, each in reports.items()))
    sys.exit(not all(each.jobs_succeeded and 500 not in each.statuses for each in reports.values()))


if __name__ == "__main__":
    main()
