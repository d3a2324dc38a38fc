"""JSON in and JSON out, beside the fastest fuzzy package behind stock FastAPI."""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, product
from pathlib import Path

import numpy as np
import orjson
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import REGIMES, blobs, print_table
from benchmarks.wire import Call, Connection, post
from tests.servers import Server

PEERS = ["tribble-clustering", "fuzzy-c-means"]
SIZES = {300: 5, 10_000: 3, 100_000: 3, 1_000_000: 1}  # Rows, and how many tables of that size.
COLUMNS, CLUSTERS = 16, 8
CLIENTS, LOAD_SECONDS = 16, 5
FCM = "/v1/cluster/fcm"


@contextmanager
def stock_server() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "benchmarks.stock_server:app", "--port", str(port)]
    options = ["--no-access-log", "--timeout-keep-alive", "900"]
    with subprocess.Popen(command + options, stderr=subprocess.PIPE) as process:
        try:
            next(line for line in process.stderr if b"running on" in line)
            yield port
        finally:
            process.terminate()


def fit_call(path: str, rows: np.ndarray, **fields: object) -> Call:
    return post(path, data=rows.round(6), clusters=CLUSTERS, **fields)


def one_at_a_time(
    ours: int, theirs: int, sizes: list[int], rng: np.random.Generator
) -> Iterator[list[object]]:
    for count, regime in product(sizes, REGIMES):
        trials = []
        for _ in range(SIZES[count]):
            rows, truth = blobs(count, COLUMNS, CLUSTERS, rng, REGIMES[regime])
            replies = [
                Connection(ours).typical(fit_call(FCM, rows, include_rows=True), 1),
                *(Connection(theirs).typical(fit_call(f"/{peer}", rows), 1) for peer in PEERS),
            ]
            answers = [orjson.loads(reply.body) for reply in replies]
            scores = [
                adjusted_rand_score(truth, each.get("result", each)["labels"]) for each in answers
            ]
            by_default = Connection(ours).typical(fit_call(FCM, rows), 1).seconds
            trials.append([by_default, *(reply.seconds for reply in replies), *scores])
        by_default, whole, *peers = 1000 * np.median(trials, axis=0)[: 2 + len(PEERS)]
        scores = np.mean(trials, axis=0)[2 + len(PEERS) :]
        ratios = min(peers) / by_default, min(peers) / whole
        yield [
            f"{count:,}, {regime}",
            by_default,
            whole,
            *peers,
            *ratios,
            " / ".join(f"{s:.2f}" for s in scores),
        ]


def under_load(ports: list[int], calls: list[Call]) -> list[float]:
    """Requests a second, and the 99th percentile of their milliseconds."""
    deadline = time.perf_counter() + LOAD_SECONDS

    def client(port: int, call: Call) -> list[float]:
        connection, times = Connection(port), []
        while time.perf_counter() < deadline:
            times.append(connection.send(call).seconds)
        return times

    with ThreadPoolExecutor(len(calls)) as clients:
        times = np.concatenate(list(clients.map(client, cycle(ports), calls)))
    return [len(times) / LOAD_SECONDS, 1000 * np.quantile(times, 0.99)]


def side_by_side(server: Server, theirs: int, rng: np.random.Generator) -> Iterator[list[object]]:
    aparts = np.resize(list(REGIMES.values()), CLIENTS)
    tables = [blobs(300, COLUMNS, CLUSTERS, rng, apart)[0] for apart in aparts]
    for peer in PEERS:
        yield [peer, *under_load([theirs], [fit_call(f"/{peer}", rows) for rows in tables])]
    calls = [fit_call(FCM, rows) for rows in tables]
    yield ["softmeans", *under_load([server.port], calls)]
    large = blobs(500_000, COLUMNS, CLUSTERS, rng)[0]
    endless = fit_call(f"{FCM}?wait=0", large, tolerance=0, max_iterations=100_000)
    job = orjson.loads(Connection(server.port).send(endless).body)["id"]
    yield ["softmeans, beside a large job", *under_load([server.port], calls)]
    server.client.post(f"/v1/jobs/{job}/cancel")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", type=int, choices=SIZES, default=list(SIZES))
    sizes, rng = parser.parse_args().rows, np.random.default_rng()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as ours,
        stock_server() as theirs,
    ):
        print(f"Milliseconds to an answer, {COLUMNS} columns and {CLUSTERS} clusters:")
        times = ["softmeans", "with every row", *PEERS]
        header = ["rows", *times, "× fastest", "× with every row", "ARI, in that order"]
        print_table(header, one_at_a_time(ours.port, theirs, sizes, rng))
        header = [f"{CLIENTS} clients, 300 rows", "requests a second", "p99, ms"]
        print_table(header, side_by_side(ours, theirs, rng))


if __name__ == "__main__":
    main()
