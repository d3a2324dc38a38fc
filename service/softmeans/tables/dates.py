"""Dates as days since 1970, which is how a fit sees them."""

from datetime import UTC, datetime, timedelta

import polars as pl

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_MILLISECONDS_A_DAY = 86_400_000
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # Years 1 to 9999.


def days_from_dates(dates: pl.Series) -> pl.Series:
    if dates.dtype == pl.Date:
        return dates.cast(pl.Int32).cast(pl.Float64)
    # NumPy divides exactly where polars multiplies by a reciprocal, so midnight stays whole.
    days = dates.dt.epoch("ms").to_numpy() / _MILLISECONDS_A_DAY
    return pl.Series(dates.name, days, nan_to_null=True)


def dates_from_days(days: pl.Series, *, with_time: bool) -> pl.Series:
    if with_time:
        return (days * _MILLISECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return days.cast(pl.Int32).cast(pl.Date)


def day_of(text: str) -> float:
    """Read an ISO 8601 date or time, taken as UTC unless it says otherwise, or raise ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY


def day_text(day: float, *, with_time: bool) -> str:
    """The nearest day, or second, in ISO 8601."""
    day = min(max(day, _FIRST_DAY), _LAST_DAY)
    if with_time:
        return (_EPOCH + timedelta(seconds=round(day * 86_400))).replace(tzinfo=None).isoformat()
    return (_EPOCH + round(day) * _DAY).date().isoformat()
