"""How a server answers while it is busy, scales, and refuses what is too large.

python -m benchmarks.serving [requests] [flushes]  # Only those tables.
"""

import gzip
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import orjson
import psutil

from benchmarks import baseline
from benchmarks.measuring import REGIMES, blobs, median_seconds, print_table
from benchmarks.wire import Call, Connection, multipart, post
from softmeans.json_text import json_bytes
from tests.servers import Server

FCM = "/v1/cluster/fcm"
HEALTH = Call("GET", "/healthz")
# What a node under a 1 GB cap gives itself.
CAPPED = {"job_memory": "600MB"}


def sampled_during(work: Callable[[], object], sample: Callable[[], float]) -> list[float]:
    samples = [sample()]
    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        samples.append(sample())
        time.sleep(0.005)
    return samples


def health_while_busy(server: Server, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    rows = blobs(500_000, 16, 10, rng)[0].round(4)
    lines = json_bytes(rows)[2:-2].replace(b"],[", b"\n")
    objects = [dict(zip("abcdefghijklmnop", row, strict=True)) for row in rows[:100_000].tolist()]
    loads = {
        "500,000 × 16 as JSON, all rows back": post(FCM, data=rows, clusters=10, include_rows=True),
        "100,000 × 16 as JSON objects": post(FCM, data=objects, clusters=10),
        "500,000 × 16 as CSV, clusters searched": multipart("/v1/cluster", ("rows", lines)),
    }
    del objects
    probe = Connection(server.port)
    for name, call in loads.items():

        def two_at_once(call: Call = call) -> None:
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda _: Connection(server.port).send(call), range(2)))

        waits = sampled_during(two_at_once, lambda: 1000 * probe.send(HEALTH).seconds)
        yield name, len(waits), statistics.median(waits), np.percentile(waits, 99), max(waits)


def round_trips(server: Server, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    caller = Connection(server.port)
    rows = blobs(300, 4, 3, rng)[0]
    job = orjson.loads(caller.send(post(FCM, data=rows, clusters=3)).body)["id"]
    one_row = post("/v1/predict", job=job, data=rows[:1])
    health = 1000 * median_seconds(lambda: caller.send(HEALTH), 1000)
    predict = 1000 * median_seconds(lambda: caller.send(one_row), 1000)
    yield health, predict, 2 * health + 1


def refusals(server: Server) -> Iterator[tuple[object, ...]]:
    megabyte = b" " * 10**6
    packed = gzip.compress(b"1,2\n" * 25 * 10**6) * 100
    upload = multipart("/v1/cluster", ("rows", packed))
    calls = {
        "a body declared as 1 TB": Call("POST", FCM, declared_length=10**12),
        "a body that does not declare its 250 MB": Call("POST", FCM, [megabyte] * 250),
        "an upload declared as 1 TB": upload._replace(body=b"", declared_length=10**12),
        "10 GB, gzipped": upload,
        "60,000 columns": post(FCM, data=np.eye(3, 60_000)),
        "3,000 clusters": post(FCM, data=np.arange(9000.0)[:, None] ** 2, clusters=3000),
        "200,000 levels": post(
            "/v1/cluster/mixed",
            data=[[f"a{n}"] for n in range(200_000)],
            column_types={"x0": "category"},
        ),
        "a million brackets deep": Call("POST", FCM, b'{"data":' + b"[" * 10**6),
        "a result larger than the memory": post(
            FCM, data=np.arange(500_000.0)[:, None] ** 2, clusters=1000
        ),
    }
    process = psutil.Process(server.process.pid)
    for name, call in calls.items():
        answers = []

        def send(call: Call = call, answers: list = answers) -> None:
            reply = Connection(server.port).attempt(call)
            answers.append((reply.status, orjson.loads(reply.body).get("code"), reply.seconds))

        memory = sampled_during(send, lambda: process.memory_info().rss / 1e6)
        yield name, *answers[0], max(memory)


def requests_a_second(folder: Path, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    """Small stored fits, beside the fastest fuzzy package behind stock FastAPI."""
    aparts = np.resize(list(REGIMES.values()), baseline.CLIENTS)
    tables = [blobs(300, baseline.COLUMNS, baseline.CLUSTERS, rng, apart)[0] for apart in aparts]

    def load(port: int, path: str) -> list[float]:
        calls = [baseline.fit_call(path, rows) for rows in tables]
        Connection(port).send(calls[0])
        return baseline.under_load([port], calls)

    with baseline.stock_server() as port:
        theirs = max(load(port, f"/{peer}") for peer in baseline.PEERS)
    yield "the baseline", *theirs, 1
    for processes in ("1", "2"):
        with Server(folder, command=("serve", "--processes", processes)) as server:
            ours = load(server.port, FCM)
        yield f"--processes {processes}", *ours, ours[0] / theirs[0]


def cost_of_flushing(folder: Path, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    """The two servers take turns, so that both meet the same noise."""
    call = post(FCM, data=blobs(300, 4, 3, rng)[0], clusters=3)
    with Server(folder / "a", sync_writes=False) as unflushed, Server(folder / "b") as flushed:
        for clients in (1, 16):
            rounds = [
                [_seconds_a_call(each.port, call, clients) for each in (unflushed, flushed)]
                for _ in range(15)
            ]
            ratio = statistics.median(after / before for before, after in rounds)
            yield clients, *(1000 * np.median(rounds, axis=0)), ratio


def _seconds_a_call(port: int, call: Call, clients: int, calls: int = 96) -> float:
    def send(connection: Connection) -> None:
        for _ in range(calls // clients):
            connection.send(call)

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, [Connection(port) for _ in range(clients)]))
    return (time.perf_counter() - began) / calls


def main() -> None:
    rng, only = np.random.default_rng(), sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "requests" in only or not only:
            header = ["16 clients", "Requests a second", "p99 ms", "× the baseline"]
            print_table(header, requests_a_second(folder, rng))
        if "flushes" in only or not only:
            header = ["Clients", "A small fit unflushed, ms", "Flushed", "Ratio"]
            print_table(header, cost_of_flushing(folder, rng))
        if only:
            return
        with Server(folder) as server:
            header = ["/healthz, ms", "Predict one row, ms", "Twice /healthz plus 1 ms"]
            print_table(header, round_trips(server, rng))
            header = ["/healthz during two fits of", "Probes", "Median ms", "p99 ms", "Worst ms"]
            print_table(header, health_while_busy(server, rng))
        with Server(folder, **CAPPED) as server:
            print_table(["Refused", "Status", "Code", "Seconds", "Peak MB"], refusals(server))


if __name__ == "__main__":
    main()
