"""One table on Dask workers: beyond their memory, through the loss of one, and one against two."""

import argparse
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import softmeans
from benchmarks.measuring import print_table, seconds

COLUMNS = 32
CENTERS = np.random.default_rng(0).normal(size=(64, COLUMNS))


def partition(number: int, rows: int, clusters: int) -> np.ndarray:
    rng = np.random.default_rng(number + 1)
    return CENTERS[rng.integers(clusters, size=rows)] + rng.normal(size=(rows, COLUMNS))


def table(partitions: int, rows: int, clusters: int) -> da.Array:
    """Each partition is made when it is needed, as if read from a file."""
    made = (dask.delayed(partition)(number, rows, clusters) for number in range(partitions))
    return da.concatenate([da.from_delayed(each, (rows, COLUMNS), float) for each in made])


def fit(data: Any, clusters: int, passes: int) -> softmeans.Result:
    start = {"initial_centers": CENTERS[:clusters] + 0.3, "fuzzifier": 1.25, "scale": "standard"}
    return softmeans.cluster(data, tolerance=0, max_iterations=passes, progress=False, **start)


@contextmanager
def workers(count: int, megabytes: int = 0) -> Iterator[Client]:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    sizes = {"n_workers": count, "threads_per_worker": 1, "memory_limit": megabytes * 10**6}
    with LocalCluster(**local, **sizes) as cluster, Client(cluster) as client:
        fit(table(4 * count, 1000, 2), 2, 1)  # Loads the kernels.
        yield client


def lose_a_worker(client: Client, held: int, lost: list[str]) -> None:
    """Once the partitions are all encoded, end one worker without letting it hand any over."""
    while sum(key.startswith("encoded") for key in map(str, client.who_has())) < held:
        time.sleep(0.2)
    time.sleep(2)
    worker = client.cluster.workers[0]
    lost.append(worker.worker_address)
    client.sync(worker.close)


def beyond_memory(megabytes: int) -> Iterator[list[object]]:
    rows, clusters, passes = 50_000, 8, 2
    partitions = -(-3 * 2 * megabytes * 10**6 // (8 * rows * COLUMNS))
    data = table(partitions, rows, clusters)
    whole = np.empty(data.shape, order="F")
    data.store(whole)
    expected = fit(whole, clusters, passes).centers
    del whole
    with workers(2, megabytes) as client:
        lost: list[str] = []
        threading.Thread(target=lose_a_worker, args=(client, partitions, lost), daemon=True).start()
        began = time.perf_counter()
        gap = np.abs(fit(data, clusters, passes).centers - expected).max()
        yield [
            data.nbytes / 1e6,
            2 * megabytes,
            len(lost),
            time.perf_counter() - began,
            f"{gap:.1e}",
        ]


def scaling() -> Iterator[list[object]]:
    clusters, passes, times = 64, 40, []
    data = table(8, 250_000, clusters)
    for count in (1, 2):
        with workers(count):
            times.append(seconds(partial(fit, data, clusters, passes)))
        yield [count, times[-1], times[0] / times[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["memory", "scaling"])
    parser.add_argument("--megabytes", type=int, default=600, help="Each worker's limit.")
    asked = parser.parse_args()
    if asked.only != "scaling":
        header = ["table MB", "limit MB", "workers lost", "seconds", "gap from one machine"]
        print_table(header, beyond_memory(asked.megabytes))
    if asked.only != "memory":
        print_table(["workers", "seconds", "speed-up"], scaling())


if __name__ == "__main__":
    main()
