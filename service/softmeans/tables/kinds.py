"""The kinds of column, each with the rule that recognises it. The first that does decides.

A rule never changes a cell. It says what the cells mean, and `encoding.kinds` reads them so, which
lets a request or a model overrule any guess.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from softmeans.schemas.columns import level_text
from softmeans.tables import ratings, roles
from softmeans.tables.cells import lists
from softmeans.tables.cells.spellings import look_of
from softmeans.tables.notation import MOSTLY, looks_fuzzy, parse_cell
from softmeans.tables.roles import ENOUGH_ROWS, Context, Numeric, Wordy, left_out, name_words
from softmeans.tables.table import Column
from softmeans.tables.text import QUICKER_IN_PYTHON, count_levels
from softmeans.wording import joined, quoted
from softmeans_algorithms.core.results import Notice

_TICKS = {"x", "y", "t", "yes", "true", "on", "checked", "selected", "ja", "oui", "sí", "si", "sim"}
_TICKS |= {"✓", "✔", "☑", "☒", "√", "●", "○", "是", "да"}
_FEWEST_UNTICKED = 0.1
_NINES = [10**digits - 1 for digits in range(2, 10)]
_NULL_CODES = {
    *(sign * (nines - less) for nines in _NINES for less in (0, 1, 2) for sign in (1, -1)),
    *(sign * code for code in (77, 88, 777, 888, 7777, 8888) for sign in (1, -1)),
    *(
        sign * code
        for code in (999.25, 999.9, 999.99, 9999.9, 9999.99, 1e20, 1e30)
        for sign in (1, -1)
    ),
    *(-9, -99.9, -99.99, -9999.25, -32767, -32768),
}
_FAR = 3  # Times the range of the other values.
_LONGEST_SCALE = 11
_WEIGHT_NAME = re.compile(
    r"((survey|sample|sampling|case|final|design|person|household) ?)?"
    r"(weights?|wt|wgt|gewicht|gewichtung|poids|peso|ponderador|权重)"
)
_DURATION_NAME = re.compile(r"\b(duration|elapsed|length|lap|pace|runtime|dauer|durée|duración)\b")
_MOST_BANDS = 12
_WORDS_IN_A_SENTENCE = 5
_FEW_SLIPS = 3
# Such as 18–25, or (0, 10] from a binning function.
_BAND = re.compile(r"[^\[({±]*|\(.*\]|\[.*\)")
_OPENS_A_LIST = r"^\[+\s*-?\d.*\]$"
_SHORT_LIST = re.compile(r"\[[^\[,]*\d[^\[,]*(,[^\[,]*){0,3}\]|\{.*\"(mean|sd)\".*")
_NESTED = re.compile(r"""\[\s*([\[{"'\]]|-?\d).*\]|\[\]|\{\s*["'}].*""", re.DOTALL)


def _ticked_ones(seen: Numeric, context: Context) -> Column | None:
    is_ticks = seen.low == seen.high == 1 and seen.unit == "number" and not seen.column.note
    return _flag(seen.column, len(seen.values)) if is_ticks else None


def _ticked_words(seen: Wordy, context: Context) -> Column | None:
    """A tick, or an option's own label, where the box was ticked, and a blank where it was not."""
    if seen.census.distinct != 1 or not seen.column.missing:
        return None
    label, name = seen.census.sample[0].casefold(), f" {name_words(seen.column.name)} "
    is_ticks = label in _TICKS or f" {name_words(label)} " in name or context.lone_values > 2
    column = seen.column._replace(levels=tuple(seen.census.sample))
    return _flag(column, len(seen.cells)) if is_ticks else None


def _flag(column: Column, rows: int) -> Column | None:
    is_flag = column.missing >= max(_FEWEST_UNTICKED * rows, 2)
    return column._replace(type="flag", guess="tick_boxes") if is_flag else None


def _vector(seen: Numeric, context: Context) -> Column | None:
    is_part = seen.column.vector is not None and seen.filled
    return seen.column._replace(type="vector") if is_part else None


def _fuzzy_group(seen: Numeric, context: Context) -> Column | None:
    return seen.column._replace(type="fuzzy") if seen.column.name in context.grouped else None


def _time_of_day(seen: Numeric, context: Context) -> Column | None:
    if seen.unit != "time":
        return None
    if _DURATION_NAME.search(name_words(seen.column.name)):
        return seen.column._replace(guess="durations")
    return seen.column._replace(type="time", guess="times_of_day")


def _null_coded(seen: Numeric, context: Context) -> Column | None:
    """Customary codes for no value, such as -999, that lie far off or are the only negatives."""
    if not (seen.low in _NULL_CODES or seen.high in _NULL_CODES) or seen.filled < ENOUGH_ROWS / 2:
        return None
    levels, counts = np.unique(seen.values[~np.isnan(seen.values)], return_counts=True)
    first, end = 0, len(levels)
    while first < end and levels[first] < 0 and levels[first] in _NULL_CODES:
        first += 1
    while first < end and levels[end - 1] > 0 and levels[end - 1] in _NULL_CODES:
        end -= 1
    if end - first < 2:
        return None
    low, high = levels[first], levels[end - 1]
    is_scale = low >= 0 and high <= _LONGEST_SCALE and not (levels[first:end] % 1).any()
    # A few round prices, or one odd reading, could as well be what they say.
    is_likely = is_scale | ((end - first > 3) & ((counts > 1) | (np.abs(levels) >= 999)))
    gaps = np.maximum(low - levels, levels - high)
    are_codes = is_likely & ((gaps > _FAR * (high - low)) | ((levels < 0) & (low >= 0)))
    if not are_codes.any():
        return None
    blanks = tuple(str(level_text(code)) for code in levels[are_codes].tolist())
    return seen.column._replace(
        guess="null_codes", blanks=blanks, unanswered=int(counts[are_codes].sum())
    )


def _number(seen: Numeric, context: Context) -> Column:
    column = seen.column
    if seen.low >= 0 and not column.guess and _WEIGHT_NAME.fullmatch(name_words(column.name)):
        return column._replace(guess="possible_weights")
    return column


def _rating(seen: Wordy, context: Context) -> Column | None:
    counts = seen.census.counts
    if not counts or len(counts) > ratings.MOST_LEVELS or not ratings.any_known(counts):
        return None
    blanks = tuple(filter(ratings.is_no_answer, counts))
    if not (order := ratings.order_of([level for level in counts if level not in blanks])):
        return None
    return seen.column._replace(
        type="ordered",
        levels=tuple(counts),
        guess="ratings",
        order=order,
        blanks=blanks,
        unanswered=sum(map(counts.__getitem__, blanks)),
    )


def _tags(seen: Wordy, context: Context) -> Column | None:
    sample = "".join(seen.census.sample)
    if not any(mark in sample for mark in ",;|\n") or seen.text is not seen.cells:
        return None
    head = seen.cells.drop_nulls().head(QUICKER_IN_PYTHON)
    counts: Mapping[str, int] = count_levels(head) or {}
    if any(_SHORT_LIST.fullmatch(cell) and '"' not in cell for cell in seen.census.sample):
        return None
    is_numbers = all(look_of(cell) == "number" or looks_fuzzy(cell) for cell in seen.census.sample)
    if lists.are_option_codes(counts) or (
        not is_numbers and lists.are_tags(counts, lists.tag_separator(head))
    ):
        return seen.column._replace(type="tags", guess="tags")
    return None


def _fuzzy_cells(seen: Wordy, context: Context) -> Column | None:
    cells, fuzzy = seen.census.sample, seen.column._replace(type="fuzzy")
    if not any(map(str.isdigit, "".join(cells))):
        return None
    numbers = sum(cell.lstrip("-").replace(".", "", 1).isdecimal() for cell in cells)
    if numbers > MOSTLY * len(cells) and seen.text.str.contains(_OPENS_A_LIST).any():
        return fuzzy
    written = [cell for cell in cells if not cell[:1].isalpha() and _is_written_fuzzily(cell)]
    if not written or roles.CODE_NAME.fullmatch(name_words(seen.column.name)):
        return None
    # A handful of ranges that keep recurring are a category's levels.
    only_ranges = all(map(_BAND.fullmatch, written))
    if only_ranges and _repeats(seen) and seen.census.distinct <= _MOST_BANDS:
        return None
    parsed = [parts for parts in map(parse_cell, cells) if parts is not None]
    # Scores, coordinates and lists are written alike, but ascend only by chance.
    if sum(not a <= b <= c <= d for a, b, c, d, _ in parsed) > max(_FEW_SLIPS, len(parsed) / 4):
        return None
    is_fuzzy = (
        len(parsed) >= MOSTLY * len(cells)
        if only_ranges
        else (2 * len(parsed) >= len(cells) or any(map(_SHORT_LIST.fullmatch, written)))
    )
    return fuzzy if is_fuzzy else None


def _is_written_fuzzily(cell: str) -> bool:
    return looks_fuzzy(cell) or bool(
        _SHORT_LIST.fullmatch(cell) and (cell[0] == "{" or '"' not in cell)
    )


def _nested(seen: Wordy, context: Context) -> Column | None:
    is_nested = seen.text is not seen.cells or all(map(_NESTED.fullmatch, seen.census.sample))
    return left_out(seen.column, "text", "it holds lists or objects") if is_nested else None


def _words(seen: Wordy, context: Context) -> Column:
    column, (filled, distinct, sample, counts) = seen.column, seen.census
    if sum(level.count(" ") + 1 for level in sample) >= _WORDS_IN_A_SENTENCE * len(sample):
        singles = list((counts or {}).values()).count(1)
        if not _repeats(seen) or singles >= distinct / 3:
            return left_out(column, "text", "it is free text")
    if counts and _repeats(seen):
        return column._replace(type="category", levels=tuple(counts))
    if distinct == filled:
        return left_out(column, "id", "every row has its own value", not column.missing)
    return left_out(
        column, "text", f"its {distinct:,} different values are too many for a category"
    )


def _repeats(seen: Wordy) -> bool:
    filled, distinct, _, counts = seen.census
    return bool(counts) and (distinct <= filled / 2 if filled >= ENOUGH_ROWS else distinct < filled)


_RULES: dict[type, tuple[Callable[[Any, Context], Column | None], ...]] = {
    Numeric: (
        _vector,
        _ticked_ones,
        roles.constant_number,
        _fuzzy_group,
        roles.numbered_id,
        roles.stepped_index,
        roles.time_index,
        _time_of_day,
        _null_coded,
        _number,
    ),
    Wordy: (
        _ticked_words,
        roles.named_id,
        _tags,
        _fuzzy_cells,
        roles.constant_word,
        _nested,
        _rating,
        _words,
    ),
}


class _Guess(NamedTuple):
    reading: str
    remedy: str


_DECLARE = 'declare the column "{}" in `column_types`'
_GUESSES = {
    "null_codes": _Guess("Counted as blank", "If they are values, " + _DECLARE.format("number")),
    "detection_limits": _Guess(
        "Read a cell such as <0.01 as half its limit, and >100 as its limit",
        "If they are bands, " + _DECLARE.format("category"),
    ),
    "labelled_steps": _Guess(
        "Read a cell such as “5 - Very much” as its number",
        "If they have no order, " + _DECLARE.format("category"),
    ),
    "ratings": _Guess(
        "Read as ratings, in the order of their words",
        "If they have no order, " + _DECLARE.format("category"),
    ),
    "tick_boxes": _Guess(
        "Read as tick boxes, where a blank means no",
        "If a blank means unknown, put the column in `exclude`",
    ),
    "tags": _Guess(
        "Read each cell as a set of tags, or of options",
        "Otherwise " + _DECLARE.format('category" or "number'),
    ),
    "times_of_day": _Guess(
        "Read as times of day, which wrap round at midnight",
        "If they are durations, " + _DECLARE.format("number"),
    ),
    "durations": _Guess(
        "Read hours and minutes as durations, in seconds",
        "If they are times of day, " + _DECLARE.format("time"),
    ),
    "possible_weights": _Guess(
        "Clustered like any other number",
        "If it says how much each row counts, name it in `weight_column`",
    ),
}


def recognise(columns: list[Numeric | Wordy], grouped: set[str], named: bool) -> list[Column]:
    context, found = Context(columns, grouped, named), []
    for seen in columns:
        for rule in _RULES[type(seen)]:
            if column := rule(seen, context):
                found.append(column)
                break
    return found


def guess_notices(columns: Iterable[Column]) -> list[Notice]:
    """One for each reading that could be wrong, with the option that overrules it."""
    places: dict[str, list[str]] = {}
    for column in columns:
        if column.guess:
            blanks = joined(list(map(quoted, column.blanks)))
            place = quoted(column.name) + (f" (no answer: {blanks})" if blanks else "")
            places.setdefault(column.guess, []).append(place)
    return [
        Notice(code, f"{_GUESSES[code].reading}: {joined(names)}. {_GUESSES[code].remedy}.")
        for code, names in places.items()
    ]
