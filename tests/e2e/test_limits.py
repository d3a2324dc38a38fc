"""Input over each limit is refused with the limit named, and leaves nothing behind."""

import gzip
import http.client
import json

import pytest

from tests.servers import Server
from tests.service.calling import FCM, job_ids, problem

LIMITS = {
    "job_memory": "600MB",
    "max_body_size": "150MB",
    "max_upload_size": "1MB",
    "max_unpacked_size": "2MB",
    "max_rows": 100,
    "max_columns": 10,
    "max_clusters": 5,
    "max_levels": 3,
    "max_nesting": 8,
}
FORM = "multipart/form-data; boundary=edge"


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limited"), **LIMITS) as server:
        yield server
        assert job_ids(server.client) == []
        assert server.client.get("/v1/datasets").json()["items"] == []
        assert not list(server.data_dir.glob("scratch/*/*"))


def assert_refused(response, limit):
    assert response.status_code in (413, 422)
    assert limit in problem(response, response.status_code)["detail"]


@pytest.mark.parametrize(
    ("limit", "route", "body"),
    [
        ("MAX_ROWS", FCM, {"data": [[row, row % 7] for row in range(101)]}),
        ("MAX_COLUMNS", FCM, {"data": [list(range(row, row + 11)) for row in (1, 5, 7)]}),
        ("limit is 5", FCM, {"data": [[row**2] for row in range(20)], "clusters": 6}),
        (
            "too many for a category",
            "/v1/cluster/mixed",
            {"data": [[level] for level in "abcd" * 9]},
        ),
        ("8 deep", FCM, {"data": json.loads("[" * 9 + "]" * 9)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_or_option_over_its_limit(limited, limit, route, body):
    assert_refused(limited.client.post(route, json=body), limit)


def test_nesting_that_would_overflow_a_stack(limited):
    assert_refused(limited.client.post(FCM, content=b'{"data":' + b"[" * 10**6), "8 deep")


def test_a_file_that_unpacks_past_the_limit(limited):
    file = ("rows.csv.gz", gzip.compress(b"1,2\n" * 10**6))
    assert_refused(limited.client.post("/v1/datasets", files={"file": file}), "MAX_UNPACKED_SIZE")


@pytest.mark.parametrize(
    ("route", "kind"), [(FCM, "application/json"), ("/v1/predict", ""), ("/v1/datasets", FORM)]
)
def test_a_body_that_declares_itself_too_large_is_refused_unsent(limited, route, kind):
    connection = http.client.HTTPConnection("127.0.0.1", limited.port, timeout=30)
    connection.request("POST", route, headers={"Content-Length": 10**12, "Content-Type": kind})
    assert json.load(connection.getresponse())["code"] == "body_too_large"
    connection.close()


def test_a_body_of_undeclared_size_is_refused_as_it_passes_the_limit(limited):
    spaces = (b" " * 10**6 for _ in range(151))
    assert_refused(limited.client.post(FCM, content=spaces), "MAX_BODY_SIZE")
    opening = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    form = iter([opening, b"1,2\n" * 300_000])
    response = limited.client.post("/v1/cluster", content=form, headers={"Content-Type": FORM})
    assert_refused(response, "MAX_UPLOAD_SIZE")
