"""Predictions, model documents and rule models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from softmeans.methods.registry import METHODS
from softmeans.schemas.predict import EXAMPLE
from tests.service.calling import CSV, FCM, SMALL, problem, succeeded

PREDICT = "/v1/predict"


def test_a_dataset_can_be_scored(client):
    job = succeeded(client.post(FCM, json=SMALL))
    dataset = client.post("/v1/datasets", files={"file": ("rows.csv", CSV)}).json()["id"]
    answer = client.post(PREDICT, json={"job": job["id"], "dataset": dataset}).json()
    assert answer["memberships"] == job["result"]["memberships"]


def test_a_model_document_works_on_a_server_that_never_saw_the_job(client, start_server):
    job = succeeded(client.post(FCM, json=SMALL))
    request = {"model": client.get(job["links"]["model"]).json(), "data": SMALL["data"]}
    answer = start_server().client.post(PREDICT, json=request).json()
    assert answer["memberships"] == job["result"]["memberships"]


def test_a_blank_is_placed_by_the_other_cells(client):
    answer = client.post(PREDICT, json=EXAMPLE | {"data": [[6.5, None], [None, None]]}).json()
    assert answer["memberships"][0][1] > 0.9
    assert answer["memberships"][1] == [0.5, 0.5]
    assert answer["warnings"]


@pytest.mark.parametrize("algorithm", METHODS)
def test_blanks_are_handled_as_in_the_fit(client, algorithm):
    def predicted(missing, rows, /, **options):
        request = {"data": [[0, 1], [1, 0], [8, 9], [9, 8]], "clusters": 2, "missing": missing}
        pins = {"viewpoints": [{"values": {"x0": [0, 1]}}]} if algorithm == "viewpoints" else {}
        job = succeeded(client.post(f"/v1/cluster/{algorithm}", json=request | pins))
        return client.post(PREDICT, json={"job": job["id"], "data": rows, **options})

    rows = [[1, 1], [None, 9]]
    assert "Row 1, column 'x0'" in problem(predicted("error", rows), 422)["detail"]
    assert predicted("error", rows, missing="keep").json()["labels"] == [0, 1]
    assert predicted("drop", rows[1:]).json()["labels"] == [None]
    answer = predicted("drop", rows, target="x1").json()
    for field in ("labels", "memberships", "outliers", "estimates"):
        assert [value is None for value in answer[field]] == [False, True]


def test_a_row_too_far_to_measure_is_an_outlier_with_finite_memberships(client):
    answer = client.post(PREDICT, json=EXAMPLE | {"data": [[1e200, 3]]}).json()
    assert (answer["outliers"], answer["memberships"]) == ([True], [[0.5, 0.5]])


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        ({"format_version": 99}, "unknown_model_version", "99"),
        ({"algorithm": "pickle"}, "invalid_model", "pickle"),
        ({"scaled_centers": [[0.0], [1.0, 2.0]]}, "invalid_model", "scaled_centers"),
        ({"outlier_limits": [1.0]}, "invalid_model", "outlier_limits"),
        ({"fuzzifier": 1}, "invalid_model", "fuzzifier"),
    ],
)
def test_a_damaged_model_is_refused(client, change, code, cause):
    response = client.post(PREDICT, json=EXAMPLE | {"model": EXAMPLE["model"] | change})
    assert cause in problem(response, 422, code)["detail"]


@pytest.mark.parametrize(
    ("change", "cause"), [({"data": [{"length": 5}]}, "width"), ({"target": "depth"}, "depth")]
)
def test_a_column_that_is_not_there_is_named(client, change, cause):
    assert cause in problem(client.post(PREDICT, json=EXAMPLE | change), 422)["detail"]


def estimate(client, rows, pins):
    viewpoints = [{"name": "end", "values": {"y": pin}} for pin in pins]
    request = {"data": rows.tolist(), "columns": ["x", "y"], "clusters": 4, "fuzzifier": 2}
    job = client.post("/v1/cluster/viewpoints", json=request | {"viewpoints": viewpoints})
    inputs = {"data": rows[:, :1].tolist(), "columns": ["x"], "target": "y"}
    return client.post(PREDICT, json={"job": succeeded(job)["id"], **inputs}).json()


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    return np.column_stack([x, 50 + 10 * x + rng.normal(size=400)])


def test_pinning_the_extremes_lets_the_estimates_reach_them(client, line):
    target = line[:, 1]
    free, pinned = estimate(client, line, []), estimate(client, line, [target.min(), target.max()])
    assert np.ptp(free["estimates"]) < 0.7 * np.ptp(target)
    assert np.ptp(pinned["estimates"]) > 0.9 * np.ptp(target)
    conclusions = [rule["estimate"] for rule in pinned["rules"]]
    assert_allclose(pinned["estimates"], np.dot(pinned["memberships"], conclusions))


def test_interval_viewpoints_give_interval_estimates_and_rules(client, line):
    answer = estimate(client, line, [[20, 25], [75, 80]])
    lower, upper = (np.array(answer["estimate_bounds"][end]) for end in ("lower", "upper"))
    assert ((lower <= answer["estimates"]) & (answer["estimates"] <= upper)).all()
    assert (upper - lower).max() > 4
    assert answer["rules"][1]["name"] == "end"
    assert answer["rules"][1]["text"].endswith("then y is between 75 and 80.")
