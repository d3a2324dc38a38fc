"""Mixed-attribute clustering: its speed beside the k-prototypes packages.

python -m benchmarks.mixed [--rows 100000] [--converge]
"""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from FasterKModes import FasterKPrototypes
from kmodes.kprototypes import KPrototypes
from sklearn.metrics import adjusted_rand_score

from benchmarks.in_process import fit_table
from benchmarks.measuring import median_seconds, print_table, seconds
from benchmarks.mixed_tables import as_table, planted, prototype_matrix

CLUSTERS = 5


def speed_table(rows: int) -> tuple[pl.DataFrame, np.ndarray]:
    return planted(np.random.default_rng(0), rows, CLUSTERS, numbers=8, categories=7, gap=1.0)


def against_peers(rows: int, converge: bool) -> Iterator[list[object]]:
    """Ours is a whole job, from the typed table to the result; the peers get a scaled matrix."""
    frame, groups = speed_table(rows)
    table, (matrix, categorical) = as_table(frame), prototype_matrix(frame)
    single = matrix.astype(np.float32)
    for restarts in (1, 10):
        ours = partial(fit_table, "mixed", table, clusters=CLUSTERS, restarts=restarts)
        score = adjusted_rand_score(groups, ours().row_arrays["labels"])
        took = median_seconds(ours, 5)
        yield ["softmeans", restarts, took, 1.0, score]

        faster = FasterKPrototypes(CLUSTERS, n_init=restarts, random_state=0, print_log=False)
        theirs = median_seconds(partial(faster.fit, single, categorical), 3)
        score = adjusted_rand_score(groups, faster.predict(single))
        yield ["fasterkmodes", restarts, theirs, theirs / took, score]

        if restarts == 1:
            slow = KPrototypes(CLUSTERS, n_init=1, max_iter=100 if converge else 1, random_state=0)
            theirs = seconds(partial(slow.fit, matrix, categorical=categorical))
            name = "kmodes" if converge else "kmodes, stopped after one iteration"
            yield [name, restarts, theirs, theirs / took, adjusted_rand_score(groups, slow.labels_)]


def growth(rows: int) -> Iterator[list[object]]:
    small, large = (as_table(speed_table(count)[0]) for count in (rows, 10 * rows))
    for name, options in {
        "default": {},
        "published weights": {"feature_weights": "published"},
        "modes and attractors": {"category_centers": "mode", "attraction": 1},
    }.items():
        times = [
            median_seconds(partial(fit_table, "mixed", table, clusters=CLUSTERS, **options), 3)
            for table in (small, large)
        ]
        yield [name, *times, times[1] / times[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--converge", action="store_true", help="let kmodes finish: minutes")
    arguments = parser.parse_args()
    rows = arguments.rows
    print_table(
        [f"{rows:,} × 15", "restarts", "seconds", "× softmeans", "ARI"],
        against_peers(rows, arguments.converge),
    )
    print_table(["options", f"{rows:,} rows, s", f"{10 * rows:,} rows, s", "ratio"], growth(rows))


if __name__ == "__main__":
    main()
