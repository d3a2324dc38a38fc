"""What a table's columns are to a reader: separate facts, the steps of a curve, or one vector."""

import re
from collections import Counter
from typing import Literal, TypeAlias

import numpy as np

from softmeans.schemas.encoding import Encoding
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Floats

Layout: TypeAlias = Literal["facts", "curve", "vector"]

_FEWEST_STEPS = 4
_SHORTEST_VECTOR = 48
_WIDEST_RATING = 10
_MOSTLY = 0.8
# The least correlation of neighbouring steps. The more steps a curve has, the closer they lie.
_SMOOTH, _VERY_SMOOTH = 0.3, 0.75
_YEARS = (1700, 2100)

_COUNTER = re.compile(
    r"\d+(\.\d+)?|(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.IGNORECASE
)
_TITLE = re.compile(r"title|name|headline|subject", re.IGNORECASE)


def layout_of(table: Table, encoding: Encoding, centers: Floats) -> Layout:
    """From the features' names, such as `week_1`, and the scaled centers."""
    names = [feature.name for feature in encoding.features if feature.type == "number"]
    if len(names) < max(_FEWEST_STEPS, _MOSTLY * len(encoding.features)):
        return "facts"
    if encoding.scale == "rows":
        return "curve"
    positions = sum(each.type == "number" and each.part is not None for each in encoding.features)
    if _MOSTLY * len(names) <= positions < _SHORTEST_VECTOR:
        return "vector"
    sample = names[:: 1 + len(names) // _SHORTEST_VECTOR]
    if max(Counter(_COUNTER.sub("#", name) for name in sample).values()) < _MOSTLY * len(sample):
        return "facts"
    steps = centers[:, : len(encoding.numeric)] - centers[:, : len(encoding.numeric)].mean(axis=0)
    smoothness = (steps[:, 1:] * steps[:, :-1]).mean() / max(np.square(steps).mean(), 1e-300)
    if len(names) < _SHORTEST_VECTOR:
        return "curve" if smoothness > _SMOOTH else "facts"
    spans = (whole_range(table, name) for name in sample)
    if all(span and span[1] - span[0] <= _WIDEST_RATING for span in spans):
        return "facts"  # A long questionnaire.
    return "curve" if smoothness > _VERY_SMOOTH else "vector"


def whole_range(table: Table, name: str) -> tuple[float, float] | None:
    """The least and greatest value of a column of whole numbers."""
    if name not in table or (column := table.column(name)).storage != "numbers":
        return None
    found, slot = table.statistics, column.slot
    return None if found.fractions.item(slot) else (found.low.item(slot), found.high.item(slot))


def holds_years(table: Table, name: str) -> bool:
    span = whole_range(table, name)
    return span is not None and _YEARS[0] <= span[0] and span[1] <= _YEARS[1]


def title_column(table: Table) -> str | None:
    """The column of words that best says what a row is: its title or name, or else its text."""
    worded = [each for each in table.columns if each.storage == "text" and each.type != "fuzzy"]
    starts = {each.name: table.text(each.name, slice(20)).drop_nulls() for each in worded[:20]}
    phrases = [
        name
        for name, cells in starts.items()
        if cells.str.contains(r"^[^\[{].*\p{L}{2}.* |^\p{L}{3,}$").sum() > len(cells) / 2
    ]
    return min(phrases, key=lambda name: not _TITLE.search(name), default=None)
