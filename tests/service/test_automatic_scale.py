import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from softmeans.encoding import scaled, unscaled
from tests.kinds import KINDS
from tests.service.calling import problem, succeeded
from tests.service.tabulating import encoded, table_of

G = np.random.default_rng(0)
GROUPS = np.arange(600) % 3
PLAIN = G.normal(50, 5, 600)
MONEY = np.exp(G.normal(4 + 2 * GROUPS, 0.3)).round(2)


def features(**columns):
    return {each.name: each for each in encoded(table_of(**columns)).encoding.features}


def columns_of(rows):
    return {f"v{at}": column for at, column in enumerate(rows.T)}


@pytest.fixture
def fit(client):
    def fit(rows, route="fcm", **fields):
        return succeeded(client.post(f"/v1/cluster/{route}", json={"data": rows.tolist()} | fields))

    return fit


def test_ordinary_columns_are_standardised():
    table = table_of(bell=PLAIN, flat=G.random(600), rating=G.integers(1, 6, 600))
    assert encoded(table).encoding.features == encoded(table, scale="standard").encoding.features


def test_a_heavy_tail_takes_a_log_whatever_its_unit_and_offset():
    found = features(spend=MONEY, cents=100 * MONEY, net=MONEY - 1e6)
    spend = scaled(found["spend"], MONEY)
    assert np.corrcoef(spend, np.log(MONEY))[0, 1] > 0.99
    assert_allclose(scaled(found["cents"], 100 * MONEY), spend, atol=1e-6)
    assert_allclose(scaled(found["net"], MONEY - 1e6), spend, atol=1e-6)
    values = np.array([-1e9, -3, 0, 55.5, 1e12])
    assert_allclose(
        unscaled([found["spend"]], scaled(found["spend"], values)[:, None]).T[0], values, atol=1e-9
    )


def test_a_small_far_group_is_not_a_heavy_tail():
    assert features(x=PLAIN + 100 * (np.arange(600) < 40))["x"].log is None


def test_a_column_is_not_squeezed_by_its_groups_nor_blown_up_for_being_rare():
    found = features(
        row=G.normal(10 * GROUPS), rare=1 * (np.arange(600) % 50 == 0), even=GROUPS % 2
    )
    assert 10 * found["row"].factor > 6
    assert found["rare"].factor == pytest.approx(found["even"].factor, rel=0.1)


def test_round_figures_that_people_favour_are_not_groups():
    pressures = G.normal(130, 17, 600).round()
    heaped = np.where(G.random(600) < 0.6, pressures.round(-1), pressures)
    assert features(x=heaped)["x"].factor == pytest.approx(1 / heaped.std())


def test_a_vector_is_scaled_together_and_columns_in_their_own_units_are_not():
    vector = G.normal(size=(200, 64)) * np.geomspace(3, 1, 64)
    found = features(**columns_of(vector), price=G.normal(900, 100, 200))
    assert len({each.factor for each in found.values()}) == 2
    units = G.normal(size=(200, 64)) * 10 ** G.uniform(0, 2, 64)
    assert len({each.factor for each in features(**columns_of(units)).values()}) == 64


@pytest.mark.parametrize("route", ["fcm", "mixed", "linguistic", "spectral"])
def test_stray_cells_set_no_scale_and_win_no_cluster(fit, route):
    rows = np.column_stack([PLAIN + 40 * GROUPS, G.normal(9, 1, 600)])
    rows[[3, 77], [0, 1]] *= 1000
    result = fit(rows, route, clusters=3)["result"]
    assert adjusted_rand_score(GROUPS, result["labels"]) > 0.98
    assert [result["outliers"][row] for row in (3, 77)] == [True, True]
    assert "(3, 77)" in next(
        each["message"] for each in result["warnings"] if each["code"] == "far_rows"
    )


def test_money_is_fitted_in_logs_and_described_in_money(client, fit):
    rows = np.column_stack([MONEY, PLAIN])
    job = fit(rows, clusters=3)
    result = job["result"]
    assert result["labels"] == GROUPS.tolist()
    assert [column["transform"] for column in result["columns"]] == ["log", None]
    for group, (center, profile) in enumerate(
        zip(result["centers"], result["profiles"], strict=True)
    ):
        assert center[0] == pytest.approx(np.median(MONEY[group == GROUPS]), rel=0.1)
        assert profile["traits"][0]["value"] == pytest.approx(MONEY[group == GROUPS].mean())
    again = fit(
        rows,
        initial_centers=result["centers"],
        max_iterations=1,
        fuzzifier=result["parameters"]["fuzzifier"],
    )
    assert_allclose(again["result"]["centers"], result["centers"], rtol=1e-3)
    model = client.get(job["links"]["model"]).json()
    scored = client.post("/v1/predict", json={"model": model, "data": rows.tolist()}).json()
    assert scored["memberships"] == result["memberships"]


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_transforms_overrule_the_choice(client, fit, scale):
    rows = np.column_stack([MONEY, PLAIN - 50])
    result = fit(rows, clusters=3, scale=scale, transforms={"x0": "none", "x1": "log"})["result"]
    assert [column["transform"] for column in result["columns"]] == [None, "log"]
    body = {"data": rows.tolist(), "transforms": {"x2": "log"}}
    assert problem(client.post("/v1/cluster/fcm", json=body), 422)["code"] == "unknown_column"


def test_counts_are_compared_by_proportions_and_cosine_by_direction(client, fit):
    counts, truth = KINDS["word counts"](np.random.default_rng(1))
    for scale in "auto", "cosine":
        job = fit(counts, clusters=int(truth.max()) + 1, scale=scale)
        assert adjusted_rand_score(truth, job["result"]["labels"]) > 0.9
        scored = client.post("/v1/predict", json={"job": job["id"], "data": counts.tolist()}).json()
        assert scored["labels"] == job["result"]["labels"]
    longer = client.post("/v1/predict", json={"job": job["id"], "data": (7 * counts).tolist()})
    assert_allclose(longer.json()["memberships"], job["result"]["memberships"], atol=1e-9)


def test_profiles_that_differ_mostly_in_level_get_a_hint(fit):
    shapes = np.array([[1, 2, 4, 2, 1], [4, 2, 1, 2, 4], [1, 1, 2, 4, 4]])[GROUPS]
    result = fit(shapes * G.lognormal(4, 2, (600, 1)), clusters=3)["result"]
    assert any('`scale: "rows"`' in each["message"] for each in result["warnings"])


def test_rows_with_no_values_are_in_no_cluster_and_change_nothing(client, fit):
    rows = np.column_stack([PLAIN + 40 * GROUPS, MONEY])
    job = fit(np.vstack([rows, np.full((200, 2), None)]), clusters=3)
    alone, result = fit(rows, clusters=3)["result"], job["result"]
    assert result["labels"] == alone["labels"] + [None] * 200
    assert (result["centers"], result["sizes"]) == (alone["centers"], alone["sizes"])
    scored = client.post("/v1/predict", json={"job": job["id"], "data": [[None, None], [50, None]]})
    assert scored.json()["labels"] == [None, 0]
