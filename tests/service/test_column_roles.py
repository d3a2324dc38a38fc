import numpy as np
import pytest

from softmeans.limits import Limits
from softmeans.tables import table_from_rows
from tests.service.tabulating import encoded, refusal, table_of

N = 60
G = np.random.default_rng(0)
MEASURED = G.normal(size=N)
DISTINCT = G.permutation(5000)[:N] + 1000


def cycled(*cells):
    return [cells[row % len(cells)] for row in range(N)]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "used"),
    [
        ("price", DISTINCT, "number", True),
        ("price", np.sort(DISTINCT), "number", True),
        ("age", np.arange(N) + 18, "number", True),
        ("amount_paid", DISTINCT, "number", True),
        ("cell_number", DISTINCT, "number", True),
        ("phone_calls", DISTINCT, "number", True),
        ("telephone", cycled(1, 2), "number", True),
        ("has_id", cycled(0, 1), "number", True),
        ("pipe_id", MEASURED, "number", True),
        ("n", np.arange(N), "id", False),
        ("n", G.permutation(N) + 1, "id", False),
        ("CustomerID", DISTINCT, "id", False),
        ("userid", DISTINCT, "id", False),
        ("store_id", cycled(4, 9, 17), "id", False),
        ("Invoice No.", DISTINCT, "id", False),
        ("Unnamed: 0", DISTINCT, "id", False),
        ("x0", DISTINCT, "id", False),
        ("zip_code", cycled(10115, 80331), "id", False),
        ("PLZ", cycled(10115, 80331), "id", False),
        ("store_code", cycled(1101, 1205, 4990), "id", False),
        ("lines_of_code", DISTINCT, "number", True),
        ("loan", DISTINCT + 50_000, "number", True),
        ("Customer", DISTINCT, "id", False),
        ("Kundennummer", DISTINCT, "id", False),
        ("Order #", np.resize(DISTINCT[:40], N) + 50_000, "id", False),
        ("case_number", np.resize(DISTINCT[:40], N), "number", True),
        ("# orders", DISTINCT, "number", True),
        ("Mobile", DISTINCT + 4_915_100_000_000, "id", False),
        ("mobile", DISTINCT, "number", True),
        ("Time (s)", np.arange(N) / 10, "id", False),
        ("time", np.sort(DISTINCT), "number", True),
        ("dose", np.arange(N) / 10, "number", True),
        ("sent", [f"2024-01-{row // 3 + 1:02} 09:30" for row in range(N)], "date", False),
        ("sent", [f"2024-01-{row % 20 + 1:02} 09:30" for row in range(N)], "date", True),
        ("joined", np.resize([20231231, 20240229, 20240301], N), "date", True),
        ("sales", np.resize([20231231, 20230229, 20240301], N), "number", True),
        ("day", [20240101 + row // 28 * 100 + row % 28 for row in range(N)], "date", False),
        ("score", [f"{row % 5}-{row // 5 % 5}" for row in range(N)], "category", True),
        ("place", [f"(50.{row}1, 8.{row}1)" for row in range(N)], "id", False),
        ("key", [2**60 + row * 7 for row in range(N)], "id", False),
        ("name", [f"p{row}x" for row in range(N)], "id", False),
        ("name", [f"p{row % 50}x" for row in range(N)], "text", False),
        ("note", [f"we spoke about order {row} today" for row in range(N)], "text", False),
        ("tags", cycled(["a", "b"], {"c": "d"}), "text", False),
        ("k", cycled(3.5), "constant", False),
        ("k", cycled("same", None), "constant", False),
        ("k", cycled(0.3, 0.1 + 0.2), "constant", False),
        ("k", cycled(None), "constant", False),
        ("color", cycled("red", "blue", None), "category", True),
        ("member", cycled(True, False), "category", True),
        ("doors", cycled("2", "3", "4", "5more"), "category", True),
        ("postcode", cycled("01234", "98765"), "category", True),
        ("band", cycled("18-25", "26-35"), "category", True),
        ("bin", cycled("(0, 10]", "(10, 20]"), "category", True),
        ("answer", cycled("I do not mind at all", "I would rather not say so"), "category", True),
        ("range", [f"{row}–{row + 3}" for row in range(N)], "fuzzy", True),
        ("range", cycled([1, 2], [2, 3, 4], 5), "fuzzy", True),
        ("range", cycled("[1, 2]", "[3, 5]"), "fuzzy", True),
        ("range", [*map(str, MEASURED[1:]), "[1, 2]"], "fuzzy", True),
        ("joined", [f"2024-{row % 12 + 1:02}-{row % 7 + 1:02}" for row in range(N)], "date", True),
        ("month", [f"{2000 + row // 12}-{row % 12 + 1:02}-01" for row in range(N)], "date", False),
    ],
)
def test_a_column_gets_its_role(name, cells, kind, used):
    column = table_of(**{name: cells, "other": MEASURED}).column(name)
    assert (column.type, column.used) == (kind, used)


def test_roles_hold_in_columns_too_long_to_count_in_python():
    rows = np.arange(120_000)
    table = table_of(
        name=[f"p{row}x" for row in rows],
        town=[f"t{row % 5000}x" for row in rows],
        serial=rows + 70_001,
    )
    assert [(each.type, each.names_rows) for each in table.columns] == [
        ("id", True),
        ("category", False),
        ("id", True),
    ]
    assert table.text("town").to_list() == [f"t{row % 5000}x" for row in rows]


def test_a_first_column_with_no_name_is_an_id_only_on_strong_evidence():
    def role(first, second):
        rows = np.column_stack([first, second]).astype(float)
        return table_from_rows(rows, None, Limits()).column("x0").type

    rng = np.random.default_rng(0)
    long, short = rng.integers(1_000_000, 1_002_000, 300), rng.normal(size=300)
    assert role(np.sort(long), short) == "id"
    assert role(long, short) == "number"
    assert role(np.sort(long), long) == "number"
    assert role(np.sort(long) - 950_000, short) == "number"


def test_in_a_tiny_table_consecutive_numbers_are_data():
    assert encoded(table_of(a=[1, 2, 3, 4], b=[9, 3, 5, 1])).encoding.names == ["a", "b"]


def test_a_counter_is_the_data_when_there_is_nothing_else():
    assert encoded(table_of(n=np.arange(N), name=cycled("a", "b")), False).encoding.names == ["n"]


def test_the_fit_says_which_columns_it_left_out_and_why():
    result = encoded(table_of(a=MEASURED, n=np.arange(N), k=cycled(1), c=cycled("x", "y")), False)
    assert {each.name: each.reason for each in result.columns if not each.used} == {
        "n": "it counts the rows",
        "k": "it holds one value throughout",
        "c": "it is a category, which the mixed algorithm would use",
    }
    [notice] = result.notices
    assert all(f"'{name}'" in notice.message for name in "nkc")
    assert result.id_column == "n"


def test_a_stray_word_is_reported_and_kept():
    cells = [*MEASURED[:7], "oops", *MEASURED[8:]]
    table = table_of(a=[c if c == "oops" else float(c) for c in cells], b=DISTINCT)
    assert (table.column("a").type, table.cell("a", 7)) == ("number", "oops")
    np.testing.assert_array_equal(np.delete(table.values("a"), 7), np.delete(MEASURED, 7))
    [stray] = [each for each in encoded(table).notices if each.code == "stray_words"]
    assert "'oops' in row 7" in stray.message
    assert refusal(encoded, table, missing="error") == ("missing_value", 7, "a")


@pytest.mark.parametrize("ids", [["007", "=1+1", "<b>"], ["1.10", "1e5", "1.1"]])
def test_ids_stay_as_they_were_sent(ids):
    assert table_of(ref=ids).text("ref").to_list() == ids


def test_long_integer_keys_keep_every_digit():
    keys = [2**63 + 1, 2**53 + 1, 5]
    assert table_of(key=keys).text("key").to_list() == list(map(str, keys))


def test_fuzzy_groups_need_names_and_ascending_values():
    low = MEASURED
    faulty_high = np.r_[low[0] - 1, low[1:] + 1]
    vitamins = {f"vitamin_{letter}": G.normal(size=N) for letter in "abc"}
    table = table_of(t_lo=low, t_hi=faulty_high, q_a=low, q_b=low + 1, q_c=low + 2, **vitamins)
    assert table.fuzzy_groups == {"t": ("t_lo", "t_hi"), "q": ("q_a", "q_b", "q_c")}
    assert len(encoded(table, False).encoding.numeric) == 8


def test_declared_types_override_the_roles():
    table = table_of(
        postcode=cycled(1234, 98765),
        size=cycled("S", "L", "m"),
        member=cycled(True, False),
        padded=cycled("007", "012"),
        day=cycled(20240131, 20240201),
        a=MEASURED,
    )
    types = {"postcode": "category", "size": ["S", "M", "L"], "member": "number"}
    types |= {"padded": "number", "day": "date", "a": "id"}
    result = encoded(table, column_types=types, scale="none")
    assert result.encoding.categorical[0].levels == ["1234", "98765"]
    values = result.points.numbers() + result.points.offset
    np.testing.assert_allclose(values[:2], [[0, 1, 7, 19753], [2, 0, 12, 19754]], atol=1e-9)
    assert [each.type for each in result.columns] == [
        *("category", "ordered", "number", "number", "date", "id")
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"features": ["incme"]}, ("unknown_column", None, "incme")),
        ({"exclude": ["nope"]}, ("unknown_column", None, "nope")),
        ({"column_types": {"nope": "id"}}, ("unknown_column", None, "nope")),
        ({"features": ["income"], "exclude": ["income"]}, ("conflicting_columns", None, "income")),
        ({"features": ["size"]}, ("not_a_number", None, "size")),
        ({"features": ["blank"]}, ("empty_column", None, "blank")),
        ({"exclude": ["income"]}, ("no_usable_columns", None, None)),
        ({"column_types": {"size": ["S", "M"]}}, ("unknown_level", 2, "size")),
        ({"column_types": {"size": "number"}}, ("not_a_number", 0, "size")),
        ({"column_types": {"income": "date"}}, ("not_a_date", 0, "income")),
        ({"weight_column": "size"}, ("bad_weight", None, "size")),
        ({"weight_column": "blank"}, ("bad_weight", 0, "blank")),
        ({"scale": "rows"}, ("too_few_columns", None, None)),
    ],
)
def test_column_options_that_cannot_work_are_refused(options, expected):
    table = table_of(income=MEASURED, size=cycled("S", "M", "L"), blank=cycled(None))
    assert refusal(encoded, table, False, **options) == expected
