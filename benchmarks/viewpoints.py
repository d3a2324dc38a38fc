"""Viewpoints on seeded tables: whether a harmless pin is harmless, and the evidence right.

python -m benchmarks.viewpoints [--tables 20] [--seed 0]
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import blobs, print_table
from tests.servers import Server
from tests.service.calling import post_rows

ROWS = 600
KINDS = ("plain", "skewed", "mixed", "skewed and mixed")
EMPTY = 5  # Deviations from the nearest group's mean, on the pinned columns.


def fit(client: httpx.Client, route: str, rows: object, **options: object) -> dict[str, Any]:
    answer = post_rows(client, f"/v1/cluster/{route}", rows, store=False, **options)
    return answer.raise_for_status().json()["result"]


def agreement_with_own_pin(columns: int, rng: np.random.Generator, client: httpx.Client) -> float:
    clusters = int(rng.integers(2, 9))
    rows, _ = blobs(ROWS, columns, clusters, rng, apart=rng.choice([3, 6, 12]) * columns**0.15)
    free, column = fit(client, "fcm", rows, clusters=clusters), rng.integers(columns)
    pin = {"values": {f"x{column}": free["centers"][rng.integers(clusters)][column]}}
    pinned = fit(client, "viewpoints", rows, clusters=clusters, viewpoints=[pin])
    return adjusted_rand_score(free["labels"], pinned["labels"])


def verdicts(kind: str, rng: np.random.Generator, client: httpx.Client) -> dict[str, bool]:
    """Whether a viewpoint is supported, as a point and as ranges, on a group and in empty space."""
    clusters, columns = int(rng.integers(2, 7)), int(rng.choice([2, 3, 5, 10]))
    means = rng.normal(size=(clusters, columns)) * 10 / np.sqrt(columns)
    while np.sort(np.linalg.norm(means - means[:, None], axis=2))[:, 1].min() < 5:
        means = rng.normal(size=means.shape) * 14 / np.sqrt(columns)
    truth = rng.choice(clusters, ROWS, p=rng.dirichlet(np.full(clusters, 8)))

    def shown(values: np.ndarray) -> list[Any]:
        return (300 * np.exp(0.35 * values) if "skewed" in kind else values).tolist()

    rows = shown(rng.normal(means[truth]))
    if "mixed" in kind:
        plans = np.where(rng.random(ROWS) < 0.85, truth, rng.integers(clusters, size=ROWS))
        for row, plan, site in zip(rows, plans, rng.choice([*"nesw"], ROWS).tolist(), strict=True):
            row += ["abcdef"[plan], site]

    pinned = rng.choice(columns, rng.integers(1, min(columns, 3) + 1), replace=False)
    low, high = means[:, pinned].min(axis=0) - 8, means[:, pinned].max(axis=0) + 8
    empty = rng.uniform(low, high)
    while np.linalg.norm(means[:, pinned] - empty, axis=1).min() < EMPTY:
        empty = rng.uniform(low, high)
    found = {}
    for place, middle in (("group", rng.normal(means[0, pinned], 0.25)), ("empty", empty)):
        ranges = shown(middle[:, None] + [-0.75, 0.75])
        forms = {"point": shown(middle), "range": ranges}
        if place == "group":
            forms["wide range"] = shown(middle[:, None] + [-2.5, 2.5])
            forms["at least"] = [[low, None] for low in shown(middle - 1.5)]
        for form, pins in forms.items():
            values = {f"x{at}": pin for at, pin in zip(pinned, pins, strict=True)}
            values |= {f"x{columns}": "a"} if "mixed" in kind and rng.random() < 0.5 else {}
            count = clusters + int(rng.integers(2))
            result = fit(
                client, "viewpoints", rows, clusters=count, viewpoints=[{"values": values}]
            )
            found[f"{place}, {form}"] = result["viewpoints"][0]["supported"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, tables = np.random.default_rng(arguments.seed), range(arguments.tables)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        print_table(
            ["Columns", "Least ARI with the free fit"],
            (
                [columns, min(agreement_with_own_pin(columns, rng, server.client) for _ in tables)]
                for columns in (2, 3, 10, 30, 100, 300, 1000)
            ),
        )
        lines = []
        for kind in KINDS:
            supported = defaultdict(list)
            for _ in range(5 * arguments.tables):
                for case, verdict in verdicts(kind, rng, server.client).items():
                    supported[case].append(verdict)
            lines.append([kind, *(f"{np.mean(each):.0%}" for each in supported.values())])
        print_table(["Supported", *supported], lines)


if __name__ == "__main__":
    main()
