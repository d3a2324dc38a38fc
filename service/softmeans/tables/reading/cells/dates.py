"""Text into dates and times."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.tables.reading.cells.spellings import DATE_FORMS, MONTHS
from softmeans.wording import quoted

Order: TypeAlias = Literal["dmy", "mdy"]

# As POSIX has it: 68 is 2068 and 69 is 1969.
_FIRST_TWO_DIGIT_YEAR = 69
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?")
_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(MONTHS, 1)}


class Readings(NamedTuple):
    """A column's dates with the day first and with the month first, where that is open."""

    dmy: pl.Series
    mdy: pl.Series
    proven: Order | None


def read_plain(cells: pl.Series, sample: Sequence[str]) -> Readings | None:
    """The quick way, if every cell is a date or a time as programs write them."""
    if all(map(_ISO_DATE.fullmatch, sample)):
        values = cells.str.to_date("%Y-%m-%d", strict=False, cache=False)
    elif all(map(_ISO_TIME.fullmatch, sample)):
        spelling = f"%Y-%m-%d{sample[0][10]}%H:%M:%S%.f{'Z' * sample[0].endswith('Z')}"
        values = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        values = values.dt.replace_time_zone(None)
    else:
        return None
    return Readings(values, values, None) if values.null_count() == cells.null_count() else None


def read_dates(cells: pl.Series, sample: Sequence[str]) -> Readings:
    """`sample` holds some of the cells that look like dates."""
    if plain := read_plain(cells, sample):
        return plain
    timed = bool(cells.str.contains(":", literal=True).any())
    dmy = mdy = pl.repeat(None, len(cells), dtype=pl.Datetime() if timed else pl.Date, eager=True)
    for form in DATE_FORMS:
        if any(map(form.match, sample)):
            parts = cells.str.extract_groups(form.pattern).struct.unnest()
            is_open = "first" in form.groupindex
            day, month = ("first", "middle") if is_open else ("day", "month")
            found = parts.select(_moment(day, month, timed=timed)).to_series()
            dmy = dmy.zip_with(dmy.is_not_null(), found)
            if is_open:
                found = parts.select(_moment(month, day, timed=timed)).to_series()
            mdy = mdy.zip_with(mdy.is_not_null(), found)
    lead = mdy.null_count() - dmy.null_count()
    return Readings(dmy, mdy, "dmy" if lead > 0 else "mdy" if lead < 0 else None)


def settle(
    cells: pl.Series, readings: Readings, told: Order | None, seen: Collection[Order]
) -> pl.Series:
    """Choose an order: the column's own, the user's, or the other columns'. Never a guess."""
    order = readings.proven or told or (next(iter(seen)) if len(seen) == 1 else None)
    if order or readings.dmy is readings.mdy:
        return readings.mdy if order == "mdy" else readings.dmy
    doubtful = (readings.dmy != readings.mdy).arg_true()
    if doubtful.is_empty():
        return readings.dmy
    row = int(doubtful[0])
    raise InvalidInputError.at(
        "ambiguous_date",
        f"Row {row}, column {quoted(cells.name)}: {quoted(cells[row])} could be "
        f"{readings.dmy[row]:%d %B} or {readings.mdy[row]:%d %B}, and no other date settles it. "
        "Set the upload option `date_order` to `dmy` or `mdy`, or write dates as 2024-01-31.",
        field="date_order",
        row=row,
        column=cells.name,
    )


def _moment(day: str, month: str, *, timed: bool) -> pl.Expr:
    year = pl.col("year").cast(pl.Int32)
    century = pl.when(year < _FIRST_TWO_DIGIT_YEAR).then(2000).when(year < 100).then(1900)
    month_number = pl.col(month).str.to_lowercase().replace(_MONTH_NUMBERS)
    iso = pl.concat_str(year + century.otherwise(0), month_number, day, separator="-")
    date = iso.str.to_date("%Y-%m-%d", strict=False)
    if not timed:
        return date
    seconds = _seconds_into_utc_day()
    return date.cast(pl.Datetime()) + pl.duration(microseconds=(seconds * 1e6).round().cast(int))


def _seconds_into_utc_day() -> pl.Expr:
    def number(text: pl.Expr) -> pl.Expr:
        return text.cast(pl.Float64, strict=False).fill_null(0)

    hour, minute, second = (number(pl.col(name)) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = number(pl.col("zone").str.replace(":", "").str.pad_end(5, "0"))
    offset = zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100)
    return pl.when(hour <= 24, minute < 60).then((hour * 60 + minute - offset) * 60 + second)
