"""One table, saved in the many ways that people save text."""

import csv
import gzip
import io
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from softmeans.errors import InvalidInputError
from tests.service.tabulating import cells_of, codes, rows_of

HEADER = ["name", "size", "price", "kind"]
ROWS = [[f"Café {n}", n * 7 % 23, n * 1.5 + 0.25, ["a b", "c"][n % 2]] for n in range(1, 13)]


def saved(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/table.csv", content)
        archive.writestr("__MACOSX/._table.csv", "metadata")
    return packed.getvalue()


PLAIN = saved()
TOP, BODY = saved([HEADER]), saved(ROWS)
SILENTLY_THE_SAME = {
    "plain": PLAIN,
    "semicolons": saved(delimiter=";"),
    "decimal commas": saved(delimiter=";").replace(".", ","),
    "quoted decimal commas": saved(quoting=csv.QUOTE_ALL).replace(".", ","),
    "tabs": saved(delimiter="\t"),
    "pipes": saved(delimiter="|"),
    "spaces": saved(delimiter=" "),
    "aligned": "".join(f' "{a}"  {b:>6} {c:>8}\t"{d}"\n' for a, b, c, d in [HEADER, *ROWS]),
    "doubled tabs": saved(delimiter="\t").replace("\tc", "\t\tc"),
    "single quotes": saved(quotechar="'", quoting=csv.QUOTE_NONNUMERIC),
    "space after separator": saved(quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "padded cells": PLAIN.replace(",", "  ,  "),
    "crlf": saved(lineterminator="\r\n"),
    "cr": saved(lineterminator="\r"),
    "cr before crlf": saved(lineterminator="\r\r\n"),
    "mixed line ends": saved([HEADER], lineterminator="\r") + BODY,
    "no final newline": PLAIN.rstrip(),
    "blank lines at the end": PLAIN + "\n\n  \n",
    "bare separators at the end": PLAIN + ",,,\n,,,\n",
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators below the header": TOP + BODY.replace("\n", ",\n"),
    "empty first column": saved(["", *row] for row in [HEADER, *ROWS]),
    "comment among the rows": TOP + saved(ROWS[:3]) + "# recalibrated\n" + saved(ROWS[3:]),
    "commented header": "# " + PLAIN,
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": saved(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 with no mark": PLAIN.encode("utf-16-le"),
    "decomposed accents": PLAIN.replace("é", "e\u0301"),
    "gzip": gzip.compress(PLAIN.encode()),
    "zip": zipped(PLAIN),
}
THE_SAME_WITH_A_NOTICE = {
    "title": "Price list\n\n" + PLAIN,
    "padded title": "Price list,,,\n,,,\n" + PLAIN,
    "metadata": "Exported,2024-01-31,,\nRows,12,,\n" + PLAIN,
    "comments": "# one, two, three, four\n#\n" + PLAIN,
    "separator line": "sep=;\n" + saved(delimiter=";"),
    "group names": "Item,Figures,Figures,Item\n" + PLAIN,
    "units": TOP + ",cm,EUR,\n" + BODY,
    "survey import ids": saved([HEADER, ['{"ImportId":"QID1"}'] * 4, *ROWS]),
    "dashes for units": TOP + ",-,-,\n" + BODY,
    "empty row": TOP + saved(ROWS[:3]) + ",,,\n" + saved(ROWS[3:]),
    "totals": PLAIN + "Total,,120,\n",
    "totals in any language": PLAIN + f"Yhteensä,{sum(row[1] for row in ROWS)},120,\n",
    "source line": PLAIN + "Source: the shop\n",
    "note after a gap": PLAIN + "\nPrices include tax, mostly\n",
    "padded note": PLAIN + ",,,\nPrices include tax,,,\n",
    "two tables": TOP + saved(ROWS[:5]) + "Second shop,,,\n" + TOP + saved(ROWS[5:]),
    "code fence": f"```csv\n{PLAIN}```\n",
}


@pytest.mark.parametrize("way", SILENTLY_THE_SAME)
def test_ways_of_saving_change_nothing(read, way):
    table = read(SILENTLY_THE_SAME[way])
    assert (table.names, rows_of(table), codes(table.notices)) == (HEADER, ROWS, set())


@pytest.mark.parametrize("way", THE_SAME_WITH_A_NOTICE)
def test_rows_that_are_not_data_are_passed_over_and_reported(read, way):
    table = read(THE_SAME_WITH_A_NOTICE[way])
    assert (table.names, rows_of(table), codes(table.notices)) == (HEADER, ROWS, {"rows_skipped"})


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "Málaga"),
        ("cp1252", "Größe m²"),
        ("cp1250", "Łódź Gdańsk"),
        ("cp1251", "Москва Казань"),
        ("cp932", "東京 さいたま"),
        ("gbk", "北京 上海 城市"),
    ],
)
def test_a_windows_encoding_is_found_however_late_it_shows(read, encoding, word):
    text = "place,size\n" + "Rome,1.5\n" * 20_000 + f"{word},2.5\n"
    table = read(text.encode(encoding))
    assert (table.cell("place", 20_000), codes(table.notices)) == (word, {"encoding_guessed"})


@pytest.mark.parametrize("shift", range(3))
def test_utf8_is_known_wherever_its_sample_is_cut(read, shift):
    table = read("x" * shift + "place,size\n" + "東京都千代田区,1\n" * 7000)
    assert (table.cell(table.names[0], 6999), codes(table.notices)) == ("東京都千代田区", set())


def test_options_override_every_guess(read):
    text = "ignored\n\nΑθήνα:1\nΒόλος:-999\nTotal:3\nsigned\n".encode("iso8859-7")
    options = {"separator": ":", "skip_rows": 2, "skip_footer": 1, "header": False}
    table = read(text, encoding="iso8859-7", blank="-999", **options)
    assert (rows_of(table), codes(table.notices)) == (
        [["Αθήνα", 1], ["Βόλος", None], ["Total", 3]],
        set(),
    )


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,a\n2.5,3,b\n3.5,1,a\n",
        "1,2,3\n4,5,6\n7,8,9\n",
        "?,2.5\n1,3.5\n4,1.5\n",
        "y,n,red\nn,n,blue\ny,y,red\n",
        "1.5\n2.5\n3.5\n",
        "#ff0000,1.5\n#00ff00,2.5\n#0000ff,3.5\n",
        "1.0e+00 2.5e+00\n3.0e+00 4.5e+00\n5.0e+00 1.5e+00\n",
        "1990,2001\n1985,1999\n1970,2010\n",
    ],
)
def test_a_first_row_of_data_is_kept(read, text):
    table = read(text)
    assert (table.rows, table.named, codes(table.notices)) == (3, False, {"no_header"})
    assert table.names[0] == "x0"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("land,2020,2021\nA,15,16\nB,25,21\n", ["land", "2020", "2021"]),
        (",0,1\n0,1.5,2.5\n1,3.5,0.5\n", ["x0", "0", "1"]),
        ("gene,0,10,30,60\nA,.5,.1,.2,.9\nB,.4,.3,.8,.7\n", ["gene", "0", "10", "30", "60"]),
        ("k,0 min,25%\nA,.5,.2\nB,.3,.4\n", ["k", "0 min", "25%"]),
        ("net, EUR;mass, kg\n1,5;2,5\n3,5;4,5\n", ["net, EUR", "mass, kg"]),
        ("id,1,2\n7,5,3\n9,4,4\n", ["id", "1", "2"]),
        ("a,2024-01-01\nA,15\nB,25\n", ["a", "2024-01-01"]),
        ("colour,size\nred,big\nblue,big\n", ["colour", "size"]),
        ('"a" "b"\n"r1" 1.5 2\n"r2" 2.5 3\n', ["x0", "a", "b"]),
        ("# a b\n1.5 2\n2.5 3\n", ["a", "b"]),
        ("#,name\n1,x\n2,y\n", ["#", "name"]),
        ("x^2,y\n1,2\n3,4\n", ["x^2", "y"]),
        ('"a\nb",c\n1,2\n3,4\n', ["a\nb", "c"]),
        ("a,a,a_2,\n1,2,3,4\n5,6,7,9\n", ["a", "a_3", "a_2", "x3"]),
        ("age,,pay,\nlo,hi,lo,hi\n1,2,3,5\n5,6,7,9\n", ["age_lo", "age_hi", "pay_lo", "pay_hi"]),
        ("Exported:,today\nRows:,2\n\nname,size\nA,15\nB,25\n", ["name", "size"]),
        ("unit price\n1.5\n2.5\n", ["unit price"]),
        ("^a.*,*\n1,x\n2,y\n", ["^a.*", "*"]),
    ],
)
def test_the_header_is_found(read, text, names):
    table = read(text)
    assert (table.names, table.rows) == (names, 2)


def test_rows_that_only_resemble_notes_are_kept(read):
    text = "name,a,b\nAnn,,\nBob,1,2\nCy,3,4\nNA,NA,NA\nDi,5,6\nZed,,\n"
    assert cells_of(read(text), "name") == ["Ann", "Bob", "Cy", None, "Di", "Zed"]


def test_a_small_table_may_end_in_its_sums_by_chance(read):
    assert read("x,y\n0,0\n0,1\n1,0\n1,1\n2,2\n4,4\n").rows == 6


def test_short_rows_can_be_padded(read):
    text = "a,b,c\n1,2,3\n4\n5,6\n7,8\n"
    assert rows_of(read(text, pad_rows=True))[1:3] == [[4, None, None], [5, 6, None]]


def test_a_lost_separator_is_refused_where_a_blank_makes_up_for_it(read):
    rows = "a,b,c\n" + "1.5,2.5,3.5\n" * 30
    with pytest.raises(InvalidInputError, match="Row 30, column 'a'"):
        read(rows + "1.5 2.5,3.5,\n")
    assert read(rows + "1.5 2.5,3.5,4.5\n").column("a").note
    assert rows_of(read(rows + "1.5 2.5,3.5,\n", blank="1.5 2.5"))[-1] == [None, 3.5, None]


def test_a_fault_in_the_first_row_is_not_taken_for_units(read):
    table = read("name,size\nAnn,tall\n" + "".join(f"P{n},{n}.5\n" for n in range(9)))
    assert (table.rows, table.cell("size", 0)) == (10, "tall")


LONG = "a,b,c\n" + "".join(f"{n},{n % 7}.5,x\n" for n in range(500))


@pytest.mark.parametrize(
    ("text", "code", "told"),
    [
        (LONG + "1,2.5", "ragged_rows", "Line 502 has 2 cells.*truncated"),
        (LONG + "1,x\n" + LONG[6:], "ragged_rows", "Line 502 has 2 cells"),
        (LONG + "1,2,5,x\n" + LONG[6:], "ragged_rows", "Line 502 has 4 cells"),
        (LONG + '1,2.5,"x\n' + LONG[6:], "unclosed_quote", "line 502"),
        (LONG + '1,2.5,"x', "unclosed_quote", "line 502"),
        (PLAIN + "Caf", "ragged_rows", "truncated"),
        ("size\n1,5\n2,5\n3,5\n", "ragged_rows", "Line 1 .*`separator`"),
        ((LONG + "1,2,é\n1,2,é").encode()[:-1], "wrong_encoding", "truncated"),
        ("a,b\n[1,2],3\n[4,5],6\n", "ragged_rows", "Line 1 has 2 cells"),
        ("a,b\n1,2\n\n" + LONG, "ragged_rows", "Line 2 has 2 cells"),
        ("^a$,b\nx,1\n", "bad_column_name", "Rename"),
    ],
    ids=lambda value: "",
)
def test_a_broken_line_is_named(read, text, code, told):
    with pytest.raises(InvalidInputError, match=told) as caught:
        read(text)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        (lambda n: 10_000 + n, "01234", "01234"),
        (lambda n: n, "12345678901234567891", "12345678901234567891"),
        (lambda n: n, "0.25", 0.25),
        (lambda n: n, "1.250", 1250),
        (lambda n: n, "n/a", None),
        (lambda n: "", "7", 7),
        (lambda n: "x", '5" pipe', '5" pipe'),
    ],
)
def test_a_late_cell_counts_as_much_as_an_early_one(read, early, late, expected):
    rows = "".join(f"k{n};{early(n)}\n" for n in range(999))
    table = read(f"k;v\n{rows}k;{late}\nk;{early(5)}\n")
    assert (table.rows, table.series("v")[-2]) == (1001, expected)


_WORDS = st.text('xyz ,;"\n', max_size=6).map(lambda middle: f"w{middle}w")
_NUMBERS = st.none() | st.floats(-1e9, 1e9).map(lambda number: round(number, 2))


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(_WORDS, _NUMBERS, _WORDS), max_size=15), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_reads_back(read, rows, separator):
    rows = [("p", 1.5, "q"), ("r", 2.5, "s"), *rows]
    table = read(saved([("a", "b", "c"), *rows], delimiter=separator))
    assert rows_of(table) == list(map(list, rows))


@pytest.mark.parametrize(
    ("footer", "rows", "code"),
    [
        ("Total,4,3", 5, "total_kept"),
        ("Total,16,5.5", 4, "rows_skipped"),
        ("Total,16,22\nAverage,4,5.5", 4, "rows_skipped"),
        ("Mean,16,22", 5, "total_kept"),
    ],
)
def test_a_row_is_dropped_as_a_total_only_if_it_is_one(read, footer, rows, code):
    table = read(f"firm,x,y\nAlder,3,4\nBirch,5,2\nCedar,1,9\nDamson,7,7\n{footer}\n")
    assert (table.rows, codes(table.notices)) == (rows, {code})


@pytest.mark.parametrize("separator", ",\t ")
def test_series_of_unequal_length_are_refused_with_advice_that_works(read, separator):
    lengths = [5 + row * 7 % 9 for row in range(300)] + [20]
    text = "\n".join(separator.join(f"{at * n % 7}.5" for at in range(n)) for n in lengths)
    with pytest.raises(InvalidInputError, match="`pad_rows`"):
        read(text)
    table = read(text, pad_rows=True)
    assert (table.rows, len(table.columns)) == (301, 20)


def test_a_rare_leading_zero_makes_no_code_of_a_measurement(read):
    table = read("a,b\n" + "".join(f"{n * 37},1\n" for n in range(99)) + "007,1\n")
    assert (table.series("a")[-1], table.cell("a", 99)) == (7, "007")
