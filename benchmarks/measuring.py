"""What every benchmark shares: inputs, a stopwatch and a table."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

# How far group centers lie from the mean, in standard deviations of a group. Near groups overlap a
# little; far ones are the easiest case for any package, and so the hardest in which to be faster.
NEAR, FAR = 6.0, 24.0
REGIMES = {"near": NEAR, "far": FAR}


def blobs(
    rows: int, columns: int, clusters: int, rng: np.random.Generator, apart: float = NEAR
) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian groups, equally far apart whatever the number of columns, and their labels."""
    centers = rng.normal(size=(clusters, columns)) * apart / np.sqrt(columns)
    labels = rng.integers(clusters, size=rows)
    return centers[labels] + rng.normal(size=(rows, columns)), labels


def labelled(path: Path) -> tuple[pl.DataFrame, np.ndarray]:
    """A CSV or Parquet file's other columns, and its `label` column as class numbers."""
    is_text = path.suffix == ".csv"
    frame = pl.read_csv(path, infer_schema_length=None) if is_text else pl.read_parquet(path)
    return frame.drop("label"), np.unique(frame["label"].to_numpy(), return_inverse=True)[1]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds(work) for _ in range(repeats))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, a row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
