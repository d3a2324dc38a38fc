"""The ways to write a fuzzy number, and the ready-made scales."""

from typing import get_args

import numpy as np
import polars as pl
import pytest

from softmeans.encoding.fuzzy_cells import read_cells
from softmeans.encoding.terms import SCALES, is_worded, scales_for, steps_of
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.linguistic import ScaleName
from softmeans.tables import table_from_frame
from softmeans.tables.notation import Term, looks_fuzzy, parse_cell, plain

READABLE = {
    "4": (4, 4, 4, 4, 0),
    "-1.5e2": (-150, -150, -150, -150, 0),
    "[3, 5]": (3, 3, 5, 5, 0),
    "[3,5]": (3, 3, 5, 5, 0),
    "[100,200]": (100, 100, 200, 200, 0),
    " ( 3 ; 4,5 ; 5 ) ": (3, 4.5, 4.5, 5, 0),
    "[1,2,3,4]": (1, 2, 3, 4, 0),
    "3–5": (3, 3, 5, 5, 0),
    "3-5": (3, 3, 5, 5, 0),
    "-5--3": (-5, -5, -3, -3, 0),
    "−5 — −3": (-5, -5, -3, -3, 0),
    "1e-3-2e-3": (0.001, 0.001, 0.002, 0.002, 0),
    "3,5–4,25": (3.5, 3.5, 4.25, 4.25, 0),
    "3 to 5": (3, 3, 5, 5, 0),
    "3..5": (3, 3, 5, 5, 0),
    "4 ± 1": (3, 3, 5, 5, 0),
    '{"sd": 1, "mean": 4}': (4, 4, 4, 4, 1),
}
UNREADABLE = [
    "[3]",
    "[1,2,3,4,5]",
    "[3,null]",
    "[3,true]",
    '["3","5"]',
    "[[1,2],[3,4]]",
    "[3,nan]",
    "[3, 5",
    "3–",
    "1,000–2,000",
    "2024-01-31",
    '{"mean": 4}',
    '{"mean": 4, "sd": true}',
    '{"mean": 4, "sd": 1, "n": 9}',
    "{",
]


def read(cells, words=None):
    columns = {"x": pl.Series(cells)}
    table = table_from_frame(pl.DataFrame(columns), Limits())
    return read_cells(table, "x", words or {})


@pytest.mark.parametrize("text", READABLE)
def test_each_spelling_is_read(text):
    assert parse_cell(text) == READABLE[text]


@pytest.mark.parametrize("others", [3, 1000])
def test_short_and_long_columns_are_read_alike(others):
    cells = [
        *READABLE,
        None,
        "[null,null]",
        "Very_LOW",
        *(f"[{n}, {n + 1}]" for n in range(others)),
    ]
    parts = read(cells, {"very low": Term("Very low", (0, 0, 1, 2, 0))}).T
    expected = [*READABLE.values(), [np.nan] * 5, [np.nan] * 5, (0, 0, 1, 2, 0), (0, 0, 1, 1, 0)]
    np.testing.assert_array_equal(parts[: len(expected)], expected)


@pytest.mark.parametrize("others", [3, 1000])
@pytest.mark.parametrize("text", [*UNREADABLE, "[5,3]", "5–3", "[1,3,2]", "[1,1e999]", "4 ± -1"])
def test_a_faulty_cell_is_refused_with_its_row(text, others):
    with pytest.raises(InvalidInputError) as refusal:
        read([*(f"[{n}, {n + 1}]" for n in range(others)), text])
    assert [(fault.row, fault.column) for fault in refusal.value.errors] == [(others, "x")]


def test_list_columns_are_read_whatever_their_lengths():
    parts = read([[1, 2], None, [1, 2, 3], [], [1, 2, 3, 4]]).T
    blank = [np.nan] * 5
    expected = [(1, 1, 2, 2, 0), blank, (1, 2, 2, 3, 0), blank, (1, 2, 3, 4, 0)]
    np.testing.assert_array_equal(parts, expected)


def test_plain_numbers_scores_and_codes_do_not_look_fuzzy():
    assert all(map(looks_fuzzy, ["[5, 3]", "3–5", "0.5-1", "0-5", "4 ± 1"]))
    assert not any(map(looks_fuzzy, ["4", "-4", "3-1", "2020-21", "030-1234", "high"]))


def test_every_named_scale_has_its_steps():
    assert set(get_args(ScaleName)) == SCALES.keys()
    for name, words in SCALES.items():
        assert {peak for _, peak, _ in words.values()} == set(range(1, steps_of(name) + 1))
        assert all(word == plain(word) for word in words)


def test_questions_of_one_family_share_the_longer_scale():
    words = {"a": ["Agree", "Neutral"], "b": ["somewhat agree"], "c": ["LOW"], "d": ["red", "tan"]}
    assert scales_for(words) == {"a": "agreement7", "b": "agreement7", "c": "level5"}
    assert is_worded(["Never", "Often"])
    assert not is_worded(["low", "high", "critical"])
