"""Freshly seeded tables of several shapes, and a request for each thing that the service fits."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.measuring import NEAR, blobs


class Shape(NamedTuple):
    rows: int
    columns: int = 8
    clusters: int = 5
    levels: int = 0  # Of one more column, a category that says little about the groups.
    filled: float = 1  # The share of cells that are not 0. Below 1, the cells are counts.

    def table(self, rng: np.random.Generator) -> pl.DataFrame:
        apart = NEAR * max(self.columns / 8, 1) ** 0.25  # Or wide groups could not be told apart.
        numbers, groups = blobs(self.rows, self.columns, self.clusters, rng, apart)
        if self.filled < 1:
            rates = rng.gamma(0.2, self.filled / 0.2, (self.clusters, self.columns))
            numbers = rng.poisson(rates[groups])
        names = [f"v{index}" for index in range(self.columns)]
        table = pl.DataFrame(numbers.round(5), names, orient="row")
        if not self.levels:
            return table
        shops = pl.Series(rng.integers(self.levels, size=self.rows))
        return table.with_columns(shop=pl.format("shop {}", shops))


HARD_SHAPES = {
    "wide": Shape(5000, columns=1000),
    "sparse": Shape(5000, columns=1000, filled=0.03),
    "many clusters": Shape(20_000, clusters=200),
    "many levels": Shape(200_000, levels=50_000),
}


class Feature(NamedTuple):
    algorithm: str
    fields: dict[str, Any]
    reshape: Callable[[pl.DataFrame], pl.DataFrame] = lambda numbers: numbers

    def takes(self, shape: Shape) -> bool:
        return self.algorithm == "mixed" or not shape.levels

    def table(self, shape: Shape, seed: int) -> pl.DataFrame:
        return self.reshape(shape.table(np.random.default_rng(seed)))

    def options(self, shape: Shape) -> dict[str, Any]:
        shop = {"column_types": {"shop": "category"}} if shape.levels else {}
        return {"clusters": shape.clusters, **shop, **self.fields}


def _as_intervals(numbers: pl.DataFrame) -> pl.DataFrame:
    ends = {"lo": -0.5, "hi": 0.5}
    return numbers.select(
        (pl.col(name) + reach).round(5).alias(f"{name}_{end}")
        for name in numbers.columns
        for end, reach in ends.items()
    )


def _half_as_words(numbers: pl.DataFrame) -> pl.DataFrame:
    names = numbers.drop("shop", strict=False).columns
    return numbers.with_columns(
        pl.format("level {}", (pl.col(name) / 2).floor().cast(pl.Int64)).alias(name)
        for name in names[len(names) // 2 :]
    )


FEATURES = {
    "fcm": Feature("fcm", {}),
    "search for c": Feature("fcm", {"clusters": "auto"}),
    "viewpoints": Feature("viewpoints", {"viewpoints": [{"values": {"v0": 1, "v1": [0, 1]}}]}),
    "linguistic": Feature("linguistic", {}, _as_intervals),
    "spectral": Feature("spectral", {}),
    "mixed": Feature("mixed", {}, _half_as_words),
}
