"""Kill a loaded server at random moments, and check that nothing it accepted is lost.

python -m benchmarks.kills --rounds 50
python -m benchmarks.kills --rounds 50 --power  # As root, on Linux.
"""

import argparse
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from benchmarks.measuring import print_table
from benchmarks.workload import JSON, csv_of, fit_body, listed, rows_of, stray_files, upload
from tests.servers import Server, eventually

CLIENTS = 3


class Request(NamedTuple):
    kind: str
    body: bytes
    wait: float
    key: str


class Report(NamedTuple):
    accepted: int
    unanswered: int  # Cut off by a kill, and sent again with the same Idempotency-Key.
    unfinished_at_a_kill: int
    faults: Counter[str]


class Load:
    """Sends fits, and remembers what the server has promised."""

    def __init__(self, client: httpx.Client) -> None:
        small, large = rows_of(300, 4), rows_of(10_000, 16)
        self._csv = csv_of(small)
        slow = {"tolerance": 0, "max_iterations": 1500, "restarts": 1}
        self._kinds = {
            "small": {"data": small},
            "large": {"data": large, "include_rows": False},
            "slow": {"dataset": upload(client, csv_of(large)), "include_rows": False} | slow,
        }
        self.expected = {
            kind: _essence(
                client.post(
                    "/v1/cluster/fcm", content=fit_body(**fields, store=False), headers=JSON
                )
                .raise_for_status()
                .json()
            )
            for kind, fields in self._kinds.items()
        }
        self.accepted: dict[str, str] = {}  # The kind of each job.
        self.unanswered: list[Request] = []
        self.deleted: set[str] = set()
        self.maybe_deleted: set[str] = set()
        self.datasets: set[str] = set()

    def until_the_server_dies(self, url: str, rng: random.Random) -> None:
        with (
            httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
            suppress(httpx.TransportError),
        ):
            for _ in range(10_000):
                self._act(client, rng)
                time.sleep(rng.uniform(0, 0.03))

    def send(self, client: httpx.Client, request: Request) -> str:
        try:
            answer = client.post(
                "/v1/cluster/fcm",
                params={"wait": request.wait},
                content=request.body,
                headers=JSON | {"Idempotency-Key": request.key},
            )
        except httpx.TransportError:
            self.unanswered.append(request)
            raise
        job = answer.raise_for_status().json()["id"]
        self.accepted[job] = request.kind
        return job

    def _act(self, client: httpx.Client, rng: random.Random) -> None:
        if rng.random() < 0.1:
            self.datasets.add(upload(client, self._csv))
        (kind,) = rng.choices(list(self._kinds), weights=(12, 3, 1))
        wait = 0 if kind == "slow" else rng.choice((0, 30))
        job = self.send(
            client, Request(kind, fit_body(**self._kinds[kind]), wait, uuid.uuid4().hex)
        )
        if rng.random() < 0.2:
            del self.accepted[job]
            self.maybe_deleted.add(job)
            client.delete(f"/v1/jobs/{job}").raise_for_status()
            self.deleted.add(job)


class Disk:
    """An ext4 file system in a file, whose power can be cut: it keeps only what was flushed."""

    def __init__(self, folder: Path) -> None:
        self.path, self._image = folder / "disk", folder / "disk.image"
        self.path.mkdir()
        subprocess.run(["truncate", "--size=2G", self._image], check=True)
        lazy = "lazy_journal_init=1,lazy_itable_init=1"
        subprocess.run(["mkfs.ext4", "-q", "-J", "size=8", "-E", lazy, self._image], check=True)
        self._mount()

    def cut_power(self) -> None:
        """The image has what the kernel has written out, and not what it still holds."""
        copy = self._image.with_suffix(".copy")
        subprocess.run(["cp", "--sparse=always", self._image, copy], check=True)
        self.unmount()
        copy.replace(self._image)
        self._mount()

    def unmount(self) -> None:
        subprocess.run(["umount", self.path], check=True)

    def _mount(self) -> None:
        # The file system must flush nothing unasked, in the server's favour or during the copy.
        options = "loop,commit=600,noauto_da_alloc,noinit_itable"
        subprocess.run(["mount", "-o", options, self._image, self.path], check=True)


def run(
    folder: Path,
    rounds: int,
    seed: int,
    longest_life: float = 1.5,
    disk: Disk | None = None,
    **settings: Any,
) -> Report:
    """With a `disk`, each kill is also a power cut."""
    data_dir = (disk.path if disk else folder) / "data"
    rng = random.Random(seed)
    load, unanswered, unfinished = None, 0, 0
    for number in range(rounds + 1):
        with Server(folder / str(number), data_dir=data_dir, **settings) as server:
            load = load or Load(server.client)
            unanswered += len(load.unanswered)
            while load.unanswered:
                load.send(server.client, load.unanswered.pop())
            if number == rounds:
                faults = _audit(server, load)
                break
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = [
                    pool.submit(load.until_the_server_dies, server.url, random.Random(rng.random()))
                    for _ in range(CLIENTS)
                ]
                time.sleep(rng.uniform(0.1, 1) * longest_life)
                server.kill()
            for client in clients:
                client.result()
            unfinished += _unfinished(server.data_dir)
            if disk:
                disk.cut_power()
    return Report(len(load.accepted), unanswered, unfinished, faults)


def _unfinished(data_dir: Path) -> int:
    """Read only, so that it is the next server that recovers the database."""
    with closing(sqlite3.connect(f"file:{data_dir}/jobs.sqlite?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM jobs WHERE finished_at IS NULL").fetchone()[0]


def _audit(server: Server, load: Load) -> Counter[str]:
    client, faults = server.client, Counter[str]()
    for job, kind in load.accepted.items():
        answer = client.get(f"/v1/jobs/{job}", params={"wait": 100})
        if not answer.is_success:
            faults["lost"] += 1
        elif (status := answer.json()["status"]) != "succeeded":
            faults[answer.json()["error"]["code"] if status == "failed" else status] += 1
        elif not client.get(f"/v1/jobs/{job}/model").is_success:
            faults["unreadable"] += 1
        elif _essence(answer.json()) != load.expected[kind]:
            faults["changed"] += 1
    jobs = {job["id"] for job in listed(client, "/v1/jobs")}
    faults["duplicated"] = len(jobs - load.accepted.keys() - load.maybe_deleted)
    faults["undeleted"] = len(jobs & load.deleted)
    for dataset in load.datasets:
        body = fit_body(dataset=dataset, store=False)
        faults["lost"] += not client.post("/v1/cluster/fcm", content=body, headers=JSON).is_success
    with suppress(AssertionError):
        eventually(lambda: not stray_files(client, server.data_dir), 10)
    faults["stray"] = len(stray_files(client, server.data_dir))
    return +faults


def _essence(job: dict[str, Any]) -> list[Any]:
    return [job["result"][field] for field in ("centers", "objective", "sizes", "memberships")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--power", action="store_true", help="discard unflushed writes too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if disk := Disk(Path(folder)) if arguments.power else None:
            stack.callback(disk.unmount)
        report = run(Path(folder), arguments.rounds, arguments.seed, disk=disk)
    header = ("kills", "jobs accepted", "requests cut off", "unfinished at a kill", "faults")
    print_table(header, [(arguments.rounds, *report[:-1], dict(report.faults) or "none")])
    sys.exit(bool(report.faults))


if __name__ == "__main__":
    main()
