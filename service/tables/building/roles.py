"""What a column is for, judged from its name and its cells."""

import re
from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Floats
from service.schemas.columns import ColumnType
from service.tables.notation import looks_fuzzy, parse_cell
from service.tables.text import Census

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
_ROUNDING = 1e-15
_SMALLEST_CODE = 1000
_LONGEST_NAME = 200

# Names are matched as lower-case words between single spaces: `CustomerID` is `customer id`.
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_THING = (
    "(account|case|client|customer|employee|invoice|item|member|object|order|passenger|patient"
    "|product|record|respondent|row|sample|serial|student|subject|ticket|transaction|user)"
)
_ID_NAME = re.compile(rf"(?!has |is )(.* )?(id|uuid|guid|{_THING}id)|id .*")
_CODE_NAME = re.compile(r"(.* )?(zip|post|postal|phone|telephone|sku) ?(code|no|number)?(?<!post)")
# These mark an id only if the values all differ, and `cell number` may be a count even then.
_SERIAL_NAME = re.compile(rf"({_THING} ?)?(no|nr|number|code|key)|index|row|rownames|unnamed.*")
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
FREE_TEXT = Role("text", "it is free text")
NESTED = Role("text", "it holds lists or objects")


def number_role(
    name: str, values: Floats, filled: float, fractions: float, low: float, high: float
) -> Role:
    if not high > low:
        return CONSTANT if filled else EMPTY
    if fractions:
        # Scaled to unit spread, the gap between 0.3 and 0.1 + 0.2 would split the rows in two.
        return NUMBER if high - low > _ROUNDING * max(-low, high) else CONSTANT
    if high - low + 1 == filled == len(values):
        shortest = _SHORTEST_COUNTER if low in (0, 1) else _SHORTEST_SERIAL
        if filled >= shortest and _all_differ(values):
            return COUNTER
    words = _words(name)
    if (_ID_NAME.fullmatch(words) and high - low > 1) or (
        _CODE_NAME.fullmatch(words) and high >= _SMALLEST_CODE
    ):
        return _named_id(_all_differ(values))
    if _SERIAL_NAME.fullmatch(words) and filled >= _ENOUGH_TO_REPEAT and _all_differ(values):
        return _named_id(True)
    return NUMBER


def date_role(days: Floats, filled: float, low: float, high: float) -> Role:
    if not high > low:
        return CONSTANT if filled else EMPTY
    if filled == len(days) >= _SHORTEST_COUNTER:
        steps = np.diff(np.sort(days))
        # Even up to the lengths of months, or to the weekends in a run of working days.
        if 0 < steps.max() <= 5 * steps.min():
            return Role("date", "it is the table's time index", names_rows=True)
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
    readable = sum(parse_cell(cell) is not None for cell in cells)
    return readable >= (MOSTLY if only_ranges else 0.5) * len(cells)


def _words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name[-_LONGEST_NAME:]).strip().lower()


def _named_id(names_rows: bool) -> Role:
    return Role("id", "its name marks it as an identifier", names_rows)


def _all_differ(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())
