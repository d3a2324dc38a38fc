"""Text columns as integer codes."""

from collections.abc import Sequence

import polars as pl

from algorithms.core.arrays import Codes
from algorithms.core.points import BLANK_CODE


def levels_of(cells: pl.Series) -> pl.Series:
    """Each distinct cell once, sorted, so that the order of the rows does not matter."""
    return cells.unique().drop_nulls().sort()


def codes_of(cells: pl.Series, levels: Sequence[str]) -> Codes:
    """Each cell's position in `levels`; BLANK_CODE if it is blank or not among them."""
    positions = cells.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int32)
    codes: Codes = positions.fill_null(BLANK_CODE).to_numpy(writable=True)
    return codes
