"""What reading a file gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from softmeans.schemas.rows import Rows
from softmeans_algorithms.core.results import Notice


@dataclass(frozen=True, eq=False)
class Sheet:
    """Typed columns with distinct names. A blank is null."""

    frame: pl.DataFrame
    # For a number or date column with a few words in it: those words, and null in other rows.
    strays: Mapping[str, pl.Series] = field(default_factory=dict)
    # The same, but with every cell for a column that may hold ids.
    written: Mapping[str, pl.Series] = field(default_factory=dict)
    named: bool = True  # False when the names are ours: x0, x1, …
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, eq=False)
class Records:
    """Rows in the form that a request's `data` takes, so that both are typed by the same code."""

    data: Rows
    columns: list[str] | None = None
