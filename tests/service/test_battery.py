"""What every algorithm must get right, asked of each over HTTP."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import TypeAdapter

from softmeans.methods.registry import METHODS
from tests.samples import same_groups, three_groups
from tests.service.calling import post_rows, problem, succeeded, warning_codes

ROWS, TRUTH = three_groups()


@pytest.fixture(params=METHODS)
def algorithm(request):
    return request.param


@pytest.fixture
def post(client, algorithm):
    return partial(post_rows, client, f"/v1/cluster/{algorithm}", clusters=3)


@pytest.fixture
def fit(post):
    return lambda rows, **fields: succeeded(post(rows, **fields))["result"]


def beside(rows, column):
    return [[*row, cell] for row, cell in zip(rows.tolist(), column, strict=True)]


def assert_sound(result):
    memberships = np.array(result["memberships"], float)
    clusters = memberships.shape[1]
    assert memberships.min() >= 0
    assert_allclose(memberships.sum(axis=1), 1)
    assert 1 / clusters - 1e-9 <= result["validity"]["partition_coefficient"] <= 1 + 1e-9
    assert np.isfinite([result["validity"]["partition_entropy"], result["objective"]]).all()


def test_the_result_is_whole_and_agrees_with_itself(fit, algorithm):
    result = fit(ROWS)
    TypeAdapter(METHODS[algorithm].result_type).validate_python(result)
    assert_sound(result)
    assert same_groups(result["labels"], TRUTH)
    assert result["labels"] == np.argmax(result["memberships"], axis=1).tolist()
    assert result["sizes"] == np.bincount(result["labels"]).tolist()
    for cluster, center in enumerate(result["centers"]):
        assert_allclose(center, ROWS[np.equal(result["labels"], cluster)].mean(axis=0), atol=0.2)
    assert result["converged"]
    assert result["warnings"] == []
    options = set(METHODS[algorithm].request_type.model_fields)
    assert options <= set(result["parameters"])


def test_the_same_request_gives_the_same_bits(fit):
    assert fit(ROWS) == fit(ROWS)


def test_the_order_of_the_rows_changes_neither_groups_nor_numbers(fit):
    assert fit(ROWS[::-1])["labels"][::-1] == fit(ROWS)["labels"]


@pytest.mark.parametrize(
    ("factor", "offset", "scale"),
    [
        (1e-8, 0, "standard"),
        (1e-8, 0, "none"),
        (1, 1e9, "standard"),
        (1, 1e9, "none"),
        ([1000, 1], 0, "standard"),
        (1e120, 0, "standard"),
    ],
)
def test_units_do_not_matter(fit, factor, offset, scale):
    assert fit(ROWS * factor + offset, scale=scale)["labels"] == fit(ROWS)["labels"]


def test_a_blank_cell_gets_an_answer_and_a_warning(fit):
    rows = ROWS.tolist()
    rows[0][1] = None
    result = fit(rows)
    assert_sound(result)
    assert same_groups(result["labels"], TRUTH)
    assert result["warnings"]


def test_a_dropped_row_is_listed_and_null(fit, algorithm):
    rows = ROWS.tolist()
    rows[7][1] = None
    result = fit(rows, missing="drop")
    TypeAdapter(METHODS[algorithm].result_type).validate_python(result)
    assert result["dropped_rows"] == [7]
    assert result["labels"].pop(7) is result["memberships"].pop(7) is None
    assert same_groups(result["labels"], np.delete(TRUTH, 7))


@pytest.mark.parametrize("column", [[5] * 300, range(1, 301), [f"c-{i:x}" for i in range(300)]])
def test_a_column_that_says_nothing_is_left_out_with_a_reason(fit, column):
    result = fit(beside(ROWS, column))
    assert result["labels"] == fit(ROWS)["labels"]
    assert result["features"] == ["x0", "x1"]
    assert result["columns"][2]["reason"]


@pytest.mark.parametrize(
    ("rows", "clusters"),
    [
        (ROWS[:, :1], 2),
        (ROWS[:2], 2),
        (ROWS.reshape(6, 100), 3),
        (np.repeat(ROWS[:3], 50, axis=0), 3),
        (ROWS, 200),
    ],
    ids=["one column", "two rows", "wide", "repeated rows", "200 clusters"],
)
def test_odd_shapes_work(fit, rows, clusters):
    result = fit(rows, clusters=clusters)
    assert_sound(result)
    assert np.shape(result["memberships"]) == (len(rows), clusters)


def awkward(kind):
    """Three groups in a table of the given kind."""
    rng, truth = np.random.default_rng(0), TRUTH[:150]
    own = np.eye(3)[truth]
    return {
        "wide": lambda: rng.normal(size=(150, 400)) + rng.normal(size=(3, 400))[truth],
        "skewed": lambda: np.exp(0.5 * rng.normal(size=(150, 3)) + 4 * own),
        "sparse": lambda: rng.random((150, 90)) < 0.01 + 0.4 * own.repeat(30, axis=1),
        "tied": lambda: 1 + 3 * own.repeat(2, axis=1) + (rng.random((150, 6)) < 0.2),
    }[kind]().astype(float)


def at_work(algorithm, rows):
    """The options without which a method would not be itself."""
    pins = [{"values": {"x0": rows[::3, 0].mean()}}]
    return {"viewpoints": pins} if algorithm == "viewpoints" else {}


@pytest.mark.parametrize("kind", ["wide", "skewed", "sparse", "tied"])
def test_awkward_tables_give_their_groups(fit, algorithm, kind):
    rows = awkward(kind)
    result = fit(rows, **at_work(algorithm, rows))
    assert_sound(result)
    assert same_groups(result["labels"], TRUTH[:150])


OWN_OPTIONS = [
    *((name, {}) for name in METHODS),
    ("fcm", {"shape": "ellipsoid"}),
    ("fcm", {"shape": "ellipsoid", "noise": True}),
    ("viewpoints", {"viewpoints": [{"values": {"x0": [0, 1]}}], "noise": True}),
    ("linguistic", {"method": "iterated"}),
    ("spectral", {"variant": "projected"}),
    ("spectral", {"variant": "kernel", "landmarks": 40}),
]


@pytest.mark.parametrize(("algorithm", "options"), OWN_OPTIONS)
def test_a_degenerate_table_gets_a_fit_or_a_reason(post, options):
    rng = np.random.default_rng(15)  # Ellipsoids meet a neighbourhood that has no shape.
    nearly_empty = ((rng.random((600, 20)) < 0.009) * rng.normal(size=(600, 20)) * 4).round(1)
    on_a_line = np.arange(30.0)[:, None] % 5 * [1, 2, 3]
    mostly_blank = np.where(rng.random((60, 4)) < 0.7, np.nan, rng.integers(2, size=(60, 4)))
    for rows in (nearly_empty, on_a_line, mostly_blank, np.eye(4)):
        response = post(rows, scale="standard", **options)
        if response.status_code != 422:
            memberships = [row for row in succeeded(response)["result"]["memberships"] if row]
            assert np.isfinite(np.array(memberships, float)).all()


@pytest.mark.parametrize(("algorithm", "options"), OWN_OPTIONS)
@pytest.mark.parametrize("clusters", ["auto", 5])
def test_sending_the_parameters_back_repeats_the_fit(fit, algorithm, options, clusters):
    rows = np.random.default_rng(1).normal(size=(120, 3)) + 3 * np.eye(3)[TRUTH[:120]]
    first = fit(rows, **at_work(algorithm, rows) | options, clusters=clusters)
    again = fit(rows, **first["parameters"])
    assert again["parameters"] == first["parameters"]
    assert_allclose(again["memberships"], first["memberships"], atol=1e-9)


def test_more_clusters_than_distinct_rows_gives_both_counts(post):
    detail = problem(post(np.repeat(ROWS[:4], 10, axis=0), clusters=7), 422)["detail"]
    assert "7" in detail
    assert "4 distinct" in detail


def test_a_transposed_table_is_told_that_rows_are_observations(post):
    assert "observations" in problem(post(ROWS.T), 422)["detail"]


def test_the_number_of_clusters_is_found(fit):
    result = fit(ROWS, clusters="auto")
    assert result["parameters"]["clusters"] == result["selection"]["clusters"] == 3
    assert fit(ROWS, clusters={"min": 4, "max": 6})["parameters"]["clusters"] in (4, 5, 6)


def test_weights_of_two_are_repeated_rows(fit, algorithm):
    weights = 1 + (np.arange(300) < 100)
    start = {"initial_centers": ROWS[:3].tolist(), "tolerance": 1e-9}
    weighted = fit(beside(ROWS, weights.tolist()), weight_column="x2", **start)
    repeated = fit(np.repeat(ROWS, weights, axis=0), **start)
    assert_allclose(weighted["centers"], repeated["centers"], atol=1e-6)


def test_initial_centers_keep_their_order(fit):
    assert fit(ROWS, initial_centers=ROWS[:3].tolist())["labels"] == TRUTH.tolist()


def test_aligning_keeps_an_earlier_jobs_numbers(post, fit):
    earlier = succeeded(post(ROWS, initial_centers=ROWS[:3].tolist()))["id"]
    assert fit(ROWS * 1.1, align_with=earlier)["labels"] == TRUTH.tolist()


def test_clear_clusters_are_stable(fit):
    assert min(fit(ROWS, stability=3)["stability"]["jaccard"]) > 0.95


def test_stability_leaves_out_rows_of_no_weight(fit):
    rows = beside(three_groups()[0][:24], [1] * 6 + [0] * 18)
    result = fit(rows, clusters=2, weight_column="x2", stability=True)
    assert result["stability"]["rows"] == 3


@pytest.mark.parametrize(("algorithm", "options"), OWN_OPTIONS)
def test_the_time_limit_returns_the_best_so_far(fit, options):
    result = fit(ROWS, time_limit=1e-9, tolerance=0, max_iterations=1000, **options)
    assert result["iterations"] == 1
    if "noise" not in options:
        assert_sound(result)
    assert "time_limit" in warning_codes(result)


def test_a_tolerance_of_zero_runs_exactly_max_iterations(fit):
    assert fit(ROWS, tolerance=0, max_iterations=7)["iterations"] == 7


def test_per_row_arrays_are_whole_or_null(fit):
    result = fit(ROWS, include_rows=False)
    assert result["labels"] is result["memberships"] is result["outliers"] is None


@pytest.mark.parametrize("source", ["job", "model"])
def test_predicting_the_fitted_rows_gives_the_fit(client, post, source):
    job = succeeded(post(ROWS, columns=["a", "b"]))
    model = job["id"] if source == "job" else client.get(job["links"]["model"]).json()
    rows = [{"note": "extra", "b": b, "a": a} for a, b in [*ROWS.tolist(), (500, -500)]]

    answer = client.post("/v1/predict", json={source: model, "data": rows}).json()

    assert answer["labels"][:-1] == job["result"]["labels"]
    assert_allclose(answer["memberships"][:-1], job["result"]["memberships"], atol=1e-9)
    assert sum(answer["memberships"][-1]) == pytest.approx(1)
    assert answer["outliers"][-1]
    assert sum(answer["outliers"]) < 10


def test_a_model_estimates_one_column_from_the_others(client, post):
    job = succeeded(post(ROWS))["id"]
    request = {"job": job, "data": [{"x0": 8}], "target": "x1"}
    answer = client.post("/v1/predict", json=request).json()
    assert answer["estimates"] == pytest.approx([0], abs=0.5)
    assert len(answer["rules"]) == 3
