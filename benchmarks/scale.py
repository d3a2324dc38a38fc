"""Whole fits of a million rows beside the peers, and the memory of one of twenty million."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import psutil
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.doors import peak_megabytes
from benchmarks.measuring import REGIMES, blobs, median_seconds, print_table, seconds
from benchmarks.peers import fuzzy_c_means, tribble
from benchmarks.wire import Call, Connection, Reply, post
from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.threads import thread_count
from tests.servers import Server

HUGE_ROWS, COLUMNS, CLUSTERS = 20_000_000, 16, 8
REPEATED_SECONDS = 5  # A shorter fit is timed again, and its median taken.


def whole_fits(regime: str) -> Iterator[list[object]]:
    rows, truth = blobs(1_000_000, COLUMNS, CLUSTERS, np.random.default_rng(), REGIMES[regime])

    k_means = KMeans(CLUSTERS)

    def ours(rows: np.ndarray) -> np.ndarray:
        found = fcm.fit(Points.from_rows(rows), FitOptions(CLUSTERS), Monitor())
        k_means.n_init = found.restarts
        return found.assignment.labels

    fits = {
        "softmeans": ours,
        "KMeans, as many starts": k_means.fit_predict,
        "fuzzy-c-means": lambda rows: fuzzy_c_means(rows, CLUSTERS).memberships.argmax(axis=1),
        "tribble-clustering": lambda rows: tribble(rows, CLUSTERS).memberships.argmax(axis=1),
    }
    labels, times = {}, {}
    for name, fit in fits.items():
        fit(rows[:5000])
        whole = partial(lambda key, fit: labels.update({key: fit(rows)}), name, fit)
        with threadpool_limits(1 if fit is ours else thread_count()):
            once = seconds(whole)
            times[name] = once if once > REPEATED_SECONDS else median_seconds(whole, 3)
        ratio = times[name] / times["softmeans"]
        yield [name, times[name], ratio, adjusted_rand_score(truth, labels[name])]


def with_private_peak(server: Server, call: Call) -> tuple[Reply, float]:
    """Also the most megabytes that were the server's own, rather than cached pages of files."""
    process, peak = psutil.Process(server.process.pid), 0
    with ThreadPoolExecutor(1) as caller:
        reply = caller.submit(Connection(server.port).send, call)
        while not wait([reply], timeout=0.01).done:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
    return reply.result(), peak / 2**20


def huge_dataset() -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(
            folder / "rows.npy", blobs(HUGE_ROWS, COLUMNS, CLUSTERS, np.random.default_rng())[0]
        )
        with Server(folder) as server, (folder / "rows.npy").open("rb") as file:
            stored = server.client.post("/v1/datasets", files={"file": file}, timeout=900)
        fit = post("/v1/cluster/fcm?wait=600", dataset=stored.json()["id"], clusters=CLUSTERS)
        with Server(folder) as server:
            reply, own = with_private_peak(server, fit)
            peak = peak_megabytes(server)
    size = HUGE_ROWS * COLUMNS * 8 / 2**20
    return [orjson.loads(reply.body)["status"], reply.seconds, size, peak / size, own / size]


def main() -> None:
    for regime in REGIMES:
        header = [f"1,000,000 × {COLUMNS}, {regime}", "seconds", "× ours", "ARI"]
        print_table(header, whole_fits(regime))
    header = [f"{HUGE_ROWS:,} × {COLUMNS}", "seconds", "data MB", "resident ×", "private ×"]
    print_table(header, [huge_dataset()])


if __name__ == "__main__":
    main()
