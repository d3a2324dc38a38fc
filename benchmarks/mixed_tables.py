"""Tables of numbers and categories, and the forms in which each contender takes them."""

import numpy as np
import polars as pl

from softmeans.limits import Limits
from softmeans.tables import table_from_frame
from softmeans.tables.table import Table


def category(codes: np.ndarray) -> pl.Series:
    return "level " + pl.Series(codes).cast(pl.String)


def planted(
    rng: np.random.Generator,
    rows: int,
    clusters: int,
    *,
    numbers: int,
    categories: int,
    gap: float,
    evenness: float = 1.0,
) -> tuple[pl.DataFrame, np.ndarray]:
    """Groups with their own means, about `gap` deviations apart, and their own level shares.

    The greater the `evenness`, the less a category says about the groups.
    """
    groups = rng.choice(clusters, rows, p=rng.dirichlet(np.full(clusters, 6.0)))
    columns = [
        pl.Series(rng.normal(size=rows) + gap * rng.normal(size=clusters)[groups])
        for _ in range(numbers)
    ]
    for levels in rng.integers(2, 7, categories):
        running = rng.dirichlet(np.full(levels, evenness), clusters).cumsum(axis=1)
        columns.append(category((rng.random((rows, 1)) > running[groups]).sum(axis=1)))
    return pl.DataFrame({f"column {j}": column for j, column in enumerate(columns)}), groups


def as_table(frame: pl.DataFrame) -> Table:
    return table_from_frame(frame, Limits())


def prototype_matrix(frame: pl.DataFrame) -> tuple[np.ndarray, list[int]]:
    """Standard scores and level codes, and where the codes are. A blank is the mean, or a level."""
    varied = [column for column in frame if column.drop_nulls().n_unique() > 1]
    columns = [
        (column - column.mean()) / column.std()
        if column.dtype.is_numeric()
        else column.rank("dense")
        for column in varied
    ]
    matrix = np.column_stack([column.cast(pl.Float64).fill_null(0) for column in columns])
    return matrix, [j for j, column in enumerate(varied) if not column.dtype.is_numeric()]
