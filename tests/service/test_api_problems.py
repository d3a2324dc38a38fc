"""Bad requests get a problem that names the cause, and leave nothing behind."""

import gzip
import json

import pytest

from tests.service.calling import CSV, FCM, SMALL, job_ids, problem


@pytest.mark.parametrize(
    ("change", "field", "advice"),
    [
        ({"fuzzifier": 1}, "fuzzifier", "'auto', or greater than 1"),
        ({"fuzifier": 2}, "fuzifier", "Did you mean `fuzzifier`?"),
        ({"clusters": "three"}, "clusters", "'auto'"),
        ({"clusters": {"min": 0}}, "clusters.min", "2"),
        ({"clusters": {"min": 4, "max": 3}}, "clusters", "above max"),
        ({"features": ["length", 3]}, "features[1]", "string"),
        ({"scale": "minmax"}, "scale", "'range'"),
    ],
)
def test_a_bad_option_is_named_once(client, change, field, advice):
    body = problem(client.post(FCM, json=SMALL | change), 422, "invalid_request")
    assert [fault["field"] for fault in body["errors"]] == [field]
    assert f"`{field}`" in body["detail"]
    assert advice in body["detail"]


def test_several_faults_are_reported_together(client):
    body = problem(client.post(FCM, json=SMALL | {"seed": -1, "restarts": 0}), 422)
    assert {fault["field"] for fault in body["errors"]} == {"seed", "restarts"}


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[1, 2]", b"null", b'{"data": [[NaN]]}', b"\xff\xfe", b'{"\\ud800": 1}', CSV],
)
@pytest.mark.parametrize("route", [FCM, "/v1/predict"])
def test_a_body_that_is_no_json_object_is_refused(client, route, content):
    problem(client.post(route, content=content), 422)


@pytest.mark.parametrize("declared", [True, False])
def test_a_fault_deep_in_a_large_body_is_placed(client, declared):
    content = b'{"columns": ["a", "b"], "data": [' + b"[1.5, 2.5], " * 100_000 + b"[1, NaN]]}"
    body = problem(client.post(FCM, content=content if declared else iter([content])), 422)
    assert body["errors"][0].items() >= {"row": 100_000, "column": "b"}.items()


@pytest.mark.parametrize(
    "change",
    [
        {"x" * 100_000: 1},
        {"scale": "x" * 100_000},
        {"features": ["x" * 100_000]},
        {"features": list(range(20_000))},
        {"align_with": "x" * 100_000},
        {f"field{number}": 1 for number in range(20_000)},
    ],
    ids=range(6),
)
def test_a_huge_mistake_gets_a_short_answer(client, change):
    response = client.post(FCM, json=SMALL | change)
    assert response.is_client_error
    assert len(response.content) < 6000


@pytest.mark.parametrize(
    ("method", "path", "field"),
    [
        ("POST", f"{FCM}?wait=-1", "wait"),
        ("POST", f"{FCM}?wait=nan", "wait"),
        ("POST", f"{FCM}?clusters=3", "clusters"),
        ("POST", "/v1/predict?target=width", "target"),
        ("GET", "/v1/jobs?limit=0", "limit"),
        ("GET", "/v1/jobs?status=done", "status"),
    ],
)
def test_a_bad_or_unknown_query_parameter_is_named(client, method, path, field):
    body = problem(client.request(method, path, json=SMALL), 422)
    assert body["errors"][0]["field"] == field


@pytest.mark.parametrize("path", ["/v1/cluster/kmeans", "/v1/jobs/%00", "/v1/datasets/..%2Fx"])
def test_an_unknown_path_or_id_is_404(client, path):
    problem(client.get(path), 404)


@pytest.mark.parametrize(
    ("path", "allowed"), [(FCM, {"POST"}), ("/v1/jobs/any", {"GET", "DELETE"})]
)
def test_a_wrong_method_lists_the_right_ones(client, path, allowed):
    response = client.put(path)
    problem(response, 405, "method_not_allowed")
    assert set(response.headers["allow"].split(", ")) == allowed


def test_the_wrong_kind_of_body_points_to_the_right_route(client):
    assert "/v1/cluster " in problem(client.post(FCM, files={"file": CSV}), 415)["detail"]
    assert FCM in problem(client.post("/v1/cluster", content=CSV), 415)["detail"]


def test_a_compressed_body_is_refused_as_such(client):
    content = gzip.compress(json.dumps(SMALL).encode())
    response = client.post(FCM, content=content, headers={"Content-Encoding": "gzip"})
    problem(response, 415, "unsupported_encoding")


def test_a_refused_fit_leaves_no_job(client):
    before = job_ids(client)
    problem(client.post(FCM, json=SMALL | {"clusters": 5}), 422)
    assert job_ids(client) == before


@pytest.mark.parametrize(
    ("route", "fields", "advice"),
    [
        ("fcm", {"k": 2}, "Did you mean `clusters`?"),
        ("fcm", {"m": 2}, "Did you mean `fuzzifier`?"),
        ("fcm", {"id": "a"}, "Did you mean `id_column`?"),
        ("fcm", {"colour": "red"}, "Remove it."),
        ("fcm", {"clusters": {"Max": 3}}, "Did you mean `max`?"),
        ("fcm", {"column_types": {"width": {"periode": 3}}}, "Did you mean `period`?"),
        ("viewpoints", {"viewpoints": [{"value": {"width": 3}}]}, "Did you mean `values`?"),
        ("fcm", {"clusters": 500}, "Ask for fewer clusters."),
    ],
)
def test_a_refusal_advises_what_was_meant(client, route, fields, advice):
    answer = client.post(f"/v1/cluster/{route}", json=SMALL | fields)
    assert advice in problem(answer, 422)["detail"]
