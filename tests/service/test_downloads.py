"""Memberships in every format, from a real server."""

import csv
import io

import numpy as np
import polars as pl
import pytest

from softmeans.limits import Limits
from softmeans.operations.downloads import download
from softmeans.schemas.downloads import DownloadOptions
from softmeans.tables import table_from_rows
from softmeans.work import Clustering
from tests.service.calling import succeeded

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
    assert frame["outlier"][2] is None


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
    outcome = Clustering({"parameters": {"id_column": None}, "profiles": []}, arrays)
    table = table_from_rows(np.arange(12_000.0)[:, None], None, Limits())
    options = DownloadOptions(format=format, threshold=0.5, offset=7, join=True)
    chunks = list(download(outcome, table, options).chunks)
    frame = pl.read_csv(b"".join(chunks)) if format == "csv" else READERS[format](b"".join(chunks))
    rows = np.flatnonzero(memberships.max(axis=1) >= 0.5)[7:]
    assert frame["row"].to_list() == frame["x0"].to_list() == rows.tolist()
    np.testing.assert_array_equal(frame[:, 2:-1].to_numpy(), memberships[rows])
    assert max(map(len, chunks)) < sum(map(len, chunks)) / 2
