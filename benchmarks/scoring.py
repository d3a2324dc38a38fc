"""Scoring a file into a file, beside polars and NumPy; and what the baseline adds to a fit."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import orjson
import polars as pl
import psutil

from benchmarks.measuring import blobs, median_seconds, print_table, seconds
from benchmarks.serving import FCM, sampled_during
from benchmarks.wire import Connection, post
from softmeans.json_text import json_bytes
from softmeans.limits import Limits
from softmeans.methods.registry import METHODS, load_model
from softmeans.operations.drift import baseline_of
from softmeans.tables import table_from_rows
from tests.servers import Server

ROWS, SHEET_ROWS = 1_000_000, 50_000


def stored(client: httpx.Client, rows: np.ndarray) -> str:
    file = io.BytesIO()
    np.save(file, rows)
    return client.post("/v1/datasets", files={"file": ("rows.npy", file)}).json()["id"]


def baseline_costs(server: Server, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    """Making and writing the baseline in process, beside the whole fit over HTTP."""
    for shape in ((300, 4), (ROWS, 8), (500, 2000)):
        rows = blobs(*shape, 5, rng)[0]
        source = {"data": rows} if shape[0] < ROWS else {"dataset": stored(server.client, rows)}
        fit = Connection(server.port).typical(post(FCM, **source, clusters=5), 1)
        job = orjson.loads(fit.body)
        model = load_model(server.client.get(job["links"]["model"]).json())
        read = METHODS["fcm"].read(model, table_from_rows(rows, None, Limits()), ())
        given = model, read.points, METHODS["fcm"].predict(model, read).assignment, len(rows)
        cost = median_seconds(lambda given=given: json_bytes(baseline_of(*given)), 50)
        size = len(json_bytes(model.baseline))
        yield shape, 1000 * fit.seconds, 1000 * cost, f"{cost / fit.seconds:.1%}", size


def by_hand(text: bytes, centers: np.ndarray) -> None:
    rows = pl.read_csv(text).to_numpy()
    nearness = 1 / (
        (rows**2).sum(axis=1)[:, None] - 2 * rows @ centers.T + (centers**2).sum(axis=1)
    )
    memberships = pl.DataFrame(nearness / nearness.sum(axis=1, keepdims=True))
    memberships.with_columns(cluster=nearness.argmax(axis=1)).write_csv(io.BytesIO())


def files(server: Server, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    rows, process = blobs(ROWS, 8, 5, rng)[0].round(4), psutil.Process(server.process.pid)
    for clusters, name in ((5, "csv"), (5, "parquet"), (50, "csv"), (5, "xlsx")):
        frame = pl.DataFrame(
            rows[: SHEET_ROWS if name == "xlsx" else ROWS], [f"x{j}" for j in range(8)]
        )
        text, sizes = frame.write_csv().encode(), []
        job = server.client.post(
            FCM, json={"data": rows[:5000].tolist(), "clusters": clusters}
        ).json()
        form = {"files": {"file": ("rows.csv", text)}, "data": {"job": job["id"]}}

        def score(name: str = name, form: dict = form, sizes: list = sizes) -> None:
            with server.client.stream("POST", f"/v1/predict?format={name}", **form) as answer:
                sizes.append(sum(map(len, answer.raise_for_status().iter_raw())))

        memory = sampled_during(score, lambda: process.memory_info().rss / 1e6)
        ours = median_seconds(score, 3)
        centers = np.array(job["result"]["centers"])
        peer = seconds(lambda text=text, centers=centers: by_hand(text, centers))
        yield frame.height, clusters, name, sizes[0] / 1e6, ours, ours / peer, max(memory)


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        header = ["Rows", "Clusters", "Format", "Output MB", "Seconds", "× by hand", "Peak MB"]
        print_table(header, files(server, rng))
        header = ["Table", "Fit, ms", "Baseline, ms", "Share", "Bytes"]
        print_table(header, baseline_costs(server, rng))


if __name__ == "__main__":
    main()
