"""Viewpoints over HTTP: pins, intervals, evidence and coupling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.samples import three_groups
from tests.service.calling import FCM, problem, succeeded

VIEWPOINTS = "/v1/cluster/viewpoints"
# Groups at incomes of 130,000, 50,000 and 50,000, and ages of 30, 54 and 30.
PEOPLE = three_groups()[0] * [10_000, 3] + [50_000, 30]
TRUTH = three_groups()[1]
REQUEST = {"data": PEOPLE.tolist(), "columns": ["income", "age"], "clusters": 3}
PLANS = np.array(["premium", "plus", "basic"])[np.where(np.arange(300) % 10, TRUTH, 2)].tolist()
MIXED = {
    "data": [[plan, *row] for plan, row in zip(PLANS, PEOPLE.tolist(), strict=True)],
    "columns": ["plan", "income", "age"],
}


def post(client, *pins, **fields):
    viewpoints = [{"name": f"view {i}", "values": values} for i, values in enumerate(pins)]
    return client.post(VIEWPOINTS, json=REQUEST | {"viewpoints": viewpoints} | fields)


def fit(client, *pins, **fields):
    return succeeded(post(client, *pins, **fields))["result"]


def test_pins_come_back_exactly_and_the_rest_is_fitted(client):
    result = fit(client, {"income": 130_000.1}, {"age": 54.3})
    assert (result["centers"][0][0], result["centers"][1][1]) == (130_000.1, 54.3)
    assert_allclose(result["centers"], [[130_000, 30], [50_000, 54], [50_000, 30]], rtol=0.05)
    assert [each["name"] for each in result["viewpoints"]] == ["view 0", "view 1"]
    assert result["center_bounds"] is result["membership_bounds"] is None


def test_an_interval_gives_bounds_that_predict_repeats(client):
    job = succeeded(post(client, {"income": 130_000, "age": [25.1, 35.3]}))
    result = job["result"]
    lower, upper = (np.array(result["membership_bounds"][end]) for end in ("lower", "upper"))
    assert result["center_bounds"]["lower"][0] == [130_000, 25.1]
    assert result["center_bounds"]["upper"][0] == [130_000, 35.3]
    assert ((lower <= result["memberships"]) & (result["memberships"] <= upper)).all()
    assert (upper - lower).max() > 0.05

    model = client.get(job["links"]["model"]).json()
    answer = client.post("/v1/predict", json={"model": model, "data": REQUEST["data"]}).json()
    assert answer["memberships"] == result["memberships"]
    assert answer["membership_bounds"] == result["membership_bounds"]


def test_an_interval_of_no_width_is_a_number(client):
    assert fit(client, {"age": [54, 54]})["memberships"] == fit(client, {"age": 54})["memberships"]


def test_a_viewpoint_on_a_real_group_costs_nothing(client):
    result = fit(client, {"income": 130_000, "age": 30})
    (evidence,) = result["viewpoints"]
    assert evidence["supported"]
    assert evidence["cost"] < 0.02
    assert evidence["membership"] == pytest.approx(1 / 3, abs=0.02)
    assert result["warnings"] == []


@pytest.mark.parametrize("income", [90_000, 900_000], ids=["between groups", "beyond them"])
def test_a_viewpoint_where_nobody_is_gets_a_warning(client, income):
    result = fit(client, {"income": income, "age": 42})
    assert result["viewpoints"][0]["cost"] > 0.25
    assert [warning["code"] for warning in result["warnings"]] == ["unsupported_viewpoint"]


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_a_range_that_a_long_tail_makes_cheap_is_judged_by_where_its_members_are(client, scale):
    rng = np.random.default_rng(0)
    spend = np.append(rng.lognormal(5.7, 0.4, 297), [2e5, 2.5e5, 3e5])
    rows = {"data": np.column_stack([spend, PEOPLE[:, 1]]).tolist(), "columns": ["spend", "age"]}
    far = fit(client, {"spend": [2000, 6000], "age": [50, 60]}, **rows, scale=scale)
    (evidence,), warnings = far["viewpoints"], far["warnings"]
    assert not evidence["supported"]
    assert evidence["near"] < 0.05
    assert scale == "auto" or (evidence["cost"] < 0.02 and "spend" in warnings[-1]["message"])
    real = fit(client, {"spend": [200, 500], "age": [50, 60]}, **rows, scale=scale)
    assert real["viewpoints"][0]["supported"]


def test_the_empty_middle_of_two_groups_that_share_a_cluster_is_near_neither(client):
    ages = (PEOPLE[:, 1] % 6 + np.array([20, 60, 400])[TRUTH])[:, None].tolist()
    (evidence,) = fit(client, {"age": 43}, data=ages, columns=["age"], clusters=2)["viewpoints"]
    assert evidence["cost"] < 0.02
    assert (evidence["rows"], evidence["near"], evidence["supported"]) == (200, 0, False)


def test_an_open_range_moves_its_center_only_as_far_as_it_must(client):
    inside = fit(client, {"income": [100_000, None]}, {"age": [None, 40]})
    assert_allclose(inside["centers"], [[130_000, 30], [50_000, 30], [50_000, 54]], rtol=0.05)
    assert [each["supported"] for each in inside["viewpoints"]] == [True, True]
    assert inside["membership_bounds"] is None
    beyond = succeeded(post(client, {"income": [200_000.1, None]}))
    assert beyond["result"]["centers"][0][0] == 200_000.1
    assert not beyond["result"]["viewpoints"][0]["supported"]
    assert "at least 200,000.1" in client.get(beyond["links"]["report"]).text


def test_with_categories_and_no_viewpoint_the_fit_is_that_of_mixed(client):
    theirs = succeeded(client.post("/v1/cluster/mixed", json=REQUEST | MIXED))["result"]
    assert_allclose(fit(client, **MIXED)["memberships"], theirs["memberships"], atol=1e-4)


@pytest.mark.parametrize("noise", [False, True])
def test_a_level_is_pinned_beside_a_range_and_predict_repeats_it(client, noise):
    pins = {"plan": "plus", "age": [50, 58]}, {"plan": "premium"}
    job = succeeded(post(client, *pins, **MIXED, noise=noise))
    result, model = job["result"], client.get(job["links"]["model"]).json()
    assert [center[0] for center in result["centers"]] == ["plus", "premium", "basic"]
    assert result["category_shares"][1]["plan"]["premium"] == 1
    assert min(each["near"] for each in result["viewpoints"]) > 0.8
    answer = client.post("/v1/predict", json={"model": model, **MIXED}).json()
    assert_allclose(answer["memberships"], result["memberships"], atol=1e-12)
    assert client.get(job["links"]["report"]).status_code == 200


def test_a_level_that_its_members_lack_is_not_supported(client):
    result = fit(client, {"plan": "plus", "income": 130_000, "age": 30}, **MIXED)
    assert not result["viewpoints"][0]["supported"]


def test_noise_takes_the_far_rows_from_a_viewpoint(client):
    far = [[130_000 + 40_000 * step, 30 + 100 * (-1) ** step] for step in range(12)]
    rows = PEOPLE.tolist() + far
    job = succeeded(post(client, {"income": [125_000, 135_000]}, data=rows, noise=True))
    result = job["result"]
    assert result["labels"][300:] == [-1] * 12
    assert np.mean(np.equal(result["labels"][:300], np.array([0, 2, 1])[TRUTH])) > 0.98
    assert (result["noise_rows"], result["warnings"]) == (result["labels"].count(-1), [])
    assert result["centers"][0][1] == pytest.approx(30, abs=1)
    request = {"job": job["id"], "target": "age", "data": [{"income": 70_000}, {"income": 1e6}]}
    answer = client.post("/v1/predict", json=request).json()
    lower, upper = answer["estimate_bounds"].values()
    assert np.diff([lower, answer["estimates"], upper], axis=0).min() >= 0


def test_pinning_the_extremes_reaches_them_with_no_fuzzifier_given(client):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(800, 1)) + 0.4 * rng.normal(size=(800, 4))
    target = inputs.sum(axis=1) + 0.3 * rng.normal(size=800)
    table = {"columns": [*"abcdy"], "clusters": 6}
    table["data"] = np.column_stack([inputs, target])[:400].tolist()
    unseen = {"columns": [*"abcd"], "data": inputs[400:].tolist(), "target": "y"}
    in_tail = np.abs(target[400:]) > np.quantile(np.abs(target), 0.9)

    def errors(*pins, **fields):
        job = succeeded(post(client, *pins, **table, **fields))["id"]
        misses = (
            client.post("/v1/predict", json=unseen | {"job": job}).json()["estimates"]
            - target[400:]
        )
        return np.linalg.norm(misses[in_tail]), np.linalg.norm(misses)

    pins = {"y": target[:400].min()}, {"y": target[:400].max()}
    tails, overall = errors(*pins)
    assert tails < 0.8 * errors()[0]
    assert overall < errors(*pins, fuzzifier=2)[1]


def test_a_viewpoint_that_there_was_no_time_to_weigh_has_no_cost(client):
    result = fit(client, {"income": 130_000}, time_limit=1e-9, tolerance=10)
    assert result["converged"]
    assert result["viewpoints"][0]["cost"] is result["viewpoints"][0]["freed_center"] is None
    codes = [warning["code"] for warning in result["warnings"]]
    assert codes == ["no_clear_structure", "time_limit"]


def test_coupling_carries_centers_in_real_units_to_a_table_that_scales_differently(client):
    source = succeeded(client.post(FCM, json=REQUEST))
    incomes = [center[0] for center in source["result"]["centers"]]
    other = {"data": (PEOPLE[:100, ::-1] * [1, 1.5]).tolist(), "columns": ["visits", "income"]}

    def coupled(spread):
        return fit(client, **other, viewpoints_from={"job": source["id"], "spread": spread})

    def widths(result):
        return np.subtract(*(result["center_bounds"][end] for end in ("upper", "lower")))[:, 1]

    assert_allclose([center[1] for center in coupled(0)["centers"]], incomes)
    assert_allclose(widths(coupled({"income": 500})), 1000)
    assert_allclose(widths(coupled(0.5)), np.std(other["data"], axis=0)[1])


def test_the_search_leaves_room_for_every_viewpoint(client):
    result = fit(client, *({"age": age} for age in (20, 30, 40, 50, 60)), clusters="auto")
    assert result["parameters"]["clusters"] >= 5


@pytest.mark.parametrize(
    ("pins", "fields", "code", "cause"),
    [
        ([{"incme": 1}], {}, "unknown_column", "incme"),
        ([{"age": 1}], {"exclude": ["age"]}, "unused_column", "age"),
        ([{"age": [40, 30]}], {}, "reversed_interval", "age"),
        ([{"age": [None, None]}], {}, "invalid_request", "one end"),
        ([{"plan": "gold"}], MIXED, "bad_center_value", "basic"),
        ([{"plan": ["basic", "plus"]}], MIXED, "bad_center_value", "one of"),
        ([{"age": "old"}], {}, "bad_center_value", "old"),
        ([{"age": 1e300}], {}, "bad_center_value", "age"),
        ([{"age": age} for age in range(4)], {}, "too_many_viewpoints", "4 viewpoints"),
        ([{"age": 30}, {"age": [30, 30]}], {}, "identical_viewpoints", "0 and 1"),
    ],
)
def test_a_bad_viewpoint_is_named(client, pins, fields, code, cause):
    assert cause in problem(post(client, *pins, **fields), 422, code)["detail"]


def test_coupling_needs_a_shared_column(client):
    source = {"job": succeeded(client.post(FCM, json=REQUEST))["id"]}
    problem(post(client, columns=["p", "q"], viewpoints_from=source), 422, "no_shared_columns")


def test_a_pin_on_number_like_levels_comes_back_as_a_level(client):
    levels = [1, 2, 100]
    data = [[*row, levels[at % 3]] for at, row in enumerate(PEOPLE.tolist())]
    fields = {"data": data, "columns": ["income", "age", "g"], "column_types": {"g": levels}}
    job = succeeded(post(client, {"g": [1, 100]}, {"g": 1}, **fields))
    assert [center[2] for center in job["result"]["centers"][:2]] == ["2", "1"]
    assert client.get(job["links"]["report"]).status_code == 200


def test_more_viewpoints_than_rows_are_refused_whatever_the_range(client):
    pins = [{"age": age} for age in range(5)]
    response = post(client, *pins, data=REQUEST["data"][:4], clusters={"min": 2, "max": 10})
    problem(response, 422, "too_many_viewpoints")


def test_aligning_keeps_the_numbers_that_no_viewpoint_takes(client):
    first = succeeded(client.post(FCM, json=REQUEST))
    before = first["result"]["centers"]
    after = fit(client, {"income": before[2][0]}, align_with=first["id"])["centers"]
    assert_allclose(after, before[::-1], rtol=0.01)
