"""How good the answer is when only a file is sent, over HTTP, beside standardised k-means."""

import argparse
import io
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import REGIMES, blobs, labelled, median_seconds, print_table
from tests.kinds import KINDS, without_groups
from tests.samples import scattered_groups
from tests.servers import Server

NAMED = ("r15", "s1", "d31", "a3", "wine", "thyroid", "wdbc")
Row = list[object]


def cluster(client: httpx.Client, rows: Any, **options: object) -> dict[str, Any]:
    frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, orient="row")
    frame.write_parquet(file := io.BytesIO())
    form = {"options": json.dumps(options | {"include_rows": True, "store": False})}
    answer = client.post("/v1/cluster", files={"file": ("t.parquet", file.getvalue())}, data=form)
    result = answer.raise_for_status().json()["result"]
    result["labels"] = [-1 if label is None else label for label in result["labels"]]
    return result


def generators(count: int, seed: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([seed, table]) for table in range(count))


def is_warned(result: dict[str, Any]) -> bool:
    return any(warning["code"] == "no_clear_structure" for warning in result["warnings"])


def plain_groups(client: httpx.Client, tables: int, seed: int) -> Iterator[Row]:
    found = 0
    for name, make in KINDS.items():
        made = map(make, generators(tables, seed))
        scores = [
            adjusted_rand_score(truth, cluster(client, rows)["labels"]) for rows, truth in made
        ]
        found += (reached := sum(score >= 0.9 for score in scores))
        yield [name, f"{reached} of {tables}", min(scores)]
    yield ["all", f"{found / tables / len(KINDS):.1%}", ""]


def counts_and_warnings(client: httpx.Client, tables: int, seed: int) -> Iterator[Row]:
    for gap in (3, 4, 5, 6):
        made = [scattered_groups(rng, [gap]) for rng in generators(tables, seed)]
        results = [cluster(client, rows) for rows, _ in made]
        right = [
            len(each["sizes"]) == truth.max() + 1
            for each, (_, truth) in zip(results, made, strict=True)
        ]
        warned = np.mean([*map(is_warned, results)])
        yield [f"nearest centers {gap}σ apart", f"{np.mean(right):.0%}", f"{warned:.0%}"]
    for name, given in (("noise", False), ("noise, with a count given", True)):
        warned = [
            is_warned(
                cluster(
                    client,
                    without_groups(rng),
                    clusters=int(rng.integers(2, 7)) if given else "auto",
                )
            )
            for rng in generators(5 * tables, seed)
        ]
        yield [name, "", f"{np.mean(warned):.1%}"]


def real_tables(client: httpx.Client, paths: list[Path]) -> Iterator[Row]:
    lines = []
    for path in paths:
        frame, truth = labelled(path)
        classes = int(truth.max()) + 1
        given, chosen = cluster(client, frame, clusters=classes), cluster(client, frame)
        reseeded = cluster(client, frame, seed=1)
        k_means = KMeans(classes, n_init=10, random_state=0)
        theirs = make_pipeline(SimpleImputer(), StandardScaler(), k_means).fit_predict(
            frame.to_numpy()
        )
        scores = [
            adjusted_rand_score(truth, each) for each in (theirs, given["labels"], chosen["labels"])
        ]
        slivers = [min(each["sizes"]) < max(3, len(truth) / 200) for each in (given, chosen)]
        lines.append(
            [*scores, adjusted_rand_score(chosen["labels"], reseeded["labels"]), sum(slivers)]
        )
        shape = given["parameters"].get("shape", "graph")
        yield [path.stem, *lines[-1], shape, f"{len(chosen['sizes'])} for {classes}"]
    yield [
        "mean, and all slivers",
        *np.mean(lines, axis=0)[:-1].tolist(),
        int(np.sum(lines, axis=0)[-1]),
        "",
        "",
    ]


def named_counts(client: httpx.Client, folder: Path) -> Iterator[Row]:
    for name in NAMED:
        frame, truth = labelled(next(folder.glob(f"*/{name}.csv")))
        found = [len(cluster(client, frame, algorithm=each)["sizes"]) for each in ("auto", "fcm")]
        yield [name, len(set(truth)), *found]


def cost_of_choosing(client: httpx.Client, seed: int) -> Iterator[Row]:
    """On a stored dataset, against the fit that sending the result's `parameters` back makes."""
    for shape in (2_000, 50, 5), (1_000_000, 4, 3), (1_000_000, 16, 8):
        for regime, apart in REGIMES.items():
            np.save(file := io.BytesIO(), blobs(*shape, np.random.default_rng(seed), apart)[0])
            dataset = client.post("/v1/datasets", files={"file": ("t.npy", file.getvalue())}).json()
            choosing = partial(client.post, "/v1/cluster", json={"dataset": dataset["id"]})
            job = choosing().raise_for_status().json()
            request = job["result"]["parameters"] | {"dataset": dataset["id"]}
            fitting = partial(client.post, f"/v1/cluster/{job['algorithm']}", json=request)
            whole, fit = median_seconds(choosing, 3), median_seconds(fitting, 3)
            chosen = f"{request['clusters']} {request.get('shape', 'graph')}"
            yield [f"{shape[0]:,} × {shape[1]}, {regime}", chosen, whole, fit, whole / fit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="tables with the true class in `label`")
    parser.add_argument("--named", type=Path, help="a folder of folders with the named sets as CSV")
    parser.add_argument("--tables", type=int, default=0, help="generated tables of each kind")
    parser.add_argument("--speed", action="store_true", help="time the choosing")
    parser.add_argument("--seed", type=int, default=7)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        client = server.client
        if asked.speed:
            header = ["Table", "Chosen", "Seconds", "The chosen fit alone", "Ratio"]
            print_table(header, cost_of_choosing(client, asked.seed))
        if asked.tables:
            header = ["Kind", "ARI of 0.9 or more", "Lowest"]
            print_table(header, plain_groups(client, asked.tables, asked.seed))
            header = ["Tables", "True count found", "Warned of no structure"]
            print_table(header, counts_and_warnings(client, 2 * asked.tables, asked.seed))
        if asked.files:
            header = ["ARI", "k-means", "Count given", "Count chosen", "Between seeds", "Slivers"]
            print_table([*header, "Shape", "Chosen"], real_tables(client, asked.files))
        if asked.named:
            print_table(["Data", "Classes", "Front door", "fcm"], named_counts(client, asked.named))


if __name__ == "__main__":
    main()
