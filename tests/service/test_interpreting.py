"""Profiles, the search for a count, ellipsoids and noise, as a client sees them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import TypeAdapter

from softmeans.schemas.fcm import FcmResult
from tests.samples import parallel_groups, same_groups, three_groups, with_far_rows
from tests.service.calling import FCM, post_rows, problem, succeeded

ROWS, TRUTH = three_groups()


@pytest.fixture
def fit(client):
    def send(rows, route=FCM, **fields):
        return succeeded(post_rows(client, route, rows, **fields))

    return send


def customers():
    rng = np.random.default_rng(1)
    return [
        {
            "name": f"c{index}",
            "income": 50_000 + 5000 * x,
            "age": 1e9 + y,
            "plan": ["gold", "basic", "basic"][group] if rng.random() < 0.9 else "trial",
            "joined": f"202{group}-06-{rng.integers(10, 20)}",
            "calls": None if group == 2 else rng.normal(),
        }
        for index, ((x, y), group) in enumerate(zip(ROWS.tolist(), TRUTH.tolist(), strict=True))
    ]


def by_column(summaries):
    return {summary["column"]: summary for summary in summaries}


def test_profiles_are_the_labelled_rows_in_their_own_units(fit):
    rows = customers()
    rows[0]["income"] = None
    result = fit(rows, features=["income", "age"], clusters=3, missing="drop")["result"]
    TypeAdapter(FcmResult).validate_python(result)
    labels = np.array(result["labels"][1:])
    memberships = np.array(result["memberships"][1:])
    for cluster, profile in enumerate(result["profiles"]):
        mine = labels == cluster
        assert (profile["size"], profile["share"]) == (mine.sum(), mine.mean())
        assert_allclose(profile["overlap"], memberships[mine].mean(axis=0))
        for trait in profile["traits"]:
            values = np.array([row[trait["column"]] for row in rows[1:]])
            gap = values[mine].mean() - values.mean()
            assert trait["value"] - trait["overall"] == pytest.approx(gap, rel=1e-5)
            assert trait["effect"] == pytest.approx(gap / values.std(), rel=1e-5)
        sent, ranked = np.flatnonzero(mine) + 1, np.sort(memberships[mine])
        assert profile["typical_rows"] == sent[np.argsort(-ranked[:, -1])[:3]].tolist()
        leads = ranked[:, -1] - ranked[:, -2]
        assert profile["borderline_rows"] == sent[np.argsort(leads)[:3]].tolist()


def test_columns_left_out_are_summarised_but_ids_are_not(fit):
    rows = customers()
    result = fit(rows, features=["income", "age"], clusters=3)["result"]
    rich, ordinary = (
        by_column(result["profiles"][result["labels"][i]]["left_out"]) for i in (0, 2)
    )
    assert set(rich) == {"plan", "joined", "calls"}
    gold = [row["plan"] == "gold" for row in rows]
    assert rich["plan"]["level"] == "gold"
    assert rich["plan"]["value"] == pytest.approx(np.mean(gold[::3]))
    assert rich["plan"]["overall"] == pytest.approx(np.mean(gold))
    assert rich["joined"]["value"].startswith("2020-06-1")
    assert rich["calls"]["value"] == pytest.approx(np.mean([row["calls"] for row in rows[::3]]))
    assert ordinary["calls"]["value"] is None


def test_a_level_can_set_a_cluster_apart(fit):
    features = ["income", "age", "plan"]
    result = fit(customers(), "/v1/cluster/mixed", features=features, clusters=3)["result"]
    profile = result["profiles"][result["labels"][0]]
    assert by_column(profile["traits"])["plan"]["level"] == "gold"
    assert "plan “gold” in" in profile["description"]


def test_profiles_weigh_their_rows(fit):
    rows = [[0, 1], [3, 2], [100, 1], [110, 0]]
    result = fit(rows, clusters=2, weight_column="x1")["result"]
    traits = [profile["traits"][0] for profile in result["profiles"]]
    assert_allclose([[each["value"], each["overall"]] for each in traits], [[2, 26.5], [100, 26.5]])


def test_a_search_reports_what_it_tried(fit):
    result = fit(ROWS, clusters={"min": 2, "max": 6})["result"]
    TypeAdapter(FcmResult).validate_python(result)
    selection = result["selection"]
    assert (selection["clusters"], selection["min"], selection["max"]) == (3, 2, 6)
    assert [candidate["clusters"] for candidate in selection["candidates"]] == [2, 3, 4, 5, 6]
    assert fit(ROWS, clusters=3)["result"]["selection"] is None


@pytest.mark.parametrize("variant", [{}, {"shape": "ellipsoid"}])
def test_uniform_noise_gets_the_warning(fit, variant):
    result = fit(np.random.default_rng(0).random((300, 2)), **variant)["result"]
    assert [warning["code"] for warning in result["warnings"]] == ["no_clear_structure"]


def test_ellipsoids_are_counted_and_their_covariances_are_in_own_units(fit):
    rows, truth = parallel_groups(np.random.default_rng(0))
    rows *= [1000, 1]
    result = fit(rows, shape="ellipsoid")["result"]
    assert same_groups(result["labels"], truth)
    first = np.cov(rows[truth == 0].T)
    assert_allclose(result["covariances"][result["labels"][0]], first, rtol=0.35)


def test_far_rows_in_one_column_change_neither_the_count_nor_the_groups(fit):
    rows = ROWS.copy()
    rows[:30, 0] += np.random.default_rng(0).uniform(1e3, 1e5, 30)
    result = fit(rows, noise=True)["result"]
    TypeAdapter(FcmResult).validate_python(result)
    assert same_groups(result["labels"], [-1] * 30 + TRUTH[30:].tolist())
    assert (result["noise_rows"], sum(result["sizes"])) == (30, 270)
    assert result["outliers"] == [True] * 30 + [False] * 270


def test_a_given_noise_distance_is_where_noise_begins(fit):
    result = fit(ROWS, clusters=3, noise=2, scale="none")["result"]
    reaches = np.linalg.norm(ROWS[:, None] - result["centers"], axis=2).min(axis=1)
    assert result["parameters"]["noise"] == 2
    assert [label == -1 for label in result["labels"]] == (reaches > 2).tolist()
    [warning] = fit(ROWS, clusters=3, noise=0.01)["result"]["warnings"]
    assert warning["code"] == "mostly_noise"


@pytest.mark.parametrize(
    "variant", [{"shape": "ellipsoid"}, {"noise": True}, {"shape": "ellipsoid", "noise": True}]
)
def test_a_model_repeats_its_fit_and_estimates_a_column(client, fit, variant):
    rows = with_far_rows(ROWS, np.random.default_rng(0)).tolist()
    rows[5][0] = None
    job = fit(rows, clusters=3, stability=2, **variant)
    body = {"model": client.get(f"/v1/jobs/{job['id']}/model").json(), "data": rows}
    answer = client.post("/v1/predict", json=body).json()
    for name in ("labels", "memberships", "outliers"):
        assert answer[name] == job["result"][name]
    estimates = client.post("/v1/predict", json=body | {"target": "x1"}).json()["estimates"]
    assert np.isfinite(estimates).all()


@pytest.mark.parametrize(
    "covariances",
    [[[[1, 0], [0, 1]]], [[[1, 0]]] * 3, [[[1, 5], [0, 1]]] * 3, [[[0, 0], [0, 1]]] * 3],
)
def test_a_model_with_impossible_covariances_is_refused(client, fit, covariances):
    model = client.get(f"/v1/jobs/{fit(ROWS, clusters=3)['id']}/model").json()
    body = {"model": model | {"scaled_covariances": covariances}, "data": [[0, 0]]}
    assert "scaled_covariances" in problem(client.post("/v1/predict", json=body), 422)["detail"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"noise": 0}, "noise"),
        ({"noise": -1.5}, "noise"),
        ({"noise": "yes"}, "noise"),
        ({"shape": "cube"}, "shape"),
        ({"shape": "ellipsoid", "data": np.random.default_rng(0).random((4, 200)).tolist()}, "128"),
    ],
)
def test_bad_options_are_named(client, fields, named):
    response = client.post(FCM, json={"data": ROWS.tolist(), "clusters": 2} | fields)
    assert named in problem(response, 422)["detail"]
