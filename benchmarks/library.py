"""What the Python interface adds to the bare algorithm, and how long it takes to import."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import softmeans
from benchmarks.measuring import REGIMES, blobs, print_table, seconds
from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points

ROWS, REPEATS = 1_000_000, 7
SHAPES = [(4, 3), (16, 10), (64, 30)]


def bare(rows: np.ndarray, clusters: int) -> object:
    """From the same array, with no scaling, description or model."""
    return fcm.fit(Points.from_rows(rows), FitOptions(clusters), Monitor())


def measurements() -> Iterator[list[object]]:
    for columns, clusters in SHAPES:
        for regime, apart in REGIMES.items():
            rows, _ = blobs(ROWS, columns, clusters, np.random.default_rng(0), apart)
            fit = partial(softmeans.cluster, clusters=clusters, algorithm="fcm", scale="none")
            calls = [partial(bare, rows, clusters)]
            calls += [partial(fit, data) for data in (rows, pd.DataFrame(rows), pl.DataFrame(rows))]
            # In turns, so that a busy moment slows them all alike.
            least = np.min([[seconds(call) for call in calls] for _ in range(REPEATS)], axis=0)
            yield [columns, clusters, regime, 1000 * least[0], *(least[1:] / least[0])]


def import_seconds() -> float:
    code = "from time import perf_counter as now; t = now(); import softmeans; print(now() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


if __name__ == "__main__":
    header = ["columns", "clusters", "groups", "bare ms", "array", "pandas", "polars"]
    print_table(header, measurements())
    print(f"\nimport softmeans: {1000 * import_seconds():.0f} ms")
