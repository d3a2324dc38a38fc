"""Every format, and every fast path, gives the table that the plain way gives."""

import csv
import io
import json
import re
from datetime import date, datetime, time, timedelta
from unittest import mock

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from softmeans.errors import SoftmeansError
from softmeans.schemas.columns import level_text
from softmeans.tables.cells.sheet import Cells
from softmeans.tables.readers import delimited
from tests.service.calling import succeeded

SEEDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
TAGS = [["chess", "opera", "piano"], ["hiking", "rowing", "skiing"]]

# For each kind of column, its type and a cell of row n in group g.
KINDS = {
    "size": ("number", lambda r, g, n: round(r.normal(9 * g), 2)),
    "precise": ("number", lambda r, g, n: float(f"{r.normal(9 * g):.12f}e-7")),
    "count": ("number", lambda r, g, n: int(r.poisson(4 + 9 * g))),
    "price": ("number", lambda r, g, n: f"${r.normal(2000 + 900 * g, 99):,.2f}"),
    "comma": ("number", lambda r, g, n: f"{r.normal(9 * g):.2f}".replace(".", ",")),
    "stray": ("number", lambda r, g, n: "oops" if n == 7 else str(round(r.normal(9 * g), 2))),
    "coded": ("number", lambda r, g, n: -999 if n % 9 == 1 else int(r.integers(5)) + 9 * g),
    "lead": ("number", lambda r, g, n: f"{r.uniform(0.3, 0.6):.3f}" if g else "<0.01"),
    "ends": ("number", lambda r, g, n: ["1 - Never", "2", "3", "4", "5 - Always"][n % 3 + 2 * g]),
    "rating": ("ordered", lambda r, g, n: AGREEMENT[n % 3 + 2 * g] if n % 11 else "Don't know"),
    "colour": ("category", lambda r, g, n: ["red", 'pale, "sky" blue'][g]),
    "member": ("category", lambda r, g, n: bool(g)),
    "postcode": ("category", lambda r, g, n: ["01234", "98765"][g]),
    "hiking": ("flag", lambda r, g, n: "x" if g else None),
    "ticked": ("flag", lambda r, g, n: None if g else 1),
    "hobbies": ("tags", lambda r, g, n: ";".join(r.permutation(TAGS[g])[: 1 + n % 3])),
    "joined": ("date", lambda r, g, n: date(2001 + 9 * g, 1, 1) + timedelta(int(r.integers(9)))),
    "seen": ("date", lambda r, g, n: datetime(2001 + 9 * g, 1, 1 + n % 3, 9, 30)),
    "arrival": ("time", lambda r, g, n: time((23 + 12 * g + n % 3) % 24, int(r.integers(60)))),
    "vector": ("vector", lambda r, g, n: r.normal(9 * g, 1, 6).round(2).tolist()),
    "key": ("id", lambda r, g, n: 2**60 + 7 * n + 1),
    "name": ("id", lambda r, g, n: f"Müller {n}a"),
    "unit": ("constant", lambda r, g, n: "kg"),
}


def random_table(seed, rows):
    random = np.random.default_rng(seed)
    groups, table = random.permutation(np.arange(rows) % 2).tolist(), {}
    for name in random.permutation(list(KINDS)).tolist():
        cells = [KINDS[name][1](random, group, row) for row, group in enumerate(groups)]
        if KINDS[name][0] not in ("id", "flag") and name != "stray" and random.random() < 0.5:
            cells[random.integers(rows)] = None
        table[name] = cells
    return table


def as_csv(rows, separator=",", comment=""):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows(rows[:9])
    text.write(comment)
    writer.writerows(rows[9:])
    return text.getvalue().encode()


def as_xlsx(rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            # A sheet holds no lists, and no integers of over 15 digits.
            cells = (str(c) if type(c) is list or (type(c) is int and c > 1e15) else c for c in row)
            sheet.write_row(at, 0, list(cells))
    return file.getvalue()


def files_of(table):
    rows = list(zip(*table.values(), strict=True))
    grid, objects = [list(table), *rows], [dict(zip(table, row, strict=True)) for row in rows]
    frame, parquet, arrow = pl.DataFrame(table), io.BytesIO(), io.BytesIO()
    frame.write_parquet(parquet, row_group_size=len(rows) // 2)
    frame.write_ipc(arrow, compression="lz4")
    return {
        "csv": as_csv(grid),
        "commented csv": as_csv(grid, comment="# recalibrated\r\n"),
        "tsv": as_csv(grid, "\t"),
        "xlsx": as_xlsx(grid),
        "parquet": parquet.getvalue(),
        "arrow": arrow.getvalue(),
        "arrays": json.dumps({"columns": list(table), "data": rows}, default=str).encode(),
        "objects": json.dumps(objects, default=str).encode(),
        "lines": "\n".join(json.dumps(each, default=str) for each in objects).encode(),
    }


@pytest.mark.parametrize(("seed", "rows"), [(0, 24), (1, 60), (2, 3100)])
def test_a_table_of_every_kind_gives_one_fit_in_every_format(client, seed, rows):
    results = {}
    for name, content in files_of(random_table(seed, rows)).items():
        answer = client.post("/v1/cluster", files={"file": content}, data={"clusters": 2})
        results[name] = succeeded(answer)["result"]
    types = {each["name"].partition("_")[0]: each["type"] for each in results["csv"]["columns"]}
    expected = {name: kind for name, (kind, _) in KINDS.items()}
    assert types | {"rating": "ordered"} == expected  # The linguistic algorithm calls it fuzzy.
    assert results["csv"]["sizes"] == [rows // 2] * 2
    for name, result in results.items():
        assert (name, result["columns"]) == (name, results["csv"]["columns"])
        assert (name, result["memberships"]) == (name, results["csv"]["memberships"])
        assert (name, result["warnings"]) == (name, results["csv"]["warnings"])


_PIECES = ["1", "0", "-", ".", "25", "e-3", "x", " ", ",", ",", '"', "\n", "\n", "\r", "#", "NA"]


@settings(SEEDED, max_examples=120)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.sampled_from(_PIECES), st.booleans()), max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["b", '"b,\nc"']),
    st.sampled_from([150, 10_000]),
)
def test_text_is_split_alike_by_every_path_and_in_any_blocks(read, edits, end, word, block_bytes):
    body = "".join(f"{row * 7 % 31},-{row}.50,{word}{end}" for row in range(60))
    for position, piece, replaces in edits:
        at = position * len(body) // 1000
        body = body[:at] + piece + body[at + replaces :]

    def outcome():
        try:
            table = read(f"a,b,c{end}{body}")
        except SoftmeansError as error:
            return error.code, re.findall(r"[Ll]ine \d+", error.detail)
        return table.columns, [table.text(name).to_list() for name in table.names], table.notices

    with mock.patch.multiple(delimited, _BLOCK_BYTES=block_bytes, _BLOCK_BYTES_A_COLUMN=1):
        fast = outcome()
    with mock.patch.multiple(
        delimited, _split_plainly=lambda *_: None, _split_by_arrow=lambda *_: None
    ):
        assert fast == outcome()


_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)([.,][0-9]+)?")
_NUMERALS = st.from_regex(r"-?[0-9]{0,9}[.,]?[0-9]{0,9}([eE][-+]?[0-9]{0,2})?", fullmatch=True)


@settings(SEEDED, max_examples=60)
@given(st.lists(_NUMERALS | st.text("019.,-/: é", max_size=9), min_size=8, max_size=20))
def test_scanned_numbers_are_the_nearest_floats_and_keep_their_spelling(texts):
    cells = Cells.of_words(pl.Series(texts)).scanned()
    for text, value, again in zip(texts, cells.numbers.tolist(), cells.text(), strict=True):
        text = text.strip()
        is_plain = _PLAIN.fullmatch(text) and sum(map(str.isdigit, text)) <= 15
        if is_plain or not np.isnan(value):
            assert str(level_text(value)) == str(level_text(float(text.replace(",", "."))))
        if is_plain or np.isnan(value):
            assert again == (text or None)
