"""Fuzzy c-means over HTTP: published values, and the fuzzifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from tests.samples import same_groups, six_groups_in_a_hundred_columns, three_groups
from tests.service.calling import FCM, SMALL, post_rows, problem, succeeded

TEXTBOOK = {"scale": "none", "fuzzifier": 2, "tolerance": 1e-10}


def fit(client, rows, **fields):
    return succeeded(post_rows(client, FCM, rows, **fields))["result"]


def test_iris_gives_the_values_of_the_r_package_ppclust(client):
    result = fit(client, load_iris().data, clusters=3, **TEXTBOOK)
    centers = [
        [5.003966, 3.414089, 1.482816, 0.253546],
        [5.888932, 2.761069, 4.363952, 1.397315],
        [6.775011, 3.052382, 5.646782, 2.053547],
    ]
    assert_allclose(result["centers"], centers, atol=2e-6)
    assert result["objective"] == pytest.approx(60.50571, abs=1e-5)
    assert result["validity"]["partition_coefficient"] == pytest.approx(0.7833975, abs=1e-7)
    assert result["validity"]["partition_entropy"] == pytest.approx(0.3954916, abs=1e-7)
    assert result["sizes"] == [50, 60, 40]


def test_six_points_give_the_values_of_octaves_fuzzy_logic_toolkit(client):
    rows = [[2, 12], [4, 9], [7, 13], [11, 5], [12, 7], [14, 4]]
    result = fit(client, rows, clusters=2, **TEXTBOOK)
    assert_allclose(result["centers"], [[4.2023, 11.2805], [12.2859, 5.3691]], atol=1e-4)
    assert result["objective"] == pytest.approx(28.757460, abs=1e-6)
    assert result["validity"]["partition_coefficient"] == pytest.approx(0.909483, abs=1e-6)


def test_the_automatic_fuzzifier_keeps_many_columns_from_collapsing(client):
    rows, truth = six_groups_in_a_hundred_columns()
    result = fit(client, rows, clusters=6)
    assert same_groups(result["labels"], truth)
    assert np.max(result["memberships"], axis=1).mean() > 0.5
    assert result["warnings"] == []


def test_a_given_fuzzifier_that_collapses_is_reported(client):
    result = fit(client, six_groups_in_a_hundred_columns()[0], clusters=6, fuzzifier=2)
    assert "centers_merged" in [warning["code"] for warning in result["warnings"]]


def test_a_fuzzifier_near_one_is_nearly_hard(client):
    memberships = fit(client, three_groups()[0], clusters=3, fuzzifier=1.001)["memberships"]
    assert_allclose(np.max(memberships, axis=1), 1)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("fuzzifier", 1),
        ("fuzzifier", 0.5),
        ("fuzifier", 2),
        ("clusters", {"min": 4, "max": 3}),
        ("initial_centers", [[1, 2], [3, 4], [5, 6]]),
        ("initial_centers", [[1], [3]]),
    ],
)
def test_a_bad_option_is_named(client, field, value):
    assert field in problem(client.post(FCM, json=SMALL | {field: value}), 422)["detail"]
