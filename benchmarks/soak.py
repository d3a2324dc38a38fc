"""Mixed load on one server: no 5xx but stated overload, flat memory, and nothing leaked.

python -m benchmarks.soak --seconds 600
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.measuring import print_table
from benchmarks.workload import ENDLESS, JSON, csv_of, fit_body, rows_of, stray_files, upload
from softmeans.methods.registry import METHODS
from tests.servers import Server, eventually

CLIENTS = 4
PERIODS = 5
DOWNLOADS = (
    "model",
    "events",
    *(f"memberships?format={name}" for name in ("json", "csv", "parquet", "arrow", "npy")),
)


class Sample(NamedTuple):
    megabytes: float  # Resident and not backed by a file.
    threads: float
    descriptors: float


class Report(NamedTuple):
    statuses: Counter[int]
    errors: list[str]  # Answers of 5xx that are not a 503 with Retry-After, and failed jobs.
    periods: list[Sample]  # The median of each fifth of the run.
    files_left: list[Path]


class Visitor:
    """One client, which in the end deletes whatever it has made."""

    def __init__(self, url: str, seed: int) -> None:
        self.statuses: Counter[int] = Counter()
        self.errors: list[str] = []
        self._rng = random.Random(seed)
        self._small, self._large = rows_of(300, 4), rows_of(10_000, 16)
        self._csv = csv_of(rows_of(2_000, 6))
        hooks = {"response": [self._note]}
        self._client = httpx.Client(base_url=url, timeout=120, trust_env=False, event_hooks=hooks)

    def visit(self, until: float, pause: float) -> None:
        weights = {
            self._small_fit: 10,
            self._example: 5,
            self._unstored: 3,
            self._bad_input: 3,
            self._large_fit: 2,
            self._dataset: 2,
            self._cancelled: 1,
            self._abandoned: 1,
        }
        with self._client:
            while time.monotonic() < until:
                self._rng.choices(list(weights), list(weights.values()))[0]()
                time.sleep(self._rng.uniform(0, 2 * pause))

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
        if (status := self._client.get(f"{path}?wait=100").json()["status"]) != "succeeded":
            self.errors.append(f"a job is {status}")
        page = "report" if self._rng.random() < 0.02 else self._rng.choice(DOWNLOADS)
        self._client.get(f"{path}/{page}")
        self._client.post("/v1/predict", json={"job": job} | rows)
        self._client.delete(path)

    def _small_fit(self) -> None:
        job = self._fit(wait=self._rng.choice((0, 30, 30)), data=self._small)
        self._use(job, data=self._small[:1].tolist())

    def _large_fit(self) -> None:
        self._use(self._fit(data=self._large), data=self._large[:100].tolist())

    def _example(self) -> None:
        method = self._rng.choice(list(METHODS.values()))
        rows = {key: method.example[key] for key in ("data", "columns") if key in method.example}
        self._use(self._fit(method.name, **method.example), **rows)

    def _dataset(self) -> None:
        dataset = upload(self._client, self._csv)
        self._use(self._fit(dataset=dataset, clusters="auto"), dataset=dataset)
        self._client.delete(f"/v1/datasets/{dataset}")

    def _unstored(self) -> None:
        self._fit(data=self._small, store=False)

    def _bad_input(self) -> None:
        self._fit(data=[[1, 2], [3]])
        self._client.post("/v1/datasets", files={"file": ("a.parquet", self._rng.randbytes(999))})

    def _cancelled(self) -> None:
        job = self._fit(wait=0, data=self._large, **ENDLESS)
        time.sleep(0.1)
        self._client.post(f"/v1/jobs/{job}/cancel")
        self._client.delete(f"/v1/jobs/{job}")

    def _abandoned(self) -> None:
        body = fit_body(data=self._small, store=False, **ENDLESS)
        with suppress(httpx.TimeoutException):
            self._client.post("/v1/cluster/fcm", content=body, headers=JSON, timeout=0.1)


def soak(server: Server, seconds: float, pause: float) -> Report:
    process = psutil.Process(server.process.pid)
    visitors = [Visitor(server.url, seed) for seed in range(CLIENTS)]
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        visits = [pool.submit(visitor.visit, until, pause) for visitor in visitors]
        periods = [_watch(process, seconds / PERIODS) for _ in range(PERIODS)]
    for visit in visits:
        visit.result()
    with suppress(AssertionError):
        eventually(lambda: not stray_files(server.client, server.data_dir), 10)
    return Report(
        sum((visitor.statuses for visitor in visitors), Counter[int]()),
        [error for visitor in visitors for error in visitor.errors],
        periods,
        stray_files(server.client, server.data_dir),
    )


def _watch(process: psutil.Process, seconds: float) -> Sample:
    samples = []
    for _ in range(20):
        time.sleep(seconds / 20)
        memory = process.memory_info()
        samples.append(
            ((memory.rss - memory.shared) / 1e6, process.num_threads(), process.num_fds())
        )
    return Sample(*map(statistics.median, zip(*samples, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--pause", type=float, default=0.1, help="between a client's visits")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        report = soak(server, arguments.seconds, arguments.pause)
    print_table(("fifth", *Sample._fields), ((n + 1, *s) for n, s in enumerate(report.periods)))
    print(f"\nAnswers: {dict(sorted(report.statuses.items()))}")
    print(f"Errors: {report.errors[:10] or 'none'}. Files left: {report.files_left or 'none'}.")
    sys.exit(bool(report.errors or report.files_left))


if __name__ == "__main__":
    main()
