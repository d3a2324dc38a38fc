"""Requests and checks that the tests of the HTTP interface share."""

import numpy as np
import orjson

FCM = "/v1/cluster/fcm"
ROWS = [[5.1, 3.5], [4.9, 3.0], [6.7, 3.1], [6.3, 2.5]]
SMALL = {"data": ROWS, "columns": ["length", "width"], "clusters": 2}
CSV = b"length,width\n5.1,3.5\n4.9,3.0\n6.7,3.1\n6.3,2.5\n"

# Runs for minutes, unless it is stopped.
ENDLESS = {
    "data": np.random.default_rng(0).normal(size=(20_000, 4)).round(2).tolist(),
    "clusters": 100,
    "fuzzifier": 1.3,
    "restarts": 1,
    "tolerance": 0,
    "max_iterations": 100_000,
}


def post_rows(client, route, rows, **fields):
    """Rows may be a matrix, in which NaN is sent as null."""
    body = orjson.dumps({"data": rows, **fields}, default=lambda array: array.tolist())
    return client.post(route, content=body, headers={"Content-Type": "application/json"})


def problem(response, status, code=None):
    """The body of an answer that must be a problem."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status
    assert body["title"]
    assert body["detail"]
    assert code in (None, body["code"])
    return body


def succeeded(response):
    """The body of an answer that must be a job with its result."""
    assert response.status_code == 200, response.text
    job = response.json()
    assert job["status"] == "succeeded"
    return job


def job_ids(client):
    return [job["id"] for job in client.get("/v1/jobs", params={"limit": 1000}).json()["items"]]


def warning_codes(answer):
    return [warning["code"] for warning in answer["warnings"]]
