"""Cells that hold several values: vectors of numbers, and sets of tags."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl

from softmeans.tables.text import sample_of
from softmeans_algorithms.core.arrays import Floats

MOST_FUZZY_POINTS = 4
"""Up to this many numbers in a list are a fuzzy value; more are a vector, such as an embedding."""
MOST_TAGS = 200

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBERS = rf"\s*{_NUMBER}(?:[,;\s]+{_NUMBER}){{{MOST_FUZZY_POINTS}}}"
# Without brackets, whole numbers are more likely a phone number or the codes of some options.
_VECTOR_START = re.compile(rf"[\[({{]{_NUMBERS}|(?=[^.]{{0,99}}\.[^.]*\.){_NUMBERS}")
_SEPARATORS = (";", "|", "\n", ",")
_AROUND_A_TAG = " \t[]{}\"'"
_OPTION_CODES = re.compile(r"[1-9][0-9]?(?:,[1-9][0-9]?)*")
_FEWEST_COMBINATIONS = 5
_LONGEST_TAG = 80


def looks_like_vector(cell: str) -> bool:
    return bool(_VECTOR_START.match(cell))


def read_vectors(cells: pl.Series) -> Floats | None:
    """Positions × rows, from lists or their text. None unless all are numbers, and equally long."""
    if cells.dtype == pl.String:
        inner = cells.str.strip_chars("[](){} \n").str.extract_all(r"[^,;\s]+")
        points = pl.element().replace(["null", "None"], "nan").cast(pl.Float64, strict=False)
        cells = inner.list.eval(points)
        if cells.list.eval(pl.element().is_null()).list.any().any():
            return None
    lists = cells.cast(pl.List(pl.Float64))
    lengths = lists.list.len().fill_null(0).to_numpy()
    width, filled = int(lengths.max()), lengths > 0
    if not width or (lengths[filled] != width).any():
        return None
    matrix = lists.explode(empty_as_null=False, keep_nulls=False).to_numpy().reshape(-1, width)
    if filled.all():
        return matrix.T
    vectors = np.full((width, len(cells)), np.nan)
    vectors[:, filled] = matrix.T
    return vectors


def tag_separator(cells: pl.Series) -> str:
    """The likeliest. A comma may as well be part of a tag, so any other comes first."""
    sample = sample_of(cells, 500)
    counts = {each: sum(each in cell for cell in sample) for each in _SEPARATORS}
    return next((each for each, count in counts.items() if 5 * count > counts[","]), ",")


def split_tags(cell: str, separator: str) -> list[str]:
    """Also from `["a", "b"]`, as JSON and Python write a list."""
    pieces = cell.split("," if cell.startswith("[") else separator)
    return [tag for piece in pieces if (tag := piece.strip(_AROUND_A_TAG))]


def are_tags(counts: Mapping[str, int], separator: str) -> bool:
    """Whether cells combine a few recurring tags freely, as `Smith, Ann` and `Lyon, FR` do not."""
    if any('":' in cell or len(cell) > 20 * _LONGEST_TAG for cell in counts):
        return False  # Objects, or prose.
    lists = {cell: split_tags(cell, separator) for cell in counts}
    tags: Counter[str] = Counter()
    for cell, each in lists.items():
        tags.update(dict.fromkeys(each, counts[cell]))
    several = [each for each in lists.values() if len(each) > 1]
    if len(several) < _FEWEST_COMBINATIONS or len(tags) > min(MOST_TAGS, len(lists)):
        return False
    first = {each[0] for each in lists.values() if each}
    later = {tag for each in several for tag in each[1:]}
    once = list(tags.values()).count(1)
    return (
        3 * len(first & later) >= len(tags) - once
        and 5 * once <= tags.total()
        and max(map(len, tags)) <= _LONGEST_TAG
    )


def are_option_codes(counts: Mapping[str, int]) -> bool:
    """Whether `7,9` is options 7 and 9. As decimals, some cells would descend or be like `3,3`."""
    if not all(map(_OPTION_CODES.fullmatch, counts)):
        return False
    lists = [list(map(int, cell.split(","))) for cell in counts if "," in cell]
    if len(lists) < _FEWEST_COMBINATIONS or any(len(set(each)) < len(each) for each in lists):
        return False
    firsts, lasts = {each[0] for each in lists}, {each[-1] for each in lists}
    if min(len(firsts), len(lasts)) < 3 or max(lasts) > 2 * len(firsts | lasts):
        return False  # Halves and quarters, or cents.
    single = sum(count for cell, count in counts.items() if "," not in cell)
    return all(each == sorted(each) or len(each) > 2 for each in lists) or (
        len(lists) >= 4 * _FEWEST_COMBINATIONS and 5 * single >= sum(counts.values())
    )
