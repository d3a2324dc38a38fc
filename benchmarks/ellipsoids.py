"""How well ellipsoids and the noise cluster do their jobs."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.in_process import plan_for
from benchmarks.measuring import print_table
from softmeans.limits import Limits
from softmeans.tables import table_from_rows
from softmeans.work import Outcome, Plan
from softmeans_algorithms.core.monitor import Monitor
from tests.samples import parallel_groups, scattered_groups, with_far_rows

Row = list[object]


def planned(rows: Any, algorithm: str = "fcm", **fields: object) -> Plan:
    return plan_for(algorithm, table_from_rows(rows, None, Limits()), **fields)


def fit(rows: Any, algorithm: str = "fcm", **fields: object) -> Outcome:
    return planned(rows, algorithm, **fields).run(Monitor())


def generators(count: int) -> Iterator[np.random.Generator]:
    """Not the seeds that the tests use."""
    return (np.random.default_rng([7, seed]) for seed in range(count))


def parallel_clusters(tables: int) -> Iterator[Row]:
    for clusters, columns in [(2, 2), (3, 2), (5, 2), (3, 6)]:
        scores = []
        for rng in generators(tables):
            rows, truth = parallel_groups(rng, clusters, columns)
            asked = [{"clusters": clusters}, {"clusters": clusters, "shape": "ellipsoid"}]
            fits = [fit(rows, **fields) for fields in [*asked, {"shape": "ellipsoid"}]]
            scores.append([adjusted_rand_score(truth, each.row_arrays["labels"]) for each in fits])
        yield [clusters, columns, *(f"{score:.2f}" for score in np.mean(scores, axis=0))]


def moved_by_outliers(tables: int) -> Iterator[Row]:
    moves, caught, lost = [], [], []
    for rng in generators(tables):
        rows, truth = scattered_groups(rng, separations=[6, 8])
        asked, spoilt = {"clusters": int(truth.max()) + 1}, with_far_rows(rows, rng)
        clean = np.array(fit(rows, **asked).summary["centers"])
        fits = fit(spoilt, **asked), fit(spoilt, noise=True, **asked)
        plain, noisy = (
            np.linalg.norm(clean[:, None] - each.summary["centers"], axis=2).min(axis=1).mean()
            for each in fits
        )
        in_noise = fits[1].row_arrays["labels"] == -1
        moves.append([plain, noisy])
        caught.append(in_noise[len(rows) :].mean())
        lost.append(in_noise[: len(rows)].mean())
    yield [*np.mean(moves, axis=0).tolist(), f"{np.mean(caught):.1%}", f"{np.mean(lost):.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="seeded tables of each kind")
    arguments = parser.parse_args()
    tables = arguments.tables
    header = ["Clusters", "Columns", "Spheres", "Ellipsoids", "Ellipsoids, count chosen"]
    print_table(header, parallel_clusters(max(1, tables // 10)))
    header = [
        "Centers' mean move",
        "With noise",
        "Far rows in noise",
        "Others in noise",
    ]
    print_table(header, moved_by_outliers(max(1, tables // 2)))


if __name__ == "__main__":
    main()
