"""Numbers, dates and blanks as people write them."""

from datetime import date, datetime

import polars as pl
import pytest

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables import table_from_frame
from tests.service.tabulating import LIMITS, cells_of


def parsed(cells, beside=None, **options):
    columns = {"a": cells} | ({"b": beside} if beside else {})
    return table_from_frame(pl.DataFrame(columns), LIMITS, ReadOptions(**options))


def values(table):
    return cells_of(table, "a")


@pytest.fixture(params=[1, 1500], ids=["short", "long"])
def times(request):
    """Short and long columns take different paths."""
    return request.param


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3]),
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "1.250", "7"], [1234.5, 1250, 7]),
        (["1 234,5", "2\u202f000", "3\xa0000"], [1234.5, 2000, 3000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200", "-$5", "($30)", "$ -"], [1200, -5, -30, None]),
        (["1.200,50 €", "5 €"], [1200.5, 5]),
        (["$3.119", "$2.682"], [3.119, 2.682]),
        (["£1.459", "£1.5"], [1.459, 1.5]),
        (["Ł2,583.72", "Ł216.01"], [2583.72, 216.01]),
        (["EUR 1,50", "EUR 2,25"], [1.5, 2.25]),
        (["(0.38)", "1.2", "(1.5)"], [-0.38, 1.2, -1.5]),
        (["36 Monate", "6 Monate"], [36, 6]),
        (["14.1%", "5 %", "0"], [0.141, 0.05, 0]),
        (["−1.5", "(2.5)", "3.5-", "+4"], [-1.5, -2.5, -3.5, 4]),
        (["１２", "3.", ".5", "1E3", "1,5e-3"], [12, 3, 0.5, 1000, 0.0015]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["36 months", "60 months"], [36, 60]),
        (["1.5", "2,5", "3.25"], [1.5, 2.5, 3.25]),
        (["007.5", "010.0"], [7.5, 10]),
        ([" 1 ", "NA", "n/a", "?", "-", "#DIV/0!", "None", "", "NaN"], [1, *[None] * 8]),
        (["5972000000000000000000000", "1"], [5.972e24, 1]),
    ],
)
def test_numbers(cells, expected, times):
    table = parsed(cells * times)
    assert (values(table), table.column("a").note, table.notices) == (expected * times, None, ())


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["12345678901234567891", "12345678901234567892"],
        ["12A", "14A", "3C"],
        ["2", "3", "4", "5more"] * 5,
        ["[1, 2]", "3", "4"],
        ["(1,2)", "(3,4)"],
        ["18-25", "26-35"],
        ["1.2.3", "1.10.2"],
        ["none", "mild", "-", "unknown"],
        ["NA", "EU", "AS"],
        ["Na", "Cl", "K"],
        ["5 kg", "300 g"] * 2,
    ],
)
def test_text_stays_text(cells, times):
    assert values(parsed(cells * times)) == cells * times


def test_blanks_among_words(times):
    assert values(parsed(["red", "NA", "?", " ", "NULL"] * times)) == ["red", *[None] * 4] * times


@pytest.mark.parametrize("stray", ["oops", "12 apples", "5%", "1,2,3"])
def test_a_stray_cell_is_blank_and_kept_aside(stray):
    table = parsed(["1.5", stray, "2.5", "4"])
    assert values(table) == [1.5, None, 2.5, 4]
    assert table.cell("a", 1) == stray
    assert f"{stray!r} in row 1 could not" in table.column("a").note


def test_another_currency_is_a_stray():
    assert "'€3' in row 2" in parsed(["$1", "$2", "€3", "$4"]).column("a").note


@pytest.mark.parametrize(
    ("cells", "beside", "guess", "mark", "told"),
    [
        (["25.461", "28.972"], ["1,5", "2,5"], 25461, ".", 25.461),
        (["25.461", "28.972", "28.9"], ["1,5", "2,5", "1"], 25.461, ",", 25461),
        (["1,250", "2,500"], None, 1250, ",", 1.25),
        (["1.250", "980"], None, 1250, ".", 1.25),
        (["1.200 €", "5 €"], None, 1200, ".", 1.2),
    ],
)
def test_an_ambiguous_number_names_the_option_that_settles_it(cells, beside, guess, mark, told):
    table = parsed(cells, beside)
    (notice,) = table.notices
    assert values(table)[0] == guess
    assert f"`decimal` to `{mark}`" in notice.message
    settled = parsed(cells, beside, decimal=mark)
    assert (values(settled)[0], settled.notices) == (told, ())


def test_three_decimals_beside_other_decimals_are_no_puzzle():
    table = parsed(["25.461", "980"], ["0.5", "1.25"])
    assert (values(table), table.notices) == ([25.461, 980], ())


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "2024年1月31日", "31/01/2024", "1/31/24", "31-01-2024"),
        *("31.01.2024", "31.01.24", "31 Jan 2024", "31-JAN-24", "January 31st, 2024"),
    ],
)
def test_dates(cell):
    assert values(parsed([cell, "NA"])) == [date(2024, 1, 31), None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31T15:30:00", "2024-01-31 15:30", "1/31/2024 3:30 PM"),
        *("2024-01-31T15:30:00.000Z", "2024-01-31T21:00:00+05:30", "2024-01-31 12:00:00-0330"),
    ],
)
def test_times(cell):
    assert values(parsed([cell])) == [datetime(2024, 1, 31, 15, 30)]


def test_an_impossible_date_is_a_stray():
    assert (
        "'2024-02-30' in row 1"
        in parsed(["2024-01-31", "2024-02-30", "2024-03-01"]).column("a").note
    )


def test_the_order_of_day_and_month_is_never_guessed():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InvalidInputError, match=r"Row 1.*'01/02/2024'.*`date_order`"):
        parsed(cells)
    assert values(parsed(cells, date_order="mdy"))[1] == date(2024, 1, 2)
    assert values(parsed([*cells, "13/02/2024"]))[1] == date(2024, 2, 1)
    assert values(parsed(cells, ["1/31/2024", "2/1/2024"]))[1] == date(2024, 1, 2)


def test_a_rare_spelling_joins_its_level_and_common_ones_stay_apart(times):
    table = parsed((["web", "AaBb", "AABB"] * 12 + ["WEB", "web."]) * times)
    assert set(values(table)) == {"web", "AaBb", "AABB"}
    (notice,) = table.notices
    assert "'WEB' was read as 'web'" in notice.message
    assert "'AABB', 'AaBb' count as different" in notice.message


def test_a_code_protected_from_spreadsheets_is_unwrapped():
    assert values(parsed(['="007"', '="120"'])) == ["007", "120"]


def test_booleans_have_one_spelling():
    assert values(parsed(["True", "FALSE", "True"])) == ["true", "false", "true"]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10", "-0.50", "2", "0.000"],
        ["1,1", "1,10", "12,345", "0,5"],
        ["1e5", "+4", "1.", "007.5", "1.50"],
        ["1.234,5", "1.250", "7"],
    ],
)
def test_a_number_keeps_its_spelling(read, cells, times):
    table = read("part;size\n" + "".join(f"{cell};1\n" for cell in cells) * times)
    assert table.column("part").storage == "numbers"
    assert table.text("part").to_list() == cells * times


@pytest.mark.parametrize("rows", [40, 4000])
def test_the_date_of_zeros_that_databases_export_is_a_blank(read, rows):
    days = [date.fromordinal(730_000 + n * n % 997) if n % 4 else None for n in range(rows)]
    table = read("left,n\n" + "".join(f"{day or '0000-00-00'},1\n" for day in days))
    assert (cells_of(table, "left"), table.column("left").note) == (days, None)
