"""Columns as text, and text as integer codes."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import polars as pl

from softmeans_algorithms.core.arrays import Codes
from softmeans_algorithms.core.points import BLANK_CODE

QUICKER_IN_PYTHON = 3_000
"""Up to this many cells, a Python loop is over before polars has planned its query."""
_SAMPLED = 50


class Census(NamedTuple):
    """What a text column holds."""

    filled: int
    distinct: int
    singles: int  # The levels that occur only once.
    sample: list[str]  # A few of the levels.
    levels: tuple[str, ...] | None  # Sorted, so that row order cannot matter. None if too many.


def as_text(cells: pl.Series) -> pl.Series:
    """Whole numbers lose their `.0`, and lists and objects become JSON."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() and "Binary" in str(cells.dtype):  # JSON has no spelling for it.
        return pl.Series(
            cells.name, [None if c is None else repr(c) for c in cells.to_list()], pl.String
        )
    if cells.dtype.is_nested():
        wrapped = cells.to_frame("_").to_struct(cells.name).struct.json_encode()
        return wrapped.str.strip_prefix('{"_":').str.strip_suffix("}").replace("null", None)
    if cells.dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.bin.encode("hex") if cells.dtype == pl.Binary else cells.cast(pl.String)


def take_census(cells: pl.Series, most_levels: int) -> Census:
    filled = len(cells) - cells.null_count()
    if len(cells) <= QUICKER_IN_PYTHON:
        counts = Counter(cells.to_list())
        del counts[None]
    else:
        present = cells.drop_nulls().alias("level")
        probe = _spread(present, QUICKER_IN_PYTHON)
        if probe.n_unique() > len(probe) / 2:
            # Counting hashes is many times quicker than collecting a million ids.
            hashes = np.sort(present.hash().to_numpy())
            distinct = 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
            if distinct > most_levels:
                return Census(filled, distinct, 0, _spread(probe, _SAMPLED).to_list(), None)
        counts = Counter(dict(present.value_counts().iter_rows()))
    levels = tuple(sorted(counts))
    sample = list(levels[:: max(1, len(levels) // _SAMPLED)])
    singles = list(counts.values()).count(1)
    return Census(
        filled, len(levels), singles, sample, levels if len(levels) <= most_levels else None
    )


def codes_of(cells: pl.Series, levels: Sequence[str]) -> Codes:
    """Each cell's position in `levels`; BLANK_CODE if it is blank or not among them."""
    if len(cells) <= QUICKER_IN_PYTHON:
        known = dict(zip(levels, range(len(levels)), strict=True))
        return np.fromiter(map(known.get, cells.to_list(), repeat(BLANK_CODE)), np.int32)
    positions = cells.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int32)
    codes: Codes = positions.fill_null(BLANK_CODE).to_numpy(writable=True)
    return codes


def _spread(cells: pl.Series, count: int) -> pl.Series:
    return cells.gather_every(max(1, len(cells) // count))
