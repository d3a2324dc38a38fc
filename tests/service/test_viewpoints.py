"""Viewpoints over HTTP: pins, intervals, evidence and coupling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.samples import three_groups
from tests.service.calling import FCM, problem, succeeded

VIEWPOINTS = "/v1/cluster/viewpoints"
# Groups at incomes of 130,000, 50,000 and 50,000, and ages of 30, 54 and 30.
PEOPLE = three_groups()[0] * [10_000, 3] + [50_000, 30]
REQUEST = {"data": PEOPLE.tolist(), "columns": ["income", "age"], "clusters": 3}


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
