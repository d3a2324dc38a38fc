"""Mixed and ill-mannered load on one server: no 5xx but overload, bounded memory, nothing leaked.

python -m benchmarks.soak --seconds 600
"""

import argparse
import gzip
import io
import random
import socket
import sys
import tempfile
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.measuring import print_table
from benchmarks.wire import Call, post, unread
from benchmarks.workload import ENDLESS, JSON, csv_of, fit_body, rows_of, stray_files, upload
from softmeans.methods.registry import METHODS
from tests.servers import Server, eventually

CLIENTS = 4
STALLED_A_CLIENT = 9
DOWNLOADS = (
    "model",
    "events",
    *(f"memberships?format={name}" for name in ("json", "csv", "parquet", "arrow", "npy")),
)


class Report(NamedTuple):
    statuses: Counter[int]
    errors: list[str]  # Answers of 5xx that are not a 503 with Retry-After, and failed jobs.
    # Private megabytes: once ready; after one small request of each kind; at most; and afterwards.
    fresh: float
    idle: float
    peak: float
    after: float
    files_left: list[Path]
    deleted_but_mapped: list[str]


class Inputs:
    """What the visitors share. `rows` is the size of the large tables."""

    def __init__(self, client: httpx.Client, rows: int) -> None:
        self._client = client
        self.small, self.medium = rows_of(300, 4), rows_of(rows // 50, 16)
        self.csv = csv_of(rows_of(2_000, 6))
        flags = np.random.default_rng(0).random((100, 2 * rows), np.float32) < 0.1
        parquet = io.BytesIO()
        pl.DataFrame({f"x{n}": flag for n, flag in enumerate(flags)}).write_parquet(parquet)
        digits = csv_of((rows_of(1_000, 60) > 0).astype(int)).partition(b"\n")[2] + b"\n"
        repeated = np.random.default_rng(0).choice(digits.splitlines(True), 2 * rows)
        self.packed = [parquet.getvalue(), gzip.compress(b"".join(repeated), 1)]
        self.wide = upload(client, csv_of(rows_of(rows // 20, 60)))
        self.long = upload(client, csv_of(rows_of(rows, 4)))
        body = fit_body(dataset=self.long, clusters=10, max_iterations=3)
        self.job = client.post("/v1/cluster/fcm?wait=100", content=body).json()["id"]

    def large_answers(self) -> list[Call]:
        fit = {"clusters": 10, "max_iterations": 3, "include_rows": True, "store": False}
        return [
            post("/v1/predict", job=self.job, dataset=self.long),
            post("/v1/cluster/fcm", dataset=self.long, **fit),
            *(Call("GET", f"/v1/jobs/{self.job}/{page}&limit=100000") for page in DOWNLOADS[2:]),
        ]

    def delete(self) -> None:
        for path in (f"jobs/{self.job}", f"datasets/{self.wide}", f"datasets/{self.long}"):
            self._client.delete(f"/v1/{path}").raise_for_status()


class Visitor:
    """One client, which in the end deletes whatever it has made."""

    def __init__(self, server: Server, inputs: Inputs, seed: int) -> None:
        self.statuses: Counter[int] = Counter()
        self.errors: list[str] = []
        self._rng = random.Random(seed)
        self._inputs = inputs
        self._port = server.port
        self._stalled: deque[socket.socket] = deque()
        hooks = {"response": [self._note]}
        self._client = httpx.Client(
            base_url=server.url, timeout=300, trust_env=False, event_hooks=hooks
        )

    def visit(self, until: float, pause: float) -> None:
        """Does everything once, and then as much as there is time for."""
        weights = {
            self._small_fit: 10,
            self._example: 5,
            self._unstored: 3,
            self._bad_input: 3,
            self._hang_up: 3,
            self._stall: 3,
            self._medium_fit: 2,
            self._dataset: 2,
            self._any_algorithm: 2,
            self._packed_upload: 1,
            self._cancelled: 1,
            self._abandoned: 1,
        }
        with self._client:
            for action in self._rng.sample(list(weights), len(weights)):
                action()
            while time.monotonic() < until:
                self._rng.choices(list(weights), list(weights.values()))[0]()
                time.sleep(self._rng.uniform(0, 2 * pause))
        for connection in self._stalled:
            connection.close()

    def _note(self, answer: httpx.Response) -> None:
        self.statuses[answer.status_code] += 1
        stated = answer.status_code == 503 and "Retry-After" in answer.headers
        if answer.is_server_error and not stated:
            self.errors.append(f"{answer.status_code} {answer.url.path} {answer.read()[:200]!r}")

    def _fit(self, algorithm: str = "fcm", wait: float = 30, **fields: Any) -> str | None:
        path = f"/v1/cluster/{algorithm}?wait={wait}"
        answer = self._client.post(path, content=fit_body(**fields), headers=JSON)
        return answer.json()["id"] if answer.is_success else None

    def _use(self, job: str | None, **rows: Any) -> None:
        if job is None:
            return
        path = f"/v1/jobs/{job}"
        answer = self._client.get(f"{path}?wait=250")
        if answer.is_success and (status := answer.json()["status"]) != "succeeded":
            self.errors.append(f"a job is {status}")
        page = "report" if self._rng.random() < 0.02 else self._rng.choice(DOWNLOADS)
        self._client.get(f"{path}/{page}")
        self._client.post("/v1/predict", json={"job": job} | rows)
        self._client.delete(path)

    def _upload(self, content: bytes) -> str | None:
        answer = self._client.post("/v1/datasets", files={"file": content})
        return answer.json()["id"] if answer.is_success else None

    def _small_fit(self) -> None:
        job = self._fit(wait=self._rng.choice((0, 30, 30)), data=self._inputs.small)
        self._use(job, data=self._inputs.small[:1].tolist())

    def _medium_fit(self) -> None:
        self._use(self._fit(data=self._inputs.medium), data=self._inputs.medium[:100].tolist())

    def _example(self) -> None:
        method = self._rng.choice(list(METHODS.values()))
        rows = {key: method.example[key] for key in ("data", "columns") if key in method.example}
        self._use(self._fit(method.name, **method.example), **rows)

    def _any_algorithm(self) -> None:
        name, dataset = self._rng.choice(list(METHODS)), self._inputs.wide
        pinned = {"viewpoints": [{"values": {"x0": 1}}]} if name == "viewpoints" else {}
        self._use(self._fit(name, dataset=dataset, time_limit=1, **pinned), dataset=dataset)

    def _dataset(self) -> None:
        if dataset := self._upload(self._inputs.csv):
            self._use(self._fit(dataset=dataset, clusters="auto"), dataset=dataset)
            self._client.delete(f"/v1/datasets/{dataset}")

    def _packed_upload(self) -> None:
        if dataset := self._upload(self._rng.choice(self._inputs.packed)):
            self._client.delete(f"/v1/datasets/{dataset}")

    def _unstored(self) -> None:
        self._fit(data=self._inputs.small, store=False)

    def _bad_input(self) -> None:
        self._fit(data=[*self._inputs.medium.tolist(), [3]])
        self._upload(self._rng.randbytes(999))

    def _cancelled(self) -> None:
        job = self._fit(wait=0, data=self._inputs.medium, **ENDLESS)
        time.sleep(0.1)
        self._client.post(f"/v1/jobs/{job}/cancel")
        self._client.delete(f"/v1/jobs/{job}")

    def _abandoned(self) -> None:
        body = fit_body(data=self._inputs.small, store=False, **ENDLESS)
        with suppress(httpx.TimeoutException):
            self._client.post("/v1/cluster/fcm", content=body, headers=JSON, timeout=0.1)

    def _hang_up(self) -> None:
        unread(self._port, self._rng.choice(self._inputs.large_answers())).close()

    def _stall(self) -> None:
        self._stalled.append(unread(self._port, self._rng.choice(self._inputs.large_answers())))
        if len(self._stalled) > STALLED_A_CLIENT:
            self._stalled.popleft().close()


def soak(server: Server, seconds: float, pause: float, rows: int, settling: float) -> Report:
    process = psutil.Process(server.process.pid)

    def megabytes() -> float:
        memory = process.memory_info()
        return (memory.rss - memory.shared) / 1e6

    def deleted_but_mapped() -> list[str]:
        lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
        return [line for line in lines if str(server.data_dir) in line and "(deleted)" in line]

    time.sleep(settling)
    fresh = megabytes()
    _load_libraries(server.client)
    time.sleep(settling)
    idle = peak = megabytes()
    inputs = Inputs(server.client, rows)
    visitors = [Visitor(server, inputs, seed) for seed in range(CLIENTS)]
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        visits = [pool.submit(visitor.visit, until, pause) for visitor in visitors]
        while not all(visit.done() for visit in visits):
            peak = max(peak, megabytes())
            time.sleep(0.01)
    for visit in visits:
        visit.result()
    inputs.delete()
    with suppress(AssertionError):
        eventually(lambda: not stray_files(server.client, server.data_dir), 10)
        eventually(lambda: not deleted_but_mapped(), 10)
    time.sleep(settling)
    return Report(
        sum((visitor.statuses for visitor in visitors), Counter[int]()),
        [error for visitor in visitors for error in visitor.errors],
        fresh,
        idle,
        peak,
        megabytes(),
        stray_files(server.client, server.data_dir),
        deleted_but_mapped(),
    )


def _load_libraries(client: httpx.Client) -> None:
    """Those for reports and file formats are imported on first use, and then stay."""
    answer = client.post("/v1/cluster", files={"file": csv_of(rows_of(50, 2))})
    job = answer.raise_for_status().headers["location"]
    for page in ("report", *DOWNLOADS):
        client.get(f"{job}/{page}").raise_for_status()
    client.delete(job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--pause", type=float, default=0.1, help="between a client's visits")
    parser.add_argument("--memory", type=int, default=600, help="SOFTMEANS_JOB_MEMORY, in MB")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), job_memory=f"{arguments.memory}MB") as server,
    ):
        report = soak(server, arguments.seconds, arguments.pause, rows=500_000, settling=5)
    most, settled = report.idle + 1.2 * arguments.memory, 1.15 * report.idle
    header = ("MB once ready", "idle", "peak", "at most", "afterwards", "at most")
    print_table(header, [(report.fresh, report.idle, report.peak, most, report.after, settled)])
    print(f"\nAnswers: {dict(sorted(report.statuses.items()))}")
    faults = report.errors[:10] + report.files_left + report.deleted_but_mapped
    print(f"Errors, files left, and deleted files still mapped: {faults or 'none'}.")
    sys.exit(bool(faults) or report.peak > most or report.after > settled)


if __name__ == "__main__":
    main()
