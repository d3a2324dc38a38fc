"""Default fits of stored unit vectors over HTTP, beside faiss's and scikit-learn's k-means."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np
import orjson
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import print_table, seconds
from benchmarks.wire import Connection, post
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


def timed(work: Callable[[], object]) -> tuple[float, object]:
    answers = []
    times = [seconds(lambda: answers.append(work()))]
    if times[0] < REPEATED_SECONDS:
        times += [seconds(work) for _ in range(2)]
    return float(np.median(times)), answers[0]


def by_faiss(vectors: np.ndarray, groups: int) -> np.ndarray:
    model = faiss.Kmeans(vectors.shape[1], groups)
    model.train(vectors)
    return model.assign(vectors)[1]


def by_softmeans(server: Server, dataset: str, clusters: object) -> tuple[float, np.ndarray, str]:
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


def measurements(server: Server, shape: tuple[int, int, int, bool]) -> Iterator[list[object]]:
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
    for who, fit in fits.items():
        times[who], labels, note = fit()
        yield [
            name,
            who,
            times[who],
            times[who] / times["faiss"],
            adjusted_rand_score(truth, labels),
            note,
        ]
    server.client.delete(f"/v1/datasets/{dataset}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-rows", type=int, default=500_000)
    most = parser.parse_args().most_rows
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        rows = (row for shape in SHAPES if shape[0] <= most for row in measurements(server, shape))
        print_table(["rows × columns, groups", "fit", "seconds", "× faiss", "ARI", ""], rows)


if __name__ == "__main__":
    main()
