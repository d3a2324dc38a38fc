"""Default fits of stored unit vectors over HTTP, beside faiss's and scikit-learn's k-means."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import faiss
import numpy as np
import orjson
import psutil
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.measuring import print_table
from benchmarks.wire import Connection, post
from softmeans_algorithms.core.threads import thread_count
from tests.servers import Server

# Rows, columns, groups, and whether the groups are like topics.
SHAPES = [
    (20_000, 1536, 20, False),
    (100_000, 384, 100, False),
    (100_000, 384, 100, True),
    (500_000, 384, 300, False),
]
NOISE = 1.5  # A row's distance from its group's center, in lengths of that center.
REPEATED_SECONDS = 2  # A shorter fit is timed three times, and its median taken.


def unit_vectors(
    rows: int, columns: int, groups: int, like_topics: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Topics differ in size, come in overlapping families, and vary most in a few directions."""
    centers, shares = rng.standard_normal((groups, columns), np.float32), np.ones(groups)
    if like_topics:
        centers = 0.8 * centers + 0.6 * centers[rng.integers(groups // 8, size=groups)]
        shares = 1 / np.arange(10, groups + 10)
    truth = rng.choice(groups, rows, p=shares / shares.sum())
    vectors = rng.standard_normal((rows, columns), np.float32)
    vectors *= NOISE
    vectors += centers[truth]
    if like_topics:
        vectors *= np.arange(1, columns + 1, dtype=np.float32) ** -0.35
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors, truth


def cpu_seconds() -> float:
    """Of this process and its server."""
    processes = [psutil.Process(), *psutil.Process().children()]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def timed(work: Callable[[], object]) -> tuple[np.ndarray, object]:
    """Seconds on the clock and on the processors, and the answer."""
    times: list[np.ndarray] = []
    while len(times) < 3 and not (times and times[0][1] > REPEATED_SECONDS):
        began = np.array([time.perf_counter(), cpu_seconds()])
        answer = work()
        times.append([time.perf_counter(), cpu_seconds()] - began)
    return np.median(times, axis=0), answer


def by_faiss(vectors: np.ndarray, groups: int) -> np.ndarray:
    model = faiss.Kmeans(vectors.shape[1], groups)
    model.train(vectors)
    return model.assign(vectors)[1]


def by_softmeans(
    server: Server, dataset: str, clusters: object
) -> tuple[np.ndarray, np.ndarray, str]:
    call = post("/v1/cluster/fcm?wait=600", dataset=dataset, clusters=clusters)
    took, reply = timed(lambda: Connection(server.port).send(call))
    job = orjson.loads(reply.body)
    download = server.client.get(f"/v1/jobs/{job['id']}/memberships", params={"format": "npy"})
    result, clusters = job["result"], len(job["result"]["centers"])
    cells = np.frombuffer(download.content[-8 * clusters * result["rows"] :])
    ending = "converged" if result["converged"] else "not converged"
    note = f"c = {clusters}, m = {result['parameters']['fuzzifier']:.3f}, "
    return (
        took,
        cells.reshape(-1, clusters).argmax(axis=1),
        f"{note}{result['iterations']} passes, {ending}",
    )


def measurements(
    server: Server, shape: tuple[int, int, int, bool], without: list[str]
) -> Iterator[list[object]]:
    rows, columns, groups, like_topics = shape
    vectors, truth = unit_vectors(*shape, np.random.default_rng())
    with tempfile.TemporaryFile() as file:
        np.save(file, vectors)
        file.seek(0)
        stored = server.client.post("/v1/datasets", files={"file": ("v.npy", file)}, timeout=900)
    dataset = stored.raise_for_status().json()["id"]
    fits = {
        "faiss": lambda: (*timed(lambda: by_faiss(vectors, groups)), ""),
        "softmeans": lambda: by_softmeans(server, dataset, groups),
        "softmeans, choosing c": lambda: by_softmeans(server, dataset, "auto"),
        "scikit-learn": lambda: (*timed(lambda: KMeans(groups).fit_predict(vectors)), ""),
    }
    name, times = f"{rows:,} × {columns:,}, {groups}{' topics' * like_topics}", {}
    for who in (who for who in fits if who not in without):
        times[who], labels, note = fits[who]()
        score = adjusted_rand_score(truth, labels)
        yield [name, who, *times[who], *(times[who] / times["faiss"]), score, note]
    server.client.delete(f"/v1/datasets/{dataset}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-rows", type=int, default=500_000)
    parser.add_argument("--threads", type=int, default=thread_count(), help="for each side")
    parser.add_argument("--without", nargs="*", choices=["scikit-learn"], default=[])
    asked = parser.parse_args()
    shapes = [shape for shape in SHAPES if shape[0] <= asked.most_rows]
    header = ["rows × columns, groups", "fit", "seconds", "CPU", "× faiss", "× CPU", "ARI", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), threads=asked.threads) as server,
        threadpool_limits(asked.threads),
    ):
        tables = (measurements(server, shape, asked.without) for shape in shapes)
        print_table(header, chain.from_iterable(tables))


if __name__ == "__main__":
    main()
