"""The columns that are bookkeeping, and so must not decide the clusters: ids, indexes, constants.

Each rule judges by the values first. A name is only a hint.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from softmeans.schemas.columns import ColumnType
from softmeans.tables.cells.columns import Unit
from softmeans.tables.table import Column
from softmeans.tables.text import Census
from softmeans_algorithms.core.arrays import Floats

ALL_BLANK = "every cell is blank"
ONE_VALUE = "it holds one value throughout"
ENOUGH_ROWS = 20
"""Among fewer, even a category seldom repeats its levels, and any pattern may be chance."""

_TIME_INDEX = "it is the table's time index"
_NAMED_ID = "its name marks it as an identifier"
# In a shorter table, 1, 2, 3, … or evenly spaced dates may well be measurements.
_SHORTEST_COUNTER = 10
# A run that starts elsewhere than at 0 or 1 could be ages or years until it is this long.
_SHORTEST_SERIAL = 200
_MOSTLY_RISING = 0.75
_EVEN_STEPS = 0.97  # The rest may be where a log starts again.
_ROUNDING = 1e-15
_SMALLEST_CODE = 1000
_SMALLEST_SERIAL = 10_000
_SMALLEST_PHONE = 10**8
_COMPACT_DATES = (1900_01_01, 2099_12_31)
_LONGEST_NAME = 200

# Names are matched as lower-case words between single spaces: `CustomerID` is `customer id`.
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_PERSON = (
    "(account|client|cust|customer|emp|employee|member|participant|passenger|patient|respondent"
    "|student|subject|user)"
)
# Unlike a person, one of these alone may name an amount.
_THING = (
    f"({_PERSON}|card|case|contract|invoice|item|loan|object|order|policy|product|record|row"
    "|sample|serial|store|ticket|transaction)"
)
_ID_NAME = re.compile(rf"(?!has |is )(.* )?(id|uuid|guid|{_THING}id)|id .*")
CODE_NAME = re.compile(
    r"(.* )?(zip|postal|phone|telephone|sku|plz|ssn|ean|upc|isbn) ?(code|no|number)?"
    r"|(.* )?(post|pin|bar)code|.*(?<! of) code|code postal|postleitzahl"
)
_PHONE_NAME = re.compile(r"(.* )?(mobile|tel|telefon|fax|contact) ?(no|nr|number)?")
# These mark an id only if the values look like one: `case number` may be a count.
_SERIAL_NAME = re.compile(
    rf"({_THING} ?)?(no|nr|num|number|code|key|ref)|{_PERSON}|.*(nummer| nr)"
    r"|index|row|rownames|unnamed.*"
)
_CLOCK_NAME = re.compile(r"(unix |elapsed )?(time|timestamp|ts|epoch)( (s|ms|sec|seconds|utc))?")
_STAMP_NAME = re.compile(
    r"\b(start|started|opened|end|ended|finished|submit|submitted|submission|completed|completion"
    r"|recorded|timestamp|zeitstempel|horodateur|marca temporal)\b"
)


class Numeric(NamedTuple):
    """A column of numbers, days or seconds, with its role still open."""

    column: Column
    values: Floats
    unit: Unit
    filled: float
    fractions: float  # How many values are not whole.
    low: float
    high: float


class Wordy(NamedTuple):
    """Likewise, of words or lists."""

    column: Column
    cells: pl.Series
    text: pl.Series  # Its cells or, of lists, some of them spelled out.
    census: Census


@dataclass
class Context:
    """What a rule may need to know of the rest of the table."""

    columns: list[Numeric | Wordy]
    grouped: set[str]  # The members of fuzzy groups.
    named: bool

    @cached_property
    def varied(self) -> list[Numeric]:
        return [each for each in self.columns if isinstance(each, Numeric) and each.high > each.low]

    @cached_property
    def stamps(self) -> list[Numeric]:
        return [each for each in self.varied if each.unit == "date" and each.fractions][:50]

    @cached_property
    def lone_values(self) -> int:
        """How many patterns of blanks there are among the columns that have a single level."""
        wordy = (each for each in self.columns if isinstance(each, Wordy))
        lone = (each for each in wordy if each.census.distinct == 1 and each.column.missing)
        return len({each.cells.is_null().to_numpy().tobytes() for each in lone})


def name_words(name: str) -> str:
    if name.isalnum() and name.islower():
        return name[-_LONGEST_NAME:]
    return _WORD_BREAK.sub(" ", name[-_LONGEST_NAME:].replace("#", " no ")).strip().lower()


def left_out(column: Column, kind: ColumnType, reason: str, names_rows: bool = False) -> Column:
    return column._replace(type=kind, reason=reason, names_rows=names_rows, guess=None)


def constant_number(seen: Numeric, context: Context) -> Column | None:
    # Scaled to unit spread, the gap between 0.3 and 0.1 + 0.2 would split the rows in two.
    rounding = _ROUNDING * max(-seen.low, seen.high) if seen.fractions else 0
    if seen.high - seen.low > rounding:
        return None
    return left_out(seen.column, "constant", ONE_VALUE if seen.filled else ALL_BLANK)


def constant_word(seen: Wordy, context: Context) -> Column | None:
    if seen.census.distinct > 1:
        return None
    return left_out(seen.column, "constant", ONE_VALUE if seen.census.distinct else ALL_BLANK)


def named_id(seen: Wordy, context: Context) -> Column | None:
    if not seen.census.distinct or not _ID_NAME.fullmatch(name_words(seen.column.name)):
        return None
    return left_out(seen.column, "id", _NAMED_ID, seen.census.distinct == len(seen.cells))


def numbered_id(seen: Numeric, context: Context) -> Column | None:
    column, values, unit, filled, fractions, low, high = seen
    if fractions or unit != "number":
        return None
    if high - low + 1 == filled == len(values):
        shortest = _SHORTEST_COUNTER if low in (0, 1) else _SHORTEST_SERIAL
        if filled >= shortest and _all_differ(values):
            return left_out(column, "id", "it counts the rows", names_rows=True)
    words = name_words(column.name)
    if column.name == "x0" and not context.named and _is_serial(seen, context):
        return left_out(column, "id", "its long, mostly rising numbers look like identifiers")
    if column.name == "x0" and context.named:
        # Where pandas or R saved its row labels, the first header cell is empty.
        words = words if any(each.column.name == "x1" for each in context.columns) else "unnamed"
    if (
        (_ID_NAME.fullmatch(words) and high - low > 1)
        or (high >= _SMALLEST_CODE and CODE_NAME.fullmatch(words))
        or (low >= _SMALLEST_PHONE and _PHONE_NAME.fullmatch(words))
    ):
        return left_out(column, "id", _NAMED_ID, _all_differ(values))
    if _SERIAL_NAME.fullmatch(words) and filled >= _SHORTEST_COUNTER:
        differ = _all_differ(values)
        same_length = low >= _SMALLEST_SERIAL and len(f"{low:.0f}") == len(f"{high:.0f}")
        if same_length or (differ and filled >= ENOUGH_ROWS):
            return left_out(column, "id", _NAMED_ID, differ)
    return None


def _is_serial(seen: Numeric, context: Context) -> bool:
    """With no name to go by: long whole numbers, issued roughly in order, beside short ones."""
    values, others = seen.values, [each.high for each in context.varied if each is not seen]
    if (
        len(values) < _SHORTEST_SERIAL
        or not max(others, default=np.inf) < _SMALLEST_SERIAL <= seen.low
    ):
        return False
    # Cells in no order rise half the time.
    rises = np.mean(values[1:] > values[:-1]) > _MOSTLY_RISING
    return bool(rises and np.median(values) >= 10 * _SMALLEST_SERIAL)


def stepped_index(seen: Numeric, context: Context) -> Column | None:
    """Such as the depth in a well log, or the seconds of a recording."""
    column, values = seen[:2]
    if seen.unit != "number" or seen.filled < ENOUGH_ROWS:
        return None
    if _CLOCK_NAME.fullmatch(name_words(column.name)) and _is_regular(values):
        return left_out(column, "id", _TIME_INDEX, names_rows=True)
    first, second, third = values[:3].tolist()
    # Beside one other column, it is more likely the x of a curve.
    if not abs(third - 2 * second + first) < 0.2 * abs(second - first) or len(context.varied) < 3:
        return None
    apart = len(values) // 10_000 | 1  # A sample of the steps is enough.
    steps = (values[1::apart] - values[:-1:apart]) / (second - first)
    if np.mean(np.abs(steps - 1) < 0.2) < _EVEN_STEPS:
        return None
    return left_out(column, "id", "it steps evenly from row to row, as an index does")


def time_index(seen: Numeric, context: Context) -> Column | None:
    """Dates or times that say when each row was written, rather than anything about it."""
    column, values, unit = seen[:3]
    if unit == "time" and _is_in_order(values):
        return left_out(column, "time", _TIME_INDEX)
    if unit == "number":
        if (days := _compact_days(seen)) is None:
            return None
        column, values = column._replace(type="date"), days
    elif unit != "date":
        return None
    if _is_regular(values) or (seen.fractions and _is_in_order(values)):
        return left_out(column, "date", _TIME_INDEX, _all_differ(values))
    if seen.fractions and seen.filled >= ENOUGH_ROWS and _is_stamp(seen, context):
        return left_out(column, "date", "it stamps when each row was begun or sent")
    return column


def _is_stamp(seen: Numeric, context: Context) -> bool:
    """Moments that hardly ever recur, and are named so or come in pairs less than a day apart."""
    head = seen.values[:1000]
    if len(np.unique(head[~np.isnan(head)])) < 0.9 * np.count_nonzero(~np.isnan(head)):
        return False
    gaps = (head - other.values[:1000] for other in context.stamps if other is not seen)
    return bool(_STAMP_NAME.search(name_words(seen.column.name))) or any(
        not ((gap < 0).any() and (gap > 0).any()) and np.mean(np.abs(gap) < 1) > 0.5 for gap in gaps
    )


def _compact_days(seen: Numeric) -> Floats | None:
    """Numbers such as 20240131 are dates if every one of them is."""
    in_range = _COMPACT_DATES[0] <= seen.low < seen.high <= _COMPACT_DATES[1]
    if not in_range or seen.fractions or seen.filled < _SHORTEST_COUNTER:
        return None
    numbers = seen.values[~np.isnan(seen.values)].astype(np.int64)
    month, day = numbers // 100 % 100, numbers % 100
    months = ((numbers // 10_000 - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    are_dates = (month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)
    return dates.astype(np.float64) if are_dates.all() else None


def _is_regular(times: Floats) -> bool:
    """Even up to the lengths of months, or to the weekends in a run of working days."""
    if len(times) < _SHORTEST_COUNTER or not _all_differ(times[:1000]):
        return False
    steps = np.diff(np.sort(times))
    return bool(0 < steps.max() <= 5 * steps.min())


def _is_in_order(times: Floats) -> bool:
    steps = np.diff(times)
    return len(times) >= ENOUGH_ROWS and bool(steps.min() >= 0 or steps.max() <= 0)


def _all_differ(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())
