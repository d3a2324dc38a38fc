"""What drift tells of new rows, and what a model keeps in order to tell it."""

import json

import numpy as np
import pytest

from softmeans.methods.registry import METHODS
from tests.samples import three_groups
from tests.service.calling import FCM, post_rows, problem, succeeded, warning_codes

PREDICT = "/v1/predict"
FIRST_DAY = np.datetime64("2020-01-01")


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=rows)
    return {
        "money": np.exp(rng.normal(7 + group, 0.4)),
        "age": rng.normal(30 + 15 * group, 4),
        "price": rng.choice([10.0, 20.0, 30.0], rows),
        "joined": FIRST_DAY + rng.integers(1500, size=rows),
        "channel": rng.choice(["web", "shop", "app"], rows),
    }


def body(columns):
    cells = [each.astype(str) if each.dtype.kind == "M" else each for each in columns.values()]
    rows = zip(*(each.tolist() for each in cells), strict=True)
    return {"rows": list(rows), "columns": list(columns)}


def fit(client, columns, **options):
    return succeeded(post_rows(client, "/v1/cluster/mixed", **body(columns), clusters=3, **options))


def scored(client, job, columns, **options):
    return post_rows(client, PREDICT, **body(columns), job=job["id"], **options).json()


@pytest.fixture(scope="module")
def job(client):
    return fit(client, customers(2000, 0))


@pytest.mark.parametrize("algorithm", METHODS)
def test_every_algorithm_tells_its_own_rows_from_shifted_ones(client, algorithm):
    rows, _ = three_groups()
    job = succeeded(post_rows(client, f"/v1/cluster/{algorithm}", rows, clusters=3))
    same = post_rows(client, PREDICT, rows, job=job["id"]).json()
    assert (same["drift"]["drifted"], same["drift"]["changes"], same["warnings"]) == (False, [], [])
    shifted = post_rows(
        client, PREDICT, rows + np.array([0, rows[:, 1].std()]), job=job["id"]
    ).json()
    assert shifted["drift"]["changes"][0]["column"] == "x1"
    assert shifted["warnings"] == [{"code": "drift", "message": shifted["drift"]["summary"]}]


@pytest.mark.parametrize(
    ("column", "change", "kind", "words"),
    [
        ("money", lambda cells: cells / 100, "values", "'money' is below"),
        ("age", lambda cells: cells + cells.std(), "values", "'age' is above"),
        (
            "joined",
            lambda cells: cells + np.timedelta64(180, "D"),
            "values",
            "'joined' is after 2024-0",
        ),
        ("age", lambda cells: cells * np.nan, "blanks", "'age' is blank in 100% of the rows"),
        ("channel", lambda cells: np.char.replace(cells, "app", "fax"), "blanks", "a new level"),
        ("channel", lambda cells: np.char.replace(cells, "app", "web"), "level", "'channel' is '"),
    ],
)
def test_the_column_that_moved_is_named_first(client, job, column, change, kind, words):
    columns = customers(1000, 1)
    drift = scored(client, job, columns | {column: change(columns[column])})["drift"]
    first = drift["changes"][0]
    assert (drift["drifted"], first["kind"], first["column"]) == (True, kind, column)
    assert words in first["text"]
    assert first["text"] in drift["summary"]
    assert {each["column"] for each in drift["changes"]} <= {column, None}


@pytest.mark.parametrize(
    ("declared", "fitted", "new", "words"),
    [
        (["low", "mid", "high"], ["low", "mid", "high"], ["high"], "is 'high' or higher in 100%"),
        ("flag", ["x", None], ["x"], "'c' is ticked in 100%"),
        ("tags", ["a;b", "a", "b"], ["a", "a", "a;b", "a"], "is not ticked in 75%"),
        ({"period": 24}, [23, 0, 1], [11, 12, 13], "'c' is in one part of its cycle in 100%"),
    ],
)
def test_each_kind_of_column_is_spoken_of_in_its_own_terms(client, declared, fitted, new, words):
    def table(cells):
        return {"c": np.resize(np.array(cells, object), 240), "x": np.arange(240) * 7 % 11 / 3}

    job = fit(client, table(fitted), column_types={"c": declared})
    change = scored(client, job, table(new))["drift"]["changes"][0]
    assert change["column"] == "c"
    assert words in change["text"]


def test_the_shares_in_a_sentence_are_true_in_the_columns_own_units(client, job):
    fitted, new = customers(2000, 0), customers(1000, 1)
    change = scored(client, job, new | {"money": 3 * new["money"]})["drift"]["changes"][0]
    mark = float(change["text"].split()[3].replace(",", ""))
    assert change["fitted"] == pytest.approx((fitted["money"] > mark).mean(), abs=0.002)
    assert change["new"] == pytest.approx((3 * new["money"] > mark).mean(), abs=0.002)


def test_a_new_group_shows_in_the_distances_though_no_column_has_moved(client):
    rng = np.random.default_rng(0)
    corners = rng.choice([-1, 1], (2, 500, 1)) * np.ones(2) + rng.normal(0, 0.1, (2, 500, 2))
    job = succeeded(post_rows(client, FCM, corners[0], clusters=2))
    corners[1, :50, 0] *= -1
    changes = post_rows(client, PREDICT, corners[1], job=job["id"]).json()["drift"]["changes"]
    assert [change["kind"] for change in changes] == ["distances"]


def test_a_cluster_that_has_grown_is_named(client, job):
    columns = customers(1000, 1)
    answer = scored(
        client, job, {name: cells[columns["age"] > 53] for name, cells in columns.items()}
    )
    grown = next(each for each in answer["drift"]["changes"] if each["kind"] == "cluster")
    assert grown["new"] == pytest.approx(np.mean(np.equal(answer["labels"], grown["cluster"])))
    assert grown["new"] > grown["fitted"] + 0.3


def test_batches_like_the_fitted_rows_seldom_warn(client, job):
    sizes = [10, 20, 50, 300] * 10
    batches = (customers(rows, seed) for seed, rows in enumerate(sizes, 1))
    assert sum(scored(client, job, batch)["drift"]["drifted"] for batch in batches) <= 1


def test_a_few_rows_are_outliers_and_not_drift(client, job):
    for rows in (1, 9, 12, 200):
        columns = customers(rows, 1)
        columns["age"][:3] = 500
        answer = scored(client, job, columns)
        assert answer["outliers"][0]
        assert not answer["drift"]["drifted"]


def test_a_large_batch_does_not_warn_of_what_is_merely_significant(client, job):
    columns = customers(20_000, 1)
    columns["age"] += 0.15 * columns["age"].std()
    columns["price"] *= 1.01
    columns["money"][::50] = np.nan
    assert "drift" not in warning_codes(scored(client, job, columns))


@pytest.mark.parametrize(("factor", "drifted"), [(100, True), (0.01, True), (1.1, False)])
def test_a_change_of_units_shows_in_a_column_that_is_mostly_zero(client, factor, drifted):
    rng = np.random.default_rng(0)
    rows = rng.normal(10, 2, (2, 2000, 2))
    rows[..., 0] *= rng.random((2, 2000)) < 0.02
    job = succeeded(post_rows(client, FCM, rows[0], clusters=2))
    answer = post_rows(client, PREDICT, rows[1] * [factor, 1], job=job["id"]).json()
    assert answer["drift"]["drifted"] == drifted


def test_one_wild_cell_in_the_fit_hides_nothing(client):
    rows = np.random.default_rng(0).normal(100, 10, (2, 1000, 2))
    rows[0, 0, 0] = 1e7
    job = succeeded(post_rows(client, FCM, rows[0], clusters=3, scale="standard"))
    answer = post_rows(client, PREDICT, rows[1] / [100, 1], job=job["id"]).json()
    assert answer["drift"]["changes"][0]["column"] == "x0"


def test_rows_that_the_fit_would_drop_are_compared_as_such(client):
    columns = customers(400, 0)
    columns["age"][::4] = np.nan
    job = fit(client, columns, missing="drop")
    assert not scored(client, job, columns, missing="keep")["drift"]["drifted"]
    drift = scored(client, job, columns | {"age": columns["age"] * np.nan})["drift"]
    assert [(each["kind"], each["fitted"], each["new"]) for each in drift["changes"]] == [
        ("dropped", 0.25, 1)
    ]


def test_a_target_is_not_taken_for_a_column_gone_blank(client, job):
    columns = customers(500, 1)
    del columns["age"]
    assert not scored(client, job, columns, target="age")["drift"]["drifted"]


def test_the_baseline_is_bounded_and_holds_no_cell(client):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(12, 2100))
    options = {"clusters": 2, "scale": "none", "include_model": True, "store": False}
    model = succeeded(post_rows(client, FCM, rows, **options))["result"]["model"]
    histograms = model["baseline"]["numbers"]
    assert len(histograms) <= 1024
    cells = rows[:, 0] - model["encoding"]["features"][0]["offset"]
    assert not np.isclose(cells[:, None], histograms["x0"]).any()

    towns = {"x": rng.normal(size=3000), "town": rng.integers(300, size=3000).astype(str)}
    model = fit(client, towns, include_model=True, column_types={"town": "category"})["result"][
        "model"
    ]
    assert len(json.dumps(model["baseline"])) < 1000


@pytest.mark.parametrize(
    "damage",
    [{"distances": [1.0]}, {"clusters": [1]}, {"rows": 0}, {"numbers": {"age": [0.0] * 3}}],
)
def test_a_damaged_baseline_is_refused(client, job, damage):
    model = client.get(job["links"]["model"]).json()
    model["baseline"] |= damage
    answer = post_rows(client, PREDICT, **body(customers(20, 1)), model=model)
    assert "baseline" in problem(answer, 422, "invalid_model")["detail"]
