"""What a column is for, judged from its name and its cells."""

import re
from typing import NamedTuple

import numpy as np

from algorithms.core.arrays import Floats
from service.schemas.columns import ColumnType
from service.tables.fuzzy.cells import looks_fuzzy, parse_cell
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

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_ID_WORDS = frozenset({"id", "uuid", "guid"})
_CODE_WORDS = frozenset({"zip", "zipcode", "postcode", "postal", "phone", "telephone", "sku"})
_SERIAL_WORDS = frozenset({"no", "nr", "number", "code", "key", "row", "rownames", "unnamed"})
_MAY_BE_AN_ID = re.compile("|".join(_ID_WORDS | _CODE_WORDS | _SERIAL_WORDS), re.IGNORECASE)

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
        return NUMBER
    if high - low + 1 == filled == len(values):
        shortest = _SHORTEST_COUNTER if low in (0, 1) else _SHORTEST_SERIAL
        if filled >= shortest and _all_differ(values):
            return COUNTER
    words = _name_words(name)
    if _is_id_name(words) or (_CODE_WORDS.intersection(words) and _is_code_name(words)):
        return _named_id(_all_differ(values))
    is_serial = words and (words[-1] in _SERIAL_WORDS or words[0] == "unnamed")
    if is_serial and filled >= _ENOUGH_TO_REPEAT and _all_differ(values):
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
    if _is_id_name(_name_words(name)):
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


def _are_fuzzy(name: str, cells: list[str], *, may_be_bands: bool) -> bool:
    fuzzy = [cell for cell in cells if not cell[:1].isalpha() and looks_fuzzy(cell)]
    if not fuzzy or _CODE_WORDS.intersection(_name_words(name)):
        return False
    # A handful of ranges that keep recurring are a category's levels.
    only_ranges = all(map(_BAND.fullmatch, fuzzy))
    if only_ranges and may_be_bands:
        return False
    readable = sum(parse_cell(cell) is not None for cell in cells)
    return readable >= (MOSTLY if only_ranges else 0.5) * len(cells)


def _name_words(name: str) -> list[str]:
    if not _MAY_BE_AN_ID.search(name):
        return []
    return [word.lower() for word in _WORD_BREAK.split(name) if word]


def _is_id_name(words: list[str]) -> bool:
    # Not a question about an id, such as `has_id`.
    return bool(words) and bool({words[0], words[-1]} & _ID_WORDS) and words[0] not in ("has", "is")


def _is_code_name(words: list[str]) -> bool:
    """`phone` and `postal_code` are codes; `phone_calls` is a measurement."""
    return words[-1] in _CODE_WORDS or words[-1] in _SERIAL_WORDS


def _named_id(names_rows: bool) -> Role:
    return Role("id", "its name marks it as an identifier", names_rows)


def _all_differ(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())
