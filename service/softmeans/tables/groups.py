"""Number columns that together hold one fuzzy value, such as `age_lo` and `age_hi`."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from softmeans_algorithms.core.arrays import Floats

# Leaves room for a few faulty cells, which the linguistic method then reports by row.
MOSTLY = 0.9

_PATTERNS = (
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
        pattern = next((each for each in _PATTERNS if members.keys() >= set(each)), None)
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
