"""Files and datasets scored into files, distances, and the model in a result."""

import json
import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from softmeans.limits import Limits
from softmeans.methods.registry import METHODS, load_model
from softmeans.operations.predict import Scoring
from softmeans.schemas.downloads import FileOptions
from softmeans.schemas.predict import EXAMPLE, ScoreOptions
from softmeans.tables import table_from_rows
from tests.samples import three_groups
from tests.service.calling import FCM, SMALL, post_rows, problem, succeeded

PREDICT = "/v1/predict"
ROWS, _ = three_groups()
FRAME = pl.DataFrame(ROWS, ["x", "y"]).with_columns(
    customer=pl.format("00{}", pl.int_range(pl.len())), note=pl.lit("=1+1")
)


def upload(frame):
    return {"file": ("rows.csv", frame.write_csv())}


def fit_file(client, frame=FRAME, **options):
    form = {"clusters": 3, "options": json.dumps({"id_column": "customer"} | options)}
    return succeeded(client.post("/v1/cluster", files=upload(frame), data=form))


def score(client, job, frame=FRAME, query=None, **form):
    answer = client.post(PREDICT, files=upload(frame), data={"job": job["id"]} | form, params=query)
    assert answer.status_code == 200, answer.text
    return answer


@pytest.fixture(scope="module")
def job(client):
    return fit_file(client)


@pytest.mark.parametrize("algorithm", METHODS)
def test_scoring_the_fitted_file_gives_the_fits_own_download(client, algorithm):
    frame = FRAME.with_columns(x=FRAME["x"].clone().scatter([3, 70], None))
    job = fit_file(client, frame, algorithm=algorithm, missing="drop")
    query = {"format": "parquet", "join": True, "details": True}
    fitted = pl.read_parquet(client.get(job["links"]["memberships"], params=query).content)
    scored = pl.read_parquet(score(client, job, frame, query).content)
    assert scored.schema == fitted.schema
    numbers = pl.col(pl.Float64)
    assert scored.drop(numbers).equals(fitted.drop(numbers))
    assert_allclose(scored.select(numbers), fitted.select(numbers), atol=1e-4)


@pytest.mark.parametrize("format", ["json", "csv", "parquet", "arrow", "xlsx", "npy"])
def test_a_dataset_is_scored_into_the_same_file_as_an_upload(client, job, format):
    dataset = client.post("/v1/datasets", files=upload(FRAME)).json()["id"]
    query = {"format": format}
    stored = client.post(PREDICT, json={"job": job["id"], "dataset": dataset}, params=query)
    sent = score(client, job, query=query)
    assert stored.headers["Content-Type"] == sent.headers["Content-Type"]
    assert format == "xlsx" or stored.content == sent.content  # A workbook holds its date.


def test_rows_keep_their_ids_in_every_answer(client, job):
    some, ids = FRAME[[5, 7]], ["005", "007"]
    assert score(client, job, some).json()["ids"] == ids
    items = score(client, job, some, {"format": "json"}).json()["items"]
    assert [item["customer"] for item in items] == ids
    headers = {"Accept": "text/csv"}
    answer = client.post(PREDICT, files=upload(some), data={"job": job["id"]}, headers=headers)
    assert [line.split(",")[0] for line in answer.text.splitlines()] == ["customer", *ids]
    nameless = score(client, job, some.drop("customer"), {"join": True}).json()["items"]
    assert [(item["row"], item["note"]) for item in nameless] == [(0, "=1+1"), (1, "=1+1")]


def test_a_short_file_is_read_as_the_fitted_one_was(client):
    lines = ["customer;weight;day;zone", "01;1,250;01/02/2024;07", "02;2,500;03/04/2024;08"]
    rest = [f"{n};{n % 9},5;{n}/0{1 + n % 7}/2024;0{7 + n % 2}" for n in range(13, 29)]
    options = json.dumps({"id_column": "customer", "column_types": {"zone": "category"}})
    whole = {"file": ("all.csv", "\n".join(lines + rest))}
    job = succeeded(
        client.post("/v1/cluster", files=whole, data={"clusters": 2, "options": options})
    )
    plain = ["customer,weight,day,zone", "01,1.25,2024-02-01,07", "02,2.5,2024-04-03,08"]
    for text in (lines, plain):
        files = {"file": ("few.csv", "\n".join(text))}
        answer = client.post(PREDICT, files=files, data={"job": job["id"]}).json()
        assert answer["ids"] == ["01", "02"]
        assert_allclose(answer["memberships"], job["result"]["memberships"][:2])


def test_a_model_comes_as_a_field_or_as_a_file(client, job):
    model = client.get(job["links"]["model"]).text
    as_field = client.post(PREDICT, files=upload(FRAME), data={"model": model})
    as_file = client.post(PREDICT, files=upload(FRAME) | {"model": ("model.json", model)})
    assert as_field.json() == as_file.json() == score(client, job).json()


@pytest.mark.parametrize(
    ("form", "query", "cause"),
    [
        ({"job": ""}, {}, "either `job`"),
        ({"job": "", "model": "{"}, {}, "`model`"),
        ({"job": "", "model": "{}"}, {}, "format_version"),
        ({"seperator": ";"}, {}, "`separator`"),
        ({"missing": "error"}, {"format": "csv"}, "Row 1, column 'x'"),
        ({}, {"format": "npy", "join": True}, "bare matrix"),
        ({}, {"format": "pdf"}, "`format`"),
    ],
)
def test_faults_are_told_before_a_file_begins(client, job, form, query, cause):
    files = {"file": ("rows.csv", "x,y\n1,2\n,3\n")}
    answer = client.post(PREDICT, files=files, data={"job": job["id"]} | form, params=query)
    assert cause in problem(answer, 422)["detail"]


def test_a_files_warnings_come_in_a_header_that_proxies_pass(client):
    names = [f"{'数' * 70}\n{at}" for at in range(12)]
    rows = np.random.default_rng(0).normal(size=(40, 12))
    job = succeeded(post_rows(client, FCM, rows, columns=names, clusters=2))
    rows[1:] = np.nan
    rows[:, 0] = 100
    answer = post_rows(client, f"{PREDICT}?format=csv", rows, columns=names, job=job["id"])
    header = answer.headers["Softmeans-Warnings"]
    assert json.loads(header)[0]["code"] == "drift"
    assert len(header) < 4000


def test_a_file_holds_the_estimates_and_distances(client, job):
    asked = {"target": "y", "distances": True}
    arrays = score(client, job, **asked).json()
    frame = pl.read_parquet(score(client, job, query={"format": "parquet"}, **asked).content)
    assert frame["estimate"].to_list() == arrays["estimates"]
    assert_allclose(frame.select("^distance_.*$"), arrays["distances"], rtol=1e-6)


def test_a_large_output_is_scored_as_it_is_read(client, tmp_path):
    rng = np.random.default_rng(0)
    options = {"clusters": 100, "max_iterations": 3, "restarts": 1, "include_model": True}
    model = succeeded(post_rows(client, FCM, rng.random((1000, 2)), **options))["result"]["model"]
    rows = rng.random((120_000, 2))
    rows[::14_001, 0] = np.nan
    table = table_from_rows(rows, None, Limits())
    scoring, path = (
        Scoring(load_model(model), table, ScoreOptions(missing="drop")),
        tmp_path / "u.npy",
    )
    tracemalloc.start()
    with path.open("wb") as file:
        file.writelines(scoring.download(FileOptions(format="npy")).chunks)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2
    assert_allclose(np.load(path), scoring.arrays()["memberships"])
    assert np.isnan(np.load(path)[:, 0]).sum() == 9


def test_distances_are_to_the_centers_in_scaled_units(client):
    assert "distances" not in client.post(PREDICT, json=EXAMPLE).json()
    answer = client.post(PREDICT, json=EXAMPLE | {"distances": True}).json()
    rows = (np.array([[5.0, 3.4], [6.4, 2.7]]) - [5.75, 3.0]) * [1.3, 2.8]
    expected = np.linalg.norm(rows[:, None] - EXAMPLE["model"]["scaled_centers"], axis=2)
    assert_allclose(answer["distances"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("fcm", {"data": ROWS.tolist(), "shape": "ellipsoid"}),
        ("mixed", {}),
        ("mixed", {"attractors": [0.3, 0.7]}),
        ("linguistic", {}),
    ],
)
def test_distances_are_those_behind_the_memberships(client, algorithm, options):
    request = METHODS[algorithm].example | options | {"fuzzifier": 2}
    job = succeeded(client.post(f"/v1/cluster/{algorithm}", json=request))
    rows = {name: request[name] for name in ("data", "columns")}
    answer = client.post(PREDICT, json=rows | {"job": job["id"], "distances": True}).json()
    nearness = np.array(answer["distances"]) ** -2.0
    assert_allclose(nearness / nearness.sum(axis=1)[:, None], answer["memberships"], atol=1e-5)


def test_a_fit_that_stores_nothing_can_return_its_model(client):
    stored = succeeded(client.post(FCM, json=SMALL))
    assert stored["result"]["model"] is None
    result = succeeded(client.post(FCM, json=SMALL | {"store": False, "include_model": True}))[
        "result"
    ]
    assert result["model"] == client.get(stored["links"]["model"]).json()
    answer = client.post(PREDICT, json={"model": result["model"], "data": SMALL["data"]}).json()
    assert answer["memberships"] == result["memberships"]
