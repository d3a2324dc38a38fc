"""Text into dates, times of day and durations."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.tables.cells.spellings import CLOCK, DATE_FORMS, ISO_DURATION, MONTHS
from softmeans.tables.text import SECONDS_A_DAY, sample_of
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats

Order: TypeAlias = Literal["dmy", "mdy"]

# As POSIX has it: 68 is 2068 and 69 is 1969.
_FIRST_TWO_DIGIT_YEAR = 69
_SLICE_ROWS = 1 << 15
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?")
_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(MONTHS, 1)}


class Dates(NamedTuple):
    """A column's dates with the day first and with the month first, where that is open."""

    dmy: pl.Series
    mdy: pl.Series
    proven: Order | None


def read_iso(cells: pl.Series) -> pl.Series | None:
    """The quick way, if every cell is a date or a time as programs write them."""
    first = cells[0] or next(iter(sample_of(cells)), "")
    if _ISO_DATE.fullmatch(first):
        values = cells.str.to_date("%Y-%m-%d", strict=False, cache=False)
    elif _ISO_TIME.fullmatch(first):
        spelling = f"%Y-%m-%d{first[10]}%H:%M:%S%.f{'Z' * first.endswith('Z')}"
        values = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    else:
        return None
    is_duration = first.startswith("1900-01-") and cells.str.starts_with("1900-01-").all()
    return values if values.null_count() == cells.null_count() and not is_duration else None


def read_dates(cells: pl.Series, sample: Sequence[str]) -> Dates:
    """`sample` holds some of the cells that look like dates."""
    timed = bool(cells.str.contains(":", literal=True).any())
    dmy = mdy = pl.repeat(None, len(cells), dtype=pl.Datetime() if timed else pl.Date, eager=True)
    for form in DATE_FORMS:
        if any(map(form.match, sample)):
            is_open = "first" in form.groupindex
            orders = [("first", "middle"), ("middle", "first")] if is_open else [("day", "month")]
            moments = [_moment(day, month, timed=timed).alias(day) for day, month in orders]
            found = _from_parts(cells, form, moments).get_columns()
            dmy = dmy.zip_with(dmy.is_not_null(), found[0])
            mdy = mdy.zip_with(mdy.is_not_null(), found[-1])
    lead = mdy.null_count() - dmy.null_count()
    return Dates(dmy, mdy, "dmy" if lead > 0 else "mdy" if lead < 0 else None)


def read_clock(cells: pl.Series) -> Floats:
    """Seconds from midnight, or in a duration."""
    cells = cells.str.replace(r"^1900-01-[0-9]{2}$", "${0}T00:00").str.replace("\u202f", " ")
    days, hours, minutes, seconds = map(_number, map(pl.col, ("days", "H", "M", "S")))
    if cells.str.starts_with("P").sum() > cells.count() / 2:
        form, is_read = ISO_DURATION, pl.any_horizontal(pl.all().is_not_null())
        seconds += 60 * (60 * hours + minutes)
    else:
        form, is_read, seconds = CLOCK, pl.col("hour").is_not_null(), _seconds()
    total = pl.when(is_read).then(days * SECONDS_A_DAY + seconds)
    return _from_parts(cells, form, [total]).to_series().to_numpy()


def settle(
    name: str, cells: pl.Series, readings: Dates, told: Order | None, seen: Collection[Order]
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
        f"Row {row}, column {quoted(name)}: {quoted(cells[row])} could be "
        f"{readings.dmy[row]:%d %B} or {readings.mdy[row]:%d %B}, and no other date settles it. "
        "Set the upload option `date_order` to `dmy` or `mdy`, or write dates as 2024-01-31.",
        field="date_order",
        row=row,
        column=name,
    )


def _from_parts(cells: pl.Series, form: re.Pattern[str], wanted: list[pl.Expr]) -> pl.DataFrame:
    """A slice at a time, since a cell's parts take ten times its memory."""
    slices = (cells.slice(at, _SLICE_ROWS) for at in range(0, len(cells) or 1, _SLICE_ROWS))
    parts = (each.str.extract_groups(form.pattern).struct.unnest() for each in slices)
    return pl.concat([each.select(wanted) for each in parts], rechunk=True)


def _moment(day: str, month: str, *, timed: bool) -> pl.Expr:
    year = pl.col("year").cast(pl.Int32)
    century = pl.when(year < _FIRST_TWO_DIGIT_YEAR).then(2000).when(year < 100).then(1900)
    month_number = pl.col(month).str.to_lowercase().replace(_MONTH_NUMBERS)
    iso = pl.concat_str(year + century.otherwise(0), month_number, day, separator="-")
    date = iso.str.to_date("%Y-%m-%d", strict=False)
    if not timed:
        return date
    zone = _number(pl.col("zone").str.replace(":", "").str.pad_end(5, "0"))
    offset = zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100) * 60
    seconds = pl.when(_number(pl.col("hour")) <= 24).then(_seconds() - offset)
    return date.cast(pl.Datetime()) + pl.duration(microseconds=(seconds * 1e6).round().cast(int))


def _seconds() -> pl.Expr:
    hour, minute, second = (_number(pl.col(name)) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    return pl.when(minute < 60).then((hour * 60 + minute) * 60 + second)


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False).fill_null(0)
