"""The ways to write a fuzzy number: in one cell, or in columns such as `age_lo` and `age_hi`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson

from softmeans_algorithms.core.arrays import Floats

Parts: TypeAlias = tuple[float, float, float, float, float]
"""The four corners of a trapezoid, and the deviation of its Gaussian flanks."""

CORNERS = {1: (0, 0, 0, 0), 2: (0, 0, 1, 1), 3: (0, 1, 1, 2), 4: (0, 1, 2, 3)}
"""Which of its points each corner of a number, an interval, a triangle or a trapezoid is."""

# A comma is a decimal mark, unless it could as well be grouping thousands, as in 1,250.
_NUMBER = r"[-+]?(?![1-9]\d{0,2},\d{3}(?!\d))(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_SINGLE = re.compile(_NUMBER)
_PAIR = re.compile(rf"({_NUMBER})\s*([-–—~]|\.\.|to|±|\+/-)\s*({_NUMBER})", re.IGNORECASE)
_LIST = re.compile(r"[\[(](.*)[\])]", re.DOTALL)

# Leaves room for a few faulty cells, which the linguistic method then reports by row.
MOSTLY = 0.9

_SUFFIXES = (
    ("a", "b", "c", "d"),
    ("a", "b", "c"),
    ("lo", "mid", "hi"),
    ("low", "mid", "high"),
    ("lo", "hi"),
    ("low", "high"),
    ("lower", "upper"),
    ("min", "max"),
)
_SUFFIXED = re.compile(r"(.+)[_. ]([a-z]{1,5})", re.IGNORECASE)
_SAMPLED_ROWS = 10_000


class Term(NamedTuple):
    word: str  # As its author spelled it.
    parts: Parts


Vocabulary: TypeAlias = Mapping[str, Term]
"""Terms by their `plain` spelling."""


def plain(word: str) -> str:
    """The spelling under which a word is looked up: `Very_Low` is `very low`."""
    return " ".join(word.casefold().replace("_", " ").split())


def parts_of(cell: float | Sequence[float] | Mapping[str, Any]) -> Parts:
    """From a number, two to four points, or a mean and sd. Their order is not checked."""
    if isinstance(cell, Mapping):
        return cell["mean"], cell["mean"], cell["mean"], cell["mean"], cell["sd"]
    points = cell if isinstance(cell, Sequence) else [cell]
    a, b, c, d = CORNERS[len(points)]
    return points[a], points[b], points[c], points[d], 0.0


def parse_cell(text: str) -> Parts | None:
    """Read `4`, `[3, 5]`, `(3; 4; 5)`, `3–5`, `4 ± 1` or `{"mean": 4, "sd": 1}`, or return None."""
    text = text.strip().replace("−", "-")
    if inside := _LIST.fullmatch(text):
        points = [each.strip() for each in inside[1].split(";" if ";" in text else ",")]
        is_list = 2 <= len(points) <= 4 and all(map(_SINGLE.fullmatch, points))
        return parts_of([_number(point) for point in points]) if is_list else None
    if _SINGLE.fullmatch(text):
        return parts_of(_number(text))
    if pair := _PAIR.fullmatch(text):
        left, right = _number(pair[1]), _number(pair[3])
        return parts_of([left - right, left + right] if pair[2] in ("±", "+/-") else [left, right])
    return _gaussian(text) if text.startswith("{") else None


def looks_fuzzy(cell: str) -> bool:
    """Whether a cell is written as a fuzzy number, rather than as a plain number or a word.

    Scores, seasons and codes are written like ranges too, so a range counts only if it ascends
    and has no leading zero.
    """
    parts = parse_cell(cell)
    if parts is None or _SINGLE.fullmatch(cell.strip().replace("−", "-")):
        return False
    is_range = parts[0] <= parts[3] and not re.match(r"0\d", cell)
    return is_range or cell.lstrip()[0] in "[({"


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _gaussian(text: str) -> Parts | None:
    try:
        cell: dict[str, Any] = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    if cell.keys() != {"mean", "sd"} or not set(map(type, cell.values())) <= {int, float}:
        return None
    return parts_of(cell)


def find_fuzzy_groups(numbers: Floats, slots: Mapping[str, int]) -> dict[str, tuple[str, ...]]:
    """Groups by their shared stem. Names alone do not make one: the values must ascend too."""
    return {
        stem: names
        for stem, names in groups_by_name(slots).items()
        if _mostly_ascend(numbers, [slots[name] for name in names])
    }


def groups_by_name(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    stems: dict[str, dict[str, str]] = {}
    for name in names:
        if parts := _SUFFIXED.fullmatch(name):
            stems.setdefault(parts[1], {})[parts[2].lower()] = name
    groups = {}
    for stem, members in stems.items():
        pattern = next((each for each in _SUFFIXES if members.keys() >= set(each)), None)
        # A series that runs on past d, such as the items of a questionnaire, is no trapezoid.
        if pattern and not (pattern[0] == "a" and "e" in members):
            groups[stem] = tuple(members[suffix] for suffix in pattern)
    return groups


def _mostly_ascend(numbers: Floats, slots: list[int]) -> bool:
    sample = numbers[:, :: -(-numbers.shape[1] // _SAMPLED_ROWS)][slots]
    steps = np.diff(sample[:, ~np.isnan(sample).any(axis=0)], axis=0)
    rows = steps.shape[1]
    faulty = np.count_nonzero((steps < 0).any(axis=0))
    return bool(2 * faulty < rows and faulty <= max(1, (1 - MOSTLY) * rows))
