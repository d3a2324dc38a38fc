"""`softmeans.cluster` and its result, in this process and on a server."""

import io
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from typer.testing import CliRunner

import softmeans
from softmeans.cli import app
from softmeans.methods.registry import METHODS
from tests.samples import same_groups, three_groups
from tests.servers import KEYS

CUSTOMERS = Path(__file__).parents[2] / "examples/customers.csv"
ROWS, TRUTH = three_groups()


@pytest.fixture(params=["here", "on a server"])
def where(request):
    return {} if request.param == "here" else {"url": request.getfixturevalue("server").url}


def labelled_frame():
    return pd.DataFrame(ROWS, [f"row {n}" for n in range(len(ROWS))], ["a", "b"])


@pytest.mark.parametrize("algorithm", METHODS)
def test_python_the_command_line_and_http_agree(algorithm, server, tmp_path):
    options = {"algorithm": algorithm, "clusters": 4, "exclude": ["region"]}
    if algorithm == "viewpoints":
        options["viewpoints"] = [{"values": {"age": [20, 25]}}]
    form = {"files": {"file": CUSTOMERS.read_bytes()}, "data": {"options": json.dumps(options)}}
    expected = server.client.post("/v1/cluster", **form).json()["result"]
    command = ["cluster", str(CUSTOMERS), "--json", "--options", json.dumps(options)]
    assert json.loads(CliRunner().invoke(app, command).stdout)["result"] == expected
    for data in (CUSTOMERS, pd.read_csv(CUSTOMERS), pl.read_csv(CUSTOMERS)):
        for url in (None, server.url):
            result = softmeans.cluster(data, url=url, **options)
            assert result.document == expected
            assert np.asarray(result.memberships).tolist() == expected["memberships"]


FORMS = {
    "array": lambda: ROWS,
    "columns first": lambda: np.asfortranarray(ROWS),
    "single precision": lambda: ROWS.astype(np.float32),
    "integers": lambda: (1000 * ROWS).astype(int),
    "masked": lambda: np.ma.masked_equal(np.where(ROWS[5, 0] == ROWS, 1e9, ROWS), 1e9),
    "structured": lambda: np.rec.fromarrays(ROWS.T, names="a,b"),
    "lists": ROWS.tolist,
    "records": lambda: labelled_frame().to_dict("records"),
    "dict": lambda: {"a": ROWS[:, 0], "b": list(ROWS[:, 1])},
    "unnamed pandas": lambda: pd.DataFrame(ROWS),
    "nullable pandas": lambda: labelled_frame().convert_dtypes(),
    "lazy polars": lambda: pl.LazyFrame(ROWS),
    "Arrow": lambda: pl.DataFrame(ROWS).to_arrow(),
    "open file": lambda: io.StringIO(labelled_frame().to_csv()),
}


@pytest.mark.parametrize("form", FORMS)
def test_rows_may_come_in_any_form(form, where):
    result = softmeans.cluster(FORMS[form](), 3, **where)
    assert same_groups(np.delete(result.labels, 5), np.delete(TRUTH, 5))
    assert np.asarray(result.centers).shape == (3, 2)
    np.testing.assert_array_equal(result.predict(FORMS[form]()).labels, result.labels)


def test_a_frame_of_floats_is_read_alike_here_and_on_a_server(server):
    frame = pd.DataFrame(np.c_[ROWS, TRUTH, np.arange(len(ROWS))], columns=["a", " a", "", "id"])
    frame.iloc[3, 0] = np.nan
    frame = frame.astype({" a": np.float32, "": "Float64"})
    here, there = (softmeans.cluster(frame, 3, url=url) for url in (None, server.url))
    assert here.document == there.document


def test_pandas_own_types_say_how_to_read_a_column(where):
    frame = labelled_frame().assign(
        store=pd.Categorical(TRUTH + 100),
        size=pd.Categorical.from_codes(TRUTH, ["pup", "cub", "bear"], ordered=True),
        stars=pd.Categorical(TRUTH * 2.0, ordered=True),
        band=pd.cut(ROWS[:, 0], 3),
        month=pd.PeriodIndex.from_ordinals(600 + TRUTH, freq="M"),
    )
    result = softmeans.cluster(frame, 3, **where)
    types = [column["type"] for column in result.document["columns"][2:]]
    assert types == ["category", "ordered", "ordered", "ordered", "date"]
    assert result.predict(frame[:2]).labels.equals(result.labels[:2])
    spans = pd.DataFrame({"a": pd.arrays.IntervalArray.from_arrays(ROWS[:, 0], ROWS[:, 0] + 1)})
    assert softmeans.cluster(spans, 2, **where).algorithm == "linguistic"


def test_a_column_of_several_types_is_read_as_a_files_would_be(where):
    frame = labelled_frame().astype(object).assign(kind=[1, "b", None] * 100)
    frame.iloc[0, 0], frame.iloc[1, 0] = "n/a", pd.NA
    columns = softmeans.cluster(frame, 3, **where).document["columns"]
    read = [(column["type"], column["missing"]) for column in columns]
    assert read == [("number", 2), ("number", 0), ("category", 100)]


@pytest.mark.parametrize("options", [{}, {"include_rows": False}, {"store": False}], ids=str)
def test_pandas_keeps_its_index(options, where):
    frame = labelled_frame()
    frame.iloc[7, 0] = None
    result = softmeans.cluster(frame, 3, missing="drop", **options, **where)
    prediction = result.predict(frame, distances=True)
    for rows in (result.labels, result.memberships, result.outliers, prediction.distances):
        assert rows.index.equals(frame.index)
    assert result.labels["row 7"] == -2
    assert result.memberships.isna().any(axis=1).tolist() == (result.labels == -2).tolist()
    assert result.centers.columns.tolist() == ["a", "b"]
    pd.testing.assert_frame_equal(prediction.memberships, result.memberships)
    pd.testing.assert_series_equal(prediction.labels, result.labels)


def test_a_model_survives_a_file_a_pickle_and_a_server(client, where, tmp_path):
    result = softmeans.cluster(ROWS, 3, columns=["a", "b"], **where)
    result.save(tmp_path / "model.json")
    for model in (
        softmeans.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(result.model)),
    ):
        np.testing.assert_array_equal(model.predict(ROWS).memberships, result.memberships)
    body = {"model": json.loads((tmp_path / "model.json").read_text()), "data": ROWS.tolist()}
    assert client.post("/v1/predict", json=body).json() == model.predict(ROWS).document


def test_a_prediction_estimates_a_column_and_notices_drift():
    frame = labelled_frame()
    result = softmeans.cluster(frame, 3)
    assert result.predict(frame[["b"]], target="a").estimates.index.equals(frame.index)
    assert result.predict(frame.iloc[0].to_dict()).labels == [result.labels.iloc[0]]
    assert not result.predict(frame).drift["drifted"]
    assert "drift" in [warning["code"] for warning in result.predict(frame / 100).warnings]


def test_options_may_be_pythons_own_objects(where):
    first = softmeans.cluster(labelled_frame(), range(2, 6), seed=np.int64(1), **where)
    assert (first.selection["min"], first.selection["max"]) == (2, 5)
    turned = softmeans.cluster(labelled_frame(), initial_centers=first.centers[::-1], **where)
    assert turned.labels.equals(2 - first.labels)
    aligned = softmeans.cluster(labelled_frame(), 3, align_with=turned, **where)
    assert aligned.labels.equals(turned.labels)


def test_a_notebook_shows_the_report_and_keeps_users_text_inert(where, tmp_path):
    result = softmeans.cluster(ROWS, 3, columns=['"><script>', "\x1b[2J"], **where)
    assert result.report(tmp_path / "r.html") == (tmp_path / "r.html").read_text()
    assert result._repr_html_().count("<") == 2
    assert repr(result).startswith("3 clusters in 300 rows")
    assert "\x1b" not in repr(result)


@pytest.mark.parametrize(
    "options",
    [{"clusters": 1}, {"clusters": 400}, {"fuzifier": 2}, {"features": ["c"]}, {"sheet": "1"}],
    ids=str,
)
def test_a_refusal_is_the_same_here_and_from_a_server(options, server):
    raised = []
    for url in (None, server.url):
        with pytest.raises(softmeans.InvalidInputError) as caught:
            softmeans.cluster(labelled_frame(), url=url, **options)
        error = pickle.loads(pickle.dumps(caught.value))
        raised.append((type(error), error.code, str(error), error.errors))
    assert raised[0] == raised[1]


@pytest.mark.parametrize(
    "data",
    [None, 5, [], [[1, 2], [3]], {"a": [1], "b": [1, 2]}, pd.DataFrame(), np.ones((3, 2), complex)],
    ids=lambda data: type(data).__name__,
)
def test_what_is_no_table_is_refused(data, where):
    with pytest.raises(softmeans.InvalidInputError):
        softmeans.cluster(data, **where)


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"format_version": 1, "algorithm": "fcm"}'])
def test_what_is_no_model_is_refused(content):
    with pytest.raises(softmeans.InvalidInputError):
        softmeans.load(io.BytesIO(content))


def test_a_server_may_want_a_key(keyed):
    with pytest.raises(softmeans.UnauthorizedError):
        softmeans.cluster(ROWS, 3, url=keyed.url)
    assert softmeans.cluster(ROWS, 3, url=keyed.url, api_key=KEYS[0]).job


def test_a_retry_after_a_lost_answer_gets_the_first_job(client):
    jobs = []

    class Proxy(BaseHTTPRequestHandler):
        """Sheds the first request, loses the answer to the second, and then behaves."""

        calls = 0

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            Proxy.calls += 1
            if Proxy.calls == 1:
                return self.send_error(503)
            headers = {name: self.headers[name] for name in ("Content-Type", "Idempotency-Key")}
            answer = client.post("/v1/cluster", content=body, headers=headers)
            jobs.append(answer.json()["id"])
            if Proxy.calls > 2:
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)
            return None

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        result = softmeans.cluster(ROWS, 3, url=f"http://127.0.0.1:{proxy.server_port}")
        proxy.shutdown()
    assert jobs == [result.job] * 2


def test_fits_side_by_side_leave_blas_as_it_was():
    softmeans.cluster(ROWS, 3)
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        list(pool.map(lambda seed: softmeans.cluster(ROWS, 3, seed=seed), range(12)))
        assert threadpool_info() == before


def test_nothing_is_imported_or_changed_until_it_is_used():
    script = """
import sys
import softmeans
assert {"numpy", "pydantic", "httpx"}.isdisjoint(sys.modules)
import softmeans.cli.terminal, softmeans.library.fitting, softmeans.library.remote
assert {"numpy", "numba", "polars"}.isdisjoint(sys.modules)
import numba
before = dict(vars(numba.config))
import numpy
rows = numpy.array([1.5, 2.5, 8.5, 9.5])
softmeans.cluster(rows, 2).predict(rows).labels
assert before == vars(numba.config)
unused = {"fastapi", "starlette", "sqlalchemy", "dbos", "sklearn", "pandas", "dask"}
assert unused.isdisjoint(sys.modules), unused & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
