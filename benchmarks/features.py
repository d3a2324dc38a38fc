"""A freshly seeded table and a request for each thing that the service can fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.measuring import blobs

COLUMNS, CLUSTERS = 8, 5


class Feature(NamedTuple):
    algorithm: str
    options: dict[str, Any]
    reshape: Callable[[pl.DataFrame], pl.DataFrame] = lambda numbers: numbers

    def table(self, rows: int, seed: int) -> pl.DataFrame:
        numbers, _ = blobs(rows, COLUMNS, CLUSTERS, np.random.default_rng(seed))
        names = [f"v{index}" for index in range(COLUMNS)]
        return self.reshape(pl.DataFrame(numbers.round(5), names, orient="row"))


def _as_intervals(numbers: pl.DataFrame) -> pl.DataFrame:
    ends = {"lo": -0.5, "hi": 0.5}
    return numbers.select(
        (pl.col(name) + reach).round(5).alias(f"{name}_{end}")
        for name in numbers.columns
        for end, reach in ends.items()
    )


def _half_as_words(numbers: pl.DataFrame) -> pl.DataFrame:
    return numbers.with_columns(
        pl.format("level {}", (pl.col(name) / 2).floor().cast(pl.Int64)).alias(name)
        for name in numbers.columns[COLUMNS // 2 :]
    )


FEATURES = {
    "fcm": Feature("fcm", {"clusters": CLUSTERS}),
    "search for c": Feature("fcm", {}),
    "viewpoints": Feature(
        "viewpoints", {"clusters": CLUSTERS, "viewpoints": [{"values": {"v0": 1, "v1": [0, 1]}}]}
    ),
    "linguistic": Feature("linguistic", {"clusters": CLUSTERS}, _as_intervals),
    "spectral": Feature("spectral", {"clusters": CLUSTERS}),
    "mixed": Feature("mixed", {"clusters": CLUSTERS}, _half_as_words),
}
