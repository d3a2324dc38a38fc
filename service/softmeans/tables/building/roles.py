"""What a column is for, judged from its name and its cells."""

import re
from typing import NamedTuple

import numpy as np

from softmeans.schemas.columns import ColumnType
from softmeans.tables.notation import looks_fuzzy, parse_cell
from softmeans.tables.statistics import Statistics
from softmeans.tables.text import Census
from softmeans_algorithms.core.arrays import Floats, Indices

# In a shorter table, 1, 2, 3, … or evenly spaced dates may well be measurements.
_SHORTEST_COUNTER = 10
# A run that starts elsewhere than at 0 or 1 could be ages or years until it is this long.
_SHORTEST_SERIAL = 200
# Among fewer rows, even a true category seldom repeats its levels.
_ENOUGH_TO_REPEAT = 20
_MOST_BANDS = 12
_WORDS_IN_A_SENTENCE = 5
# Leaves room for a few faulty cells, which the linguistic method then reports by row.
MOSTLY = 0.9
_MOSTLY_RISING = 0.75
_FEW_SLIPS = 3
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
_CODE_NAME = re.compile(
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
# Such as 18–25, or (0, 10] from a binning function.
_BAND = re.compile(r"[^\[({±]*|\(.*\]|\[.*\)")


class Role(NamedTuple):
    type: ColumnType
    reason: str | None = None
    names_rows: bool = False


NUMBER = Role("number")
DATE = Role("date")
CATEGORY = Role("category")
FUZZY = Role("fuzzy")
EMPTY = Role("constant", "every cell is blank")
CONSTANT = Role("constant", "it holds one value throughout")
COUNTER = Role("id", "it counts the rows", names_rows=True)
SERIAL = Role("id", "its long, mostly rising numbers look like identifiers")
_TIME_INDEX = "it is the table's time index"
FREE_TEXT = Role("text", "it is free text")
NESTED = Role("text", "it holds lists or objects")


def number_role(
    name: str, values: Floats, filled: float, fractions: float, low: float, high: float
) -> Role:
    if not high > low:
        return CONSTANT if filled else EMPTY
    words = _words(name)
    if _CLOCK_NAME.fullmatch(words) and filled >= _ENOUGH_TO_REPEAT and _is_regular(values):
        return Role("id", _TIME_INDEX, names_rows=True)
    if fractions:
        # Scaled to unit spread, the gap between 0.3 and 0.1 + 0.2 would split the rows in two.
        return NUMBER if high - low > _ROUNDING * max(-low, high) else CONSTANT
    if high - low + 1 == filled == len(values):
        shortest = _SHORTEST_COUNTER if low in (0, 1) else _SHORTEST_SERIAL
        if filled >= shortest and _all_differ(values):
            return COUNTER
    if (
        (_ID_NAME.fullmatch(words) and high - low > 1)
        or (_CODE_NAME.fullmatch(words) and high >= _SMALLEST_CODE)
        or (_PHONE_NAME.fullmatch(words) and low >= _SMALLEST_PHONE)
    ):
        return _named_id(_all_differ(values))
    if _SERIAL_NAME.fullmatch(words) and filled >= _SHORTEST_COUNTER:
        differ = _all_differ(values)
        same_length = low >= _SMALLEST_SERIAL and len(f"{low:.0f}") == len(f"{high:.0f}")
        if same_length or (differ and filled >= _ENOUGH_TO_REPEAT):
            return _named_id(differ)
    if filled >= _SHORTEST_COUNTER and _COMPACT_DATES[0] <= low < high <= _COMPACT_DATES[1]:
        return _compact_date_role(values[~np.isnan(values)].astype(np.int64))
    return NUMBER


def _compact_date_role(numbers: Indices) -> Role:
    """Numbers such as 20240131 are dates if every one of them is."""
    month, day = numbers // 100 % 100, numbers % 100
    months = ((numbers // 10_000 - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    if not ((month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)).all():
        return NUMBER
    days = dates.astype(np.float64)
    return date_role(days, len(days), days.min(), days.max())


def first_is_serial(numbers: Floats, statistics: Statistics) -> bool:
    """With no name to go by: long whole numbers, issued roughly in order, beside short ones."""
    values = numbers[0]
    if statistics.fractions[0] or len(numbers) < 2 or len(values) < _SHORTEST_SERIAL:
        return False
    if not statistics.high[1:].max() < _SMALLEST_SERIAL <= statistics.low[0]:
        return False
    # Cells in no order rise half the time.
    rises = np.mean(values[1:] > values[:-1]) > _MOSTLY_RISING
    return bool(rises and np.median(values) >= 10 * _SMALLEST_SERIAL)


def date_role(days: Floats, filled: float, low: float, high: float) -> Role:
    if not high > low:
        return CONSTANT if filled else EMPTY
    if _is_regular(days) or _is_log(days):
        return Role("date", _TIME_INDEX, _all_differ(days))
    return DATE


def text_role(name: str, rows: int, census: Census) -> Role:
    filled, distinct, singles, sample, levels = census
    if not distinct:
        return EMPTY
    if _ID_NAME.fullmatch(_words(name)):
        return _named_id(distinct == rows)
    repeats = levels is not None and (
        distinct <= filled / 2 if filled >= _ENOUGH_TO_REPEAT else distinct < filled
    )
    if _are_fuzzy(name, sample, may_be_bands=repeats and distinct <= _MOST_BANDS):
        return FUZZY
    if distinct == 1:
        return CONSTANT
    sentences = sum(level.count(" ") + 1 for level in sample) >= _WORDS_IN_A_SENTENCE * len(sample)
    if sentences and (not repeats or singles >= distinct / 3):
        return FREE_TEXT
    if repeats:
        return CATEGORY
    if distinct == filled:
        return Role("id", "every row has its own value", distinct == rows)
    return Role("text", f"its {distinct:,} different values are too many for a category")


def are_mostly_numbers(cells: list[str]) -> bool:
    numbers = sum(cell.lstrip("-").replace(".", "", 1).isdecimal() for cell in cells)
    return numbers > MOSTLY * len(cells)


def _are_fuzzy(name: str, cells: list[str], *, may_be_bands: bool) -> bool:
    fuzzy = [cell for cell in cells if not cell[:1].isalpha() and looks_fuzzy(cell)]
    if not fuzzy or _CODE_NAME.fullmatch(_words(name)):
        return False
    # A handful of ranges that keep recurring are a category's levels.
    only_ranges = all(map(_BAND.fullmatch, fuzzy))
    if only_ranges and may_be_bands:
        return False
    parsed = [parts for parts in map(parse_cell, cells) if parts is not None]
    # Scores, coordinates and lists are written alike, but ascend only by chance.
    disordered = sum(not a <= b <= c <= d for a, b, c, d, _ in parsed)
    if disordered > max(_FEW_SLIPS, len(parsed) / 4):
        return False
    return len(parsed) >= (MOSTLY if only_ranges else 0.5) * len(cells)


def _words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name[-_LONGEST_NAME:].replace("#", " no ")).strip().lower()


def _named_id(names_rows: bool) -> Role:
    return Role("id", "its name marks it as an identifier", names_rows)


def _is_regular(times: Floats) -> bool:
    """Even up to the lengths of months, or to the weekends in a run of working days."""
    steps = np.diff(np.sort(times))
    return len(times) >= _SHORTEST_COUNTER and bool(0 < steps.max() <= 5 * steps.min())


def _is_log(days: Floats) -> bool:
    """Times of day that follow the rows' order say when each row was written."""
    steps = np.diff(days)
    in_order = len(days) >= _ENOUGH_TO_REPEAT and (steps.min() >= 0 or steps.max() <= 0)
    return bool(in_order and (days % 1).any())


def _all_differ(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())
