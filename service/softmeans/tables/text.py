"""Columns as text, text as integer codes, and dates as the days since 1970 that a fit sees."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.points import BLANK_CODE

Places: TypeAlias = NDArray[np.int8]
"""How each cell was spelled: its count of decimals, negated after a comma; or one of these."""
UNSPELLED, WORD = 126, 127

QUICKER_IN_PYTHON = 3_000
"""Up to this many cells, a Python loop is over before polars has planned its query."""
SECONDS_A_DAY = 86_400
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # Years 1 to 9999.

_SAMPLED = 48
_GOLDEN = (5**0.5 - 1) / 2
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Census(NamedTuple):
    """What a text column holds."""

    filled: int
    distinct: int
    sample: list[str]  # A few of the levels.
    counts: dict[str, int] | None  # Sorted, so that row order cannot matter. None if too many.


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


def as_arrow(frame: pl.DataFrame) -> Any:
    """Arrow has no 128-bit integers, so the columns that hold any go as text."""
    wide = [as_text(column) for column in frame if "Int128" in str(column.dtype)]
    return frame.with_columns(wide).to_arrow()


def spelled(numbers: Floats, places: Places) -> pl.Series:
    """Numbers as they were written."""
    text = as_text(pl.Series(numbers, nan_to_null=True))
    for count in np.unique(places[(places != 0) & (places < UNSPELLED)]).tolist():
        rows, decimals = np.flatnonzero(places == count), abs(count)
        digits = pl.Series(np.rint(np.abs(numbers[rows]) * 10.0**decimals).astype(np.int64))
        padded = digits.cast(pl.String).str.zfill(decimals + 1).str
        cells = padded.head(-decimals) + ("." if count > 0 else ",") + padded.tail(decimals)
        text.scatter(rows, ("-" + cells).zip_with(pl.Series(np.signbit(numbers[rows])), cells))
    return text


def scattered(cells: pl.Series, rows: Indices, length: int) -> pl.Series:
    """`cells` at the given rows, and null at all others."""
    if len(rows) == length:
        return cells
    positions = np.full(length, len(rows), np.uint32)
    positions[rows] = np.arange(len(rows))
    return cells.extend_constant(None, 1).gather(positions)


def sample_of(cells: pl.Series, count: int = _SAMPLED) -> list[str]:
    """Filled cells from all along a column."""
    if len(cells) > QUICKER_IN_PYTHON:
        return _sampled(cells, count).to_list()
    present = [cell for cell in cells.to_list() if cell is not None]
    return [present[row] for row in _spread_rows(len(present), count).tolist()]


def _sampled(cells: pl.Series, count: int) -> pl.Series:
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    return filled[_spread_rows(len(filled), count)]


def _spread_rows(rows: int, count: int) -> Indices:
    # Unlike even steps, the golden ratio's multiples fall in with no cycle that the rows may have.
    return np.arange(rows) if rows <= count else (np.arange(count) * _GOLDEN % 1 * rows).astype(int)


def count_levels(cells: pl.Series, *, however_many: bool = False) -> Counter[str] | None:
    """None for a long column with many levels, which would take long to list."""
    if len(cells) <= QUICKER_IN_PYTHON:
        counts = Counter(cells.to_list())
    elif however_many or 10 * _sampled(cells, QUICKER_IN_PYTHON).n_unique() < QUICKER_IN_PYTHON:
        counts = Counter(dict(cells.alias("level").value_counts().iter_rows()))
    else:
        return None
    del counts[None]
    return counts


def take_census(cells: pl.Series, most_levels: int, counts: Counter[str] | None = None) -> Census:
    filled = len(cells) - cells.null_count()
    if counts is None and filled > most_levels:
        # Counting hashes is many times quicker than collecting a million ids.
        hashes = np.sort(cells.drop_nulls().hash().to_numpy())
        distinct = 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
        if distinct > most_levels:
            return Census(filled, distinct, sample_of(cells), None)
    counts = counts or count_levels(cells, however_many=True) or Counter()
    levels = sorted(counts)
    listed = {level: counts[level] for level in levels} if len(levels) <= most_levels else None
    return Census(filled, len(levels), levels[:: max(1, len(levels) // _SAMPLED)], listed)


def codes_of(cells: pl.Series, levels: Sequence[str]) -> Codes:
    """Each cell's position in `levels`; BLANK_CODE if it is blank or not among them."""
    if len(cells) <= QUICKER_IN_PYTHON:
        known = dict(zip(levels, range(len(levels)), strict=True))
        return np.fromiter(map(known.get, cells.to_list(), repeat(BLANK_CODE)), np.int32)
    positions = cells.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int32)
    filled = positions.fill_null(BLANK_CODE) if positions.has_nulls() else positions
    codes: Codes = filled.to_numpy(writable=True)
    return codes


def days_from_dates(dates: pl.Series) -> Floats:
    if dates.dtype == pl.Date:
        return dates.to_physical().cast(pl.Float64).to_numpy()
    # NumPy divides exactly where polars multiplies by a reciprocal, so midnight stays whole.
    days: Floats = dates.dt.epoch("ms").to_numpy() / (1000 * SECONDS_A_DAY)
    return days


def dates_from_days(days: pl.Series, *, with_time: bool) -> pl.Series:
    if with_time:
        return (days * (1000 * SECONDS_A_DAY)).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return days.cast(pl.Int32).cast(pl.Date)


def day_of(text: str) -> float:
    """Read an ISO 8601 date or time, taken as UTC unless it says otherwise, or raise ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def day_text(day: float, *, with_time: bool) -> str:
    """The nearest day, or second, in ISO 8601."""
    day = min(max(day, FIRST_DAY), LAST_DAY)
    if with_time:
        moment = _EPOCH + timedelta(seconds=round(day * SECONDS_A_DAY))
        return moment.replace(tzinfo=None).isoformat()
    return (_EPOCH + timedelta(days=round(day))).date().isoformat()
