"""Memberships in every format, from a real server."""

import csv
import io
import zipfile
from datetime import date

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.operations.downloads import download
from softmeans.schemas.downloads import DownloadOptions
from softmeans.tables import table_from_rows
from softmeans.tables.writing import MEDIA_TYPES
from softmeans.work import Clustering
from tests.service.calling import problem, succeeded

READERS = {
    "csv": lambda content: pl.read_csv(content, schema_overrides={"id": pl.String}),
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
}
IDS = ["007", "1.10", "<b>", "a,b", 'say "x"', "é\nf", "1e5", "12345678901234567891"]
ROWS = [
    {"id": name, "x": x, "cluster": kind, "day": f"2024-01-0{day}"}
    for name, x, kind, day in zip(
        IDS, [0, 0.5, None, 1, 5, 9, 9.5, 10], "aabbaabb", "31415926", strict=True
    )
]


def fitted(client, algorithm="fcm", **request):
    return succeeded(client.post(f"/v1/cluster/{algorithm}", json={"clusters": 2} | request))


def fetched(client, job, **query):
    answer = client.get(f"/v1/jobs/{job['id']}/memberships", params=query)
    assert answer.status_code == 200, answer.text
    return answer


def frame_of(client, job, format, **query):
    answer = fetched(client, job, format=format, **query)
    if format == "json":
        return pl.DataFrame(answer.json()["items"])
    return READERS[format](answer.content)


@pytest.fixture(scope="module")
def job(client):
    return fitted(client, data=ROWS, features=["x"], id_column="id", missing="drop")


@pytest.fixture(params=["json", *READERS])
def format(request):
    return request.param


def test_rows_come_in_input_order_with_ids_as_sent_and_dropped_rows_null(client, job, format):
    frame, result = frame_of(client, job, format), job["result"]
    assert frame.columns == ["id", "cluster", "membership_0", "membership_1"]
    assert frame["id"].to_list() == IDS
    assert frame["cluster"].to_list() == result["labels"]
    assert [list(row) for row in frame[:, 2:].rows()] == [
        row or [None, None] for row in result["memberships"]
    ]
    assert result["labels"][2] is None


def test_npy_is_the_bare_matrix(client, job):
    expected = [row or [np.nan] * 2 for row in job["result"]["memberships"]]
    matrix = np.load(io.BytesIO(fetched(client, job, format="npy").content))
    np.testing.assert_array_equal(matrix, expected)
    part = np.load(io.BytesIO(fetched(client, job, format="npy", offset=3, limit=2).content))
    np.testing.assert_array_equal(part, expected[3:5])


def test_joined_columns_follow_and_give_way_to_the_results_names(client, job, format):
    frame = frame_of(client, job, format, join=True, details=True)
    assert frame.columns[4:] == [
        "outlier",
        "cluster_name",
        "top_membership",
        "x",
        "cluster_input",
        "day",
    ]
    assert frame["x"].to_list() == [row["x"] for row in ROWS]
    assert frame["cluster_input"].to_list() == [row["cluster"] for row in ROWS]
    assert frame["day"].cast(pl.String).to_list() == [row["day"] for row in ROWS]
    assert frame.row(2)[4:7] == (None, None, None)
    names = [profile["name"] for profile in job["result"]["profiles"]]
    for row in frame.drop_nulls("cluster").to_dicts():
        assert row["cluster_name"] == names[row["cluster"]]
        assert row["top_membership"] == max(row["membership_0"], row["membership_1"])


def test_a_threshold_keeps_the_rows_that_clearly_belong(client, job, format):
    frame = frame_of(client, job, format, threshold=0.9)
    assert frame["id"].to_list() == [name for at, name in enumerate(IDS) if at not in (2, 4)]


@pytest.mark.parametrize("format", READERS)
def test_a_download_of_no_rows_still_has_its_columns(client, job, format):
    assert frame_of(client, job, format, threshold=1, join=True).shape == (0, 7)


def test_pages_lead_through_every_row_once(client, job):
    ids, offset = [], 0
    while offset is not None:
        page = fetched(client, job, offset=offset, limit=4, threshold=0.9).json()
        ids += [item["id"] for item in page["items"]]
        offset = page["next_offset"]
    assert ids == frame_of(client, job, "csv", threshold=0.9)["id"].to_list()
    assert page["total"] == len(ids) == 6
    assert fetched(client, job, offset=10**12).json()["items"] == []


@pytest.mark.parametrize("query", [{"format": "npy", "join": True}, {"limit": 10**6}])
def test_options_that_a_format_cannot_honour_are_refused(client, job, query):
    assert client.get(f"/v1/jobs/{job['id']}/memberships", params=query).status_code == 422


def test_no_cell_or_header_of_a_csv_is_a_formula(client):
    cells = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "a;=1+1", "b\n=1+1", "＝1+1", "-5"]
    data = [[cell, -float(at), cell] for at, cell in enumerate(cells)]
    columns = ["=id", "x", "@note"]
    job = fitted(client, data=data, columns=columns, features=["x"], id_column="=id")
    text = fetched(client, job, format="csv", join=True).text
    header, *rows = csv.reader(io.StringIO(text))
    assert (header[0], header[-1]) == ("'=id", "'@note")
    inert = ["'=1+1", "'+SUM(A1)", "'-2+3", "'@cmd", "a;'=1+1", "b\n'=1+1", "'＝1+1", "-5"]
    assert [row[0] for row in rows] == [row[-1] for row in rows] == inert
    assert rows[3][-2] == "-3"
    assert frame_of(client, job, "parquet")["=id"].to_list() == cells


def test_bounds_on_the_memberships_come_with_them(client):
    data = [[[low, low + 1]] for low in (0, 1, 2, 8, 9, 10)]
    job = fitted(client, "linguistic", data=data)
    frame, result = frame_of(client, job, "csv", join=True), job["result"]
    assert frame["row"].to_list() == list(range(6))
    for side in ("lower", "upper"):
        matrices = result["fuzzy_memberships"][side]
        for level, matrix in zip(result["alpha_levels"], matrices, strict=True):
            assert frame[f"{side}_1_at_{level:g}"].to_list() == [row[1] for row in matrix]
    assert frame["x0"][0].startswith("[0")


@pytest.mark.parametrize("format", READERS)
def test_a_large_download_is_the_same_table_in_many_chunks(format):
    memberships = np.random.default_rng(0).dirichlet([0.02] * 100, size=12_000)
    arrays = {
        "labels": memberships.argmax(axis=1),
        "memberships": memberships,
        "outliers": np.zeros(12_000, bool),
    }
    outcome = Clustering({"parameters": {"id_column": None}, "profiles": [], "columns": []}, arrays)
    table = table_from_rows(np.arange(12_000.0)[:, None], None, Limits())
    options = DownloadOptions(format=format, threshold=0.5, offset=7, join=True)
    chunks = list(download(outcome, table, options).chunks)
    frame = pl.read_csv(b"".join(chunks)) if format == "csv" else READERS[format](b"".join(chunks))
    rows = np.flatnonzero(memberships.max(axis=1) >= 0.5)[7:]
    assert frame["row"].to_list() == frame["x0"].to_list() == rows.tolist()
    np.testing.assert_array_equal(frame[:, 2:-1].to_numpy(), memberships[rows])
    assert max(map(len, chunks)) < sum(map(len, chunks)) / 2


@pytest.mark.parametrize(
    ("accept", "query", "expected"),
    [
        ("text/csv", {}, "csv"),
        ("TEXT/CSV; charset=utf-8", {}, "csv"),
        (f"text/csv;q=0.5, {MEDIA_TYPES['xlsx']}", {}, "xlsx"),
        ("application/json, text/csv", {}, "json"),
        ("text/csv;q=0, */*", {}, "json"),
        ("text/csv;q=high, image/png", {}, "json"),
        ("text/csv", {"format": "parquet"}, "parquet"),
        ("text/csv", {"limit": 10**6}, "csv"),
    ],
)
def test_accept_chooses_the_format_unless_the_query_does(client, job, accept, query, expected):
    answer = client.get(job["links"]["memberships"], params=query, headers={"Accept": accept})
    assert answer.headers["Content-Type"].partition(";")[0] == MEDIA_TYPES[expected]


def sheet_of(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_a_spreadsheet_has_numbers_dates_and_blanks(client, job):
    header, *rows = sheet_of(fetched(client, job, format="xlsx", join=True, details=True).content)
    frame = frame_of(client, job, "parquet", join=True, details=True)
    assert header == frame.columns
    for row, expected in zip(rows, frame.rows(), strict=True):
        assert row == pytest.approx(["" if cell is None else cell for cell in expected])
    assert rows[0][-1] == date(2024, 1, 3)


def test_a_spreadsheet_changes_no_text_and_runs_none(client):
    cells = ["=1+1", "{=A1}", "https://a.example", "<r><t>x</t></r>", "007", "a\x01b", "_x0041_"]
    data = [[cell, at, 2**53 - at * at, f"185{at}-01-01"] for at, cell in enumerate(cells)]
    job = fitted(client, data=data, columns=["=id", "x", "n", "d"], features=["x"], id_column="=id")
    content = fetched(client, job, format="xlsx", join=True).content
    header, *rows = sheet_of(content)
    assert header[0] == "=id"
    assert [[row[0], *row[-3:]] for row in rows] == [[a, x, str(n), d] for a, x, n, d in data]
    xml = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml
    assert b"<hyperlink" not in xml


@pytest.mark.parametrize("long", ["a" * 32_768, "🙂" * 16_384], ids=["letters", "emoji"])
def test_a_cell_too_long_for_a_spreadsheet_is_refused(client, long):
    job = fitted(
        client, data=[[0, "a"], [1, long], [9, "a"]], columns=["x", "note"], features=["x"]
    )
    answer = client.get(job["links"]["memberships"], params={"format": "xlsx", "join": True})
    assert "'note'" in problem(answer, 422, "too_large_for_xlsx")["detail"]
    assert len(sheet_of(fetched(client, job, format="xlsx").content)) == 4


def test_a_sheet_takes_as_many_rows_as_fit_and_leaves_nothing_when_abandoned(tmp_path):
    rows = 2**20
    labels = np.zeros(rows, np.int32)
    arrays = {"labels": labels, "memberships": np.full((rows, 2), 0.5), "outliers": labels > 0}
    outcome = Clustering({"parameters": {"id_column": None}, "profiles": [], "columns": []}, arrays)
    table = table_from_rows(np.zeros((rows, 1)), None, Limits())
    with pytest.raises(InvalidInputError, match="1,048,575 rows"):
        download(outcome, table, DownloadOptions(format="xlsx"))
    chunks = download(outcome, table, DownloadOptions(format="xlsx", offset=1), tmp_path).chunks
    next(chunks)
    assert list(tmp_path.iterdir())
    chunks.close()
    assert not list(tmp_path.iterdir())
