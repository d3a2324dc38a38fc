"""How often drift warns: on the other half of a fitted table, as it is and after a change.

    python -m benchmarks.drift TABLE...

A table is a CSV or Parquet file. Its `label` column, if it has one, is left out of the fit.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from softmeans.limits import Limits
from softmeans.operations.choice import request_for
from softmeans.operations.fit import prepare
from softmeans.operations.predict import Scoring
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.predict import ScoreOptions
from softmeans.schemas.upload import ReadOptions
from softmeans.tables import load_file
from softmeans.tables.table import Table
from softmeans.work import Task
from softmeans_algorithms.core.monitor import Monitor

SPLITS = 10
LIMITS = Limits()


def as_table(frame: pl.DataFrame) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        frame.drop("label", strict=False).write_parquet(path, compression="uncompressed")
        return load_file(path, path.name, ReadOptions(), LIMITS)


def fitted(frame: pl.DataFrame) -> ModelDocument:
    """With every default."""
    table = as_table(frame)
    algorithm, request, _ = request_for(table, {})
    return prepare(Task(algorithm, request, {}, table), LIMITS).run(Monitor()).model


def batches(
    model: ModelDocument, rows: pl.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[str, pl.DataFrame]]:
    yield "unchanged", rows
    yield "10 rows", rows.head(10)
    yield (
        "blank",
        rows.with_columns(pl.lit(None, pl.Float64).alias(rng.choice(model.encoding.names))),
    )
    numbers = [
        feature.name
        for feature in model.encoding.numeric
        if rows[feature.name].dtype.is_numeric() and rows[feature.name].std()
    ]
    if not numbers:
        return
    column, *others = (pl.col(name).cast(pl.Float64) for name in rng.permutation(numbers)[:3])
    yield "units 100", rows.with_columns(column * rng.choice([100, 0.01]))
    yield "units 2.54", rows.with_columns(column * rng.choice([2.54, 1 / 2.54]))
    yield "shift 1", rows.with_columns(column + column.std() * rng.choice([-1, 1]))
    yield "shift 0.1", rows.with_columns(column + 0.1 * column.std())
    # A tenth of the rows, moved by four standard deviations in up to three columns.
    in_group = pl.int_range(pl.len()) < round(rows.height / 10)
    moved = [each + each.std() * rng.choice([-4, 4]) * in_group for each in (column, *others)]
    yield "new group", rows.with_columns(moved)


def trials(frame: pl.DataFrame) -> Iterator[tuple[str, bool]]:
    for seed in range(SPLITS):
        shuffled, half = frame.sample(fraction=1, shuffle=True, seed=seed), frame.height // 2
        model = fitted(shuffled[:half])
        for change, rows in batches(model, shuffled[half:], np.random.default_rng(seed)):
            drift = Scoring(model, as_table(rows), ScoreOptions()).drift
            yield change, bool(drift and drift["drifted"])


def main(paths: list[Path]) -> None:
    overall = defaultdict(list)
    for path in paths:
        is_csv = path.suffix == ".csv"
        frame = pl.read_csv(path, infer_schema_length=None) if is_csv else pl.read_parquet(path)
        warned = defaultdict(list)
        for change, drifted in trials(frame):
            warned[change].append(drifted)
            overall[change].append(drifted)
        counts = ", ".join(f"{change} {sum(each)}" for change, each in warned.items())
        print(f"{path.stem[:24]:24} {frame.height:6} × {frame.width:<4} {counts}", flush=True)
    for change, each in overall.items():
        print(f"{change:12} warned {sum(each):4} times of {len(each):4}: {np.mean(each):.1%}")


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]])
