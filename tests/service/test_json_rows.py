import json
from decimal import Decimal
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softmeans.errors import InvalidInputError, TooLargeError
from softmeans.limits import Limits
from softmeans.schemas.rows import RowBatches
from softmeans.tables import table_from_rows
from softmeans.tables.readers import json_body
from softmeans.tables.readers.json_body import parse_body
from tests.service.tabulating import LIMITS, refusal, table_from_body

G = np.random.default_rng(0)
NAMES = ["a", 'b "1, 2]', "é3"]
LAYOUTS = [{"separators": (",", ":")}, {}, {"indent": 2}]
PADDING = " " * 20_000  # Makes any body a large one.


def numbers(rows):
    """Floats of every size, integers and nulls."""
    values = G.normal(size=(rows, 3)) * 10.0 ** G.integers(-12, 12, (rows, 3))
    cells = [[None if abs(a) < 1e-9 else a, int(b), c] for a, b, c in values.tolist()]
    return cells, np.array(cells, float)


MANY, MANY_VALUES = numbers(14_000)


def with_cell(rows, cell):
    """A body whose last row but one has `cell`, as raw text, in the column `b`."""
    data = ", ".join(f"[{row}.5, {cell if row == rows - 2 else 2.5}]" for row in range(rows))
    return f'{{"data": [{data}], "columns": ["a", "b"]}}'


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("as_objects", [False, True])
def test_regular_rows_become_a_matrix_with_every_bit(layout, as_objects):
    data = [dict(zip(NAMES, row, strict=True)) for row in MANY] if as_objects else MANY
    body = {"seed": 1, "data": data, "initial_centers": data[:9000]}
    document = parse_body(bytearray(json.dumps(body, **layout).encode()), LIMITS)
    np.testing.assert_array_equal(document.pop("data"), MANY_VALUES, strict=True)
    named = {"columns": NAMES} if as_objects else {}
    assert document == {"seed": 1, "initial_centers": data[:9000]} | named


@pytest.mark.parametrize("layout", [*LAYOUTS, {"ensure_ascii": False}])
@pytest.mark.parametrize("as_objects", [False, True])
def test_regular_rows_with_words_give_the_table_that_plain_rows_give(layout, as_objects):
    words = ["München", 'a "b"', "back\\", None, "two\nlines", "2024-01-31"]
    names = [*NAMES, "word", "flag", "late"]
    rows = [
        [1.5, *row[1:], words[at % 6], at % 3 == 0, row[0] if at else None]
        for at, row in enumerate(MANY)
    ]
    data = [dict(zip(names, row, strict=True)) for row in rows] if as_objects else rows
    document = parse_body(json.dumps({"data": data, "columns": names}, **layout).encode(), LIMITS)
    assert document["data"].lists_columns
    found, expected = (table_from_rows(each, names, LIMITS) for each in (document["data"], rows))
    assert found.columns == expected.columns
    np.testing.assert_array_equal(found.numbers, expected.numbers)
    np.testing.assert_array_equal(found.codes, expected.codes)


@pytest.mark.parametrize("blocks_a_batch", [1, 16])
def test_words_of_every_kind_are_read_alike_wherever_the_batches_are_cut(blocks_a_batch):
    rows = [
        [at / 4, f"id {at}", "red" if at < 9 else None, None, ("x", 7, 2.5)[at % 3], "7"]
        for at in range(30_000)
    ]
    rows[-1][2:] = ["blue", None, None, 10**17]
    with mock.patch.object(json_body, "_BLOCKS_A_BATCH", blocks_a_batch):
        document = parse_body(json.dumps({"data": rows}).encode(), LIMITS)
    assert len(document["data"].loaders) > 1 or blocks_a_batch > 1
    found, expected = (table_from_rows(each, None, LIMITS) for each in (document["data"], rows))
    assert found.columns == expected.columns
    for name in found.names:
        assert found.text(name).equals(expected.text(name))


@pytest.mark.parametrize("cell", ['"\\x"', "tru", '"a\tb"', "1e"])
def test_a_bad_word_is_refused_by_row_and_column(cell):
    body = with_cell(30_000, cell).replace("[0.5, 2.5]", '[0.5, "a"]')
    assert refusal(table_from_body, body) == ("invalid_json", 29_998, "b")


def test_lists_in_every_cell_are_kept_as_lists():
    triangles = np.sort(G.normal(size=(4000, 2, 3)))
    table = table_from_body({"data": triangles.tolist()})
    np.testing.assert_array_equal(table.series("x1").to_numpy(), triangles[:, 1])
    assert json.loads(table.cell("x0", 5)) == triangles[5, 0].tolist()


def test_objects_may_change_their_keys_late_in_a_body():
    data = [dict(zip(NAMES, row, strict=True)) for row in MANY]
    data[-2] = {"new": "word", "a": 7}
    table = table_from_body({"data": data})
    expected = MANY_VALUES.copy()
    expected[-2] = 7, np.nan, np.nan
    np.testing.assert_array_equal(table.numbers.T, expected)
    assert table.text("new").to_list() == [None] * (len(data) - 2) + ["word", None]


@pytest.mark.parametrize("rows", [3, 9000])
def test_columns_pick_the_keys_of_objects(rows):
    data = [dict(zip("abc", row, strict=True)) for row in MANY[:rows]]
    table = table_from_body({"data": data, "columns": ["c", "a"]})
    np.testing.assert_array_equal(table.numbers.T, MANY_VALUES[:rows, [2, 0]])
    assert refusal(table_from_body, {"data": data, "columns": ["z"]})[0] == "unknown_column"


@pytest.mark.parametrize("rows", [5, 30_000])
@pytest.mark.parametrize(
    ("cell", "code", "column"),
    [
        ("true", "boolean_among_numbers", "b"),
        ("1e999", "not_finite", "b"),
        ("1e308", "not_finite", "b"),
        ("NaN", "not_finite", "b"),
        ("-Infinity", "not_finite", "b"),
        ("01", "invalid_json", "b"),
        ("nul", "invalid_json", "b"),
        ("1.", "invalid_json", "b"),
        ("12.e5", "invalid_json", "b"),
        ("1, 2", "ragged_rows", None),
    ],
)
def test_a_bad_cell_is_refused_by_row_and_column(rows, cell, code, column):
    assert refusal(table_from_body, with_cell(rows, cell)) == (code, rows - 2, column)


@pytest.mark.parametrize("rows", [5, 30_000])
@pytest.mark.parametrize("cell", ["[2.5]", "[1,2]"])
def test_a_nested_cell_is_never_flattened(rows, cell):
    assert table_from_body(with_cell(rows, cell)).cell("b", rows - 2) == cell


@pytest.mark.parametrize("repeats", [1, 9000])
@pytest.mark.parametrize("beside", [1, "1,5"])
def test_a_number_keeps_its_point_beside_text(repeats, beside):
    cells = [1.234, 980, 2.345, 3.456] * repeats
    table = table_from_body({"data": [[cell, beside] for cell in [*cells, "NA"]]})
    np.testing.assert_array_equal(table.values("x0"), [*cells, np.nan])
    assert not table.notices


def test_decimals_of_every_length_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    # Half-way between two floats is the hardest place, and next to a power of two.
    floats = np.append(10 ** rng.uniform(-5, 14, 3000), 2.0 ** np.arange(-12, 46))
    steps = (-0.5, -0.25, 0, 0.5)
    exact = [Decimal(x) + Decimal(np.spacing(x) * step) for x in floats for step in steps]
    cells = [
        f"{sign * each:.{max(digits - each.adjusted() - 1, 0)}f}"
        for each in exact
        for digits, sign in zip((1, 7, 15, 16, 17, 18, 19, 20), (1, -1) * 4, strict=True)
    ]
    body = f'{{"data": [[{"],[".join(cells)}]]}}'.encode()
    assert parse_body(body, LIMITS)["data"].ravel().tolist() == list(map(float, cells))


def test_a_number_among_words_is_one_level_wherever_it_stands():
    numbers = [1e-5, 1e-7, 1.234, 3e15, 1e16, 0.0001, 7]
    cells = ["low", "high", *numbers] + numbers * 9000 + ["low", "high"] * 60_000
    levels = table_from_body({"data": [[cell] for cell in cells]}).column("x0").levels
    assert sorted(map(float, set(levels) - {"low", "high"})) == sorted(numbers)


@pytest.mark.parametrize("rows", [100, 60_000])
def test_a_long_integer_beside_fractions_is_a_number(rows):
    cells = [10**16 + 1, *range(0, 3 * rows, 3), 0.5]
    table = table_from_body({"data": [[cell] for cell in cells]})
    np.testing.assert_array_equal(table.values("x0"), np.array(cells, float))


@pytest.mark.parametrize("rows", [3, 60_000])
def test_text_that_is_not_utf8_is_refused_by_row_and_column(rows):
    body = b'{"data":[%b["M\xfcnchen",3]]}' % (b'["a",1],' * rows)
    found = refusal(lambda: table_from_rows(parse_body(body, LIMITS)["data"], None, LIMITS))
    assert found == ("invalid_json", rows, "x0")


@pytest.mark.parametrize("rows", [3, 60_000])
@pytest.mark.parametrize("long", [2**53 + 1, 2**70 + 1, -(2**63) - 1])
def test_a_long_key_late_in_a_body_keeps_its_digits(rows, long):
    keys = [*range(0, 2 * rows, 2), long]
    assert table_from_body({"data": [[key] for key in keys]}).text("x0").to_list() == [
        str(key) for key in keys
    ]


@pytest.mark.parametrize("padding", ["", PADDING])
@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("", "invalid_json"),
        ("[[1, 2]]", "invalid_json"),
        ('{"data": [[1, 2], [3, 4]', "invalid_json"),
        ('{"data": [[1, 2], [3, 4],]}', "invalid_json"),
        ('{"data": [[1, 2], [3, 4]],}', "invalid_json"),
        ('{"data": [[1, 2], [3, 4]]} {}', "invalid_json"),
        ('{"data": [["\\ud800"]]}', "invalid_json"),
        ('{"data": [], "seed": 1e999}', "not_finite"),
        ('{"data": ' + "[" * 5000 + "]" * 5000 + "}", "too_deep"),
        ('{"data": []}', "no_rows"),
        ('{"data": [[], []]}', "no_columns"),
        ('{"data": [{}, {}]}', "no_columns"),
        ('{"data": [1, 2, 3]}', "bad_row"),
        ('{"data": [[1], {"a": 1}]}', "bad_row"),
        ('{"data": [[1, 2], [3, 4]], "columns": ["a"]}', "wrong_column_count"),
        ('{"data": [[1, 2], [3, 4]], "columns": ["a", "a"]}', "repeated_column"),
        ('{"data": [{"^a$": "1"}]}', "bad_column_name"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_body_is_refused_whatever_its_size(body, code, padding):
    assert refusal(table_from_body, body + padding)[0] == code


def test_objects_that_share_no_keys_are_refused_before_they_fill_memory():
    assert refusal(table_from_body, {"data": [{f"k{row}": 1} for row in range(30_000)]})[0] == (
        "sparse_rows"
    )


@pytest.mark.parametrize("limit", ["max_rows", "max_columns"])
@pytest.mark.parametrize("data", [MANY, [["a", "b", "c"]] * 3], ids=["matrix", "words"])
def test_limits_name_their_setting(limit, data):
    with pytest.raises(TooLargeError, match=f"SOFTMEANS_{limit.upper()}"):
        table_from_body({"data": data}, Limits(**{limit: 2}))


def _reading(body):
    try:
        document = parse_body(body, LIMITS)
        data, columns = document.pop("data", None), document.pop("columns", None)
        if not isinstance(data, list | np.ndarray | RowBatches):
            return data, document
        table = table_from_rows(data, columns, LIMITS)
    except InvalidInputError:
        return "refused"
    texts = {
        name: [cell and json.loads(cell) for cell in table.text(name)]
        if table.column(name).type == "fuzzy"  # Its lists may be kept as such, or as their text.
        else table.text(name).to_list()
        for name in table.texts
    }
    numbers = np.nan_to_num(table.numbers, nan=np.inf).tolist()
    return table.columns, numbers, table.codes.tolist(), texts, document


@settings(max_examples=800, derandomize=True, deadline=None, database=None)
@given(
    rows=st.sampled_from(
        [
            b"[[1,-2.5],[3e2,null],[5,6],[7,8]]",
            b'[{"a": 1, "b": 2.5}, {"a": null, "b": 4}, {"a": 5, "b": 6}]',
            b"[[[1,2],[3,4]],[[5,6],[7,8]],[[1,3],[2,4]]]",
            rb'[["a",1,true],["],[\"",null,false],[null,2.5,null],["\u00e9\\",4,true]]',
            b'[{"a": "x:", "b": null}, {"a": 2, "b": 4}, {"a": "", "b": 1e2}]',
        ]
    ),
    edits=st.lists(
        st.tuples(st.integers(0, 75), st.integers(0, 2), st.text('[]{},:"\\ 1e.-n', max_size=2)),
        max_size=2,
    ),
    slice_bytes=st.sampled_from([1, 1000]),
)
def test_damaged_bodies_read_the_same_on_the_sliced_path_as_on_the_plain_one(
    rows, edits, slice_bytes
):
    body = bytearray(b'{"data":%b,"x":[[1,2]]}' % rows)
    for position, length, text in edits:
        body[position : position + length] = text.encode()
    with mock.patch("softmeans.tables.readers.json_regular._SLICE_BYTES", slice_bytes):
        assert _reading(body + PADDING.encode()) == _reading(body)
