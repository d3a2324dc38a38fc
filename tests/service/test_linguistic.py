"""The linguistic route, on a real server."""

import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.reference import linguistic as reference
from tests.samples import same_groups
from tests.service.calling import post_rows, problem, succeeded, warning_codes

ROUTE = "/v1/cluster/linguistic"
METHODS = pytest.mark.parametrize("method", ["anchored", "iterated"])
GROUPS = np.arange(300) % 3
B = np.random.default_rng(0).normal(size=(300, 2)) + 8 * np.eye(3, 2)[GROUPS]
RADII = np.random.default_rng(1).uniform(0.005, 0.02, B.shape)
INTERVALS = np.dstack([B - RADII, B + RADII])
TERMS = {"Small": [0, 0, 2], "about 5": [4, 5, 6], "large": {"mean": 9, "sd": 0.5}}
MIXED = [
    [1, [0, 2]],
    [[0, 1, 3], "SMALL"],
    ["small", {"mean": 1, "sd": 0.3}],
    [[0.5, 1, 1.5, 2], None],
    [[8, 9], "Large"],
    ["large", [7, 8, 9, 11]],
    [{"mean": 8, "sd": 1}, 9.5],
    [None, "About  5"],
]


def post(client, data, **fields):
    return post_rows(client, ROUTE, data, **{"clusters": 3} | fields)


def fit(client, data, **fields):
    return succeeded(post(client, data, **fields))["result"]


def upload(client, text, name="rows.csv", **options):
    form = {"options": json.dumps({"clusters": 2, **options})}
    return client.post("/v1/cluster", files={"file": (name, text)}, data=form)


def predict(client, **fields):
    response = client.post("/v1/predict", json=fields)
    assert response.status_code == 200, response.text
    return response.json()


def ends(bounds):
    return np.array([bounds["lower"], bounds["upper"]])


def finds_the_groups(result):
    return adjusted_rand_score(GROUPS, result["labels"]) == 1


def test_mixed_cells_give_the_reference_answer_in_the_users_units(client):
    options = {"scale": "none", "fuzzifier": 2, "tolerance": 1e-12, "alpha_levels": [1, 0, 0.4]}
    result = fit(client, MIXED, terms=TERMS, clusters=2, **options)
    assert result["alpha_levels"] == [0, 0.4, 1]
    assert warning_codes(result) == ["missing_values"]
    meanings = {word.lower(): cell for word, cell in TERMS.items()}
    cells = [
        [
            meanings[" ".join(cell.lower().split())] if isinstance(cell, str) else cell
            for cell in row
        ]
        for row in MIXED
    ]
    data = reference.cuts(cells, result["alpha_levels"])
    shares, means = reference.anchored_step(data, ends(result["fuzzy_centers"]), 2)
    np.testing.assert_allclose(result["memberships"], shares, atol=1e-9)
    np.testing.assert_allclose(ends(result["fuzzy_centers"]), means, atol=1e-8)
    for place, level in enumerate(zip(*data, strict=True)):
        reached = reference.reachable_memberships(*level, np.array(result["centers"]), 2)
        np.testing.assert_allclose(ends(result["fuzzy_memberships"])[:, place], reached, atol=0.01)
        _, means, _ = reference.interval_pass(level, [result["centers"]] * 2, 2)
        np.testing.assert_allclose(ends(result["center_bounds"])[:, place], means, atol=0.05)


@METHODS
def test_cuts_are_nested_and_the_trace_follows_width_and_bounds(client, method):
    result = fit(client, MIXED, terms=TERMS, clusters=2, method=method)
    assert result["alpha_levels"] == [0, 0.25, 0.5, 0.75, 1]
    for name in ("fuzzy_centers", "center_bounds", "fuzzy_memberships"):
        lower, upper = ends(result[name])
        assert (np.diff(np.concatenate([lower, upper[::-1]]), axis=0) >= 0).all()
    last = result["trace"][-1]
    assert last["objective_lower"] < last["objective_upper"]
    assert all(0 < entry["width"] <= 1 + 1e-9 and "shift" in entry for entry in result["trace"])
    assert ("widths_saturated" in warning_codes(result)) == (method == "iterated")


@METHODS
@pytest.mark.parametrize("scale", ["standard", "range", "robust", "rows", "none"])
def test_crisp_input_is_fuzzy_c_means(client, method, scale):
    rows = np.hstack([B * [1, 50], B[:, :1] - B[:, 1:]]).tolist()
    options = {"scale": scale, "tolerance": 1e-11}
    body = {"data": rows, "clusters": 3, **options}
    plain = succeeded(client.post("/v1/cluster/fcm", json=body))["result"]
    result = fit(client, rows, method=method, **options)
    assert result["labels"] == plain["labels"]
    assert np.abs(ends(result["fuzzy_centers"]) - plain["centers"]).max() < 1e-6
    assert np.abs(ends(result["fuzzy_memberships"]) - plain["memberships"]).max() < 1e-7
    assert result["validity"] == pytest.approx(plain["validity"])


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_groups_that_differ_only_in_width_are_separated_and_described(client, jitter):
    rng = np.random.default_rng(0)
    middles = 20 + jitter * rng.normal(size=B.shape)
    radii = np.array([0.5, 3, 6])[GROUPS, None] * rng.uniform(0.95, 1.05, B.shape)
    result = fit(client, np.dstack([middles - radii, middles + radii]), clusters="auto")
    assert finds_the_groups(result)
    widest = result["profiles"][result["labels"][2]]["traits"][0]
    assert widest["column"].startswith("width of x")
    assert widest["value"] == pytest.approx(12, rel=0.02)


def test_ratings_are_described_by_their_steps_and_not_by_their_widths(client):
    words = np.array(["strongly disagree", "neutral", "agree"])[GROUPS]
    profiles = fit(client, np.column_stack([words, words]), clusters=3)["profiles"]
    assert {trait["column"] for each in profiles for trait in each["traits"]} == {"x0", "x1"}


def test_width_weight_lets_width_win_over_position(client):
    rng = np.random.default_rng(0)
    middles, radii = rng.normal(size=(300, 1)), np.array([0.2, 1, 2])[GROUPS, None]
    data = np.dstack([middles - radii, middles + radii])
    assert not finds_the_groups(fit(client, data))
    assert finds_the_groups(fit(client, data, width_weight=100))


@METHODS
@pytest.mark.parametrize(
    ("data", "scale"),
    [
        (INTERVALS * 1e-8, "standard"),
        (INTERVALS * 1e-8, "none"),
        (INTERVALS + 1e9, "standard"),
        (INTERVALS + 1e9, "none"),
        (INTERVALS * [[1], [1000]], "standard"),
        (INTERVALS * 1e200, "standard"),
        (INTERVALS * 1e200, "none"),
    ],
)
def test_units_and_offsets_change_no_label(client, data, scale, method):
    result = fit(client, data, scale=scale, method=method)
    assert finds_the_groups(result)
    assert np.isfinite(ends(result["center_bounds"])).all()


def test_many_dimensions_and_many_groups_are_found(client):
    rng = np.random.default_rng(0)
    h = rng.normal(size=(600, 100)) + 0.6 * rng.normal(size=(6, 100))[np.arange(600) % 6]
    m = 2 * rng.normal(size=(1000, 8)) + rng.uniform(-100, 100, (25, 8))[np.arange(1000) % 25]
    for rows, count in ((h, 6), (m, 25)):
        result = fit(client, np.dstack([rows - 0.1, rows + 0.1]).round(3), clusters=count)
        assert adjusted_rand_score(np.arange(len(rows)) % count, result["labels"]) > 0.99
    merged = fit(client, np.dstack([h - 0.1, h + 0.1]).round(3), clusters=6, fuzzifier=2)
    assert "centers_merged" in warning_codes(merged)


def test_columns_that_tell_nothing_are_left_out_with_reasons(client):
    rows = [[*cells, [1, 2], row, f"name {row}"] for row, cells in enumerate(INTERVALS.tolist())]
    result = fit(client, rows)
    assert finds_the_groups(result)
    assert [bool(column["reason"]) for column in result["columns"]] == [
        False,
        False,
        True,
        True,
        True,
    ]


@METHODS
def test_odd_sizes_and_hard_memberships_work(client, method):
    for data, fields in [
        (INTERVALS[:, :1], {}),
        (INTERVALS[:2], {"clusters": 2}),
        (INTERVALS[:4].repeat(5, axis=1), {"clusters": 2}),
        (INTERVALS[:3].repeat(20, axis=0), {}),
        (INTERVALS, {"clusters": 200, "max_iterations": 2}),
        (INTERVALS, {"fuzzifier": 1.001}),
        (INTERVALS, {"fuzzifier": 100, "alpha_levels": [0.5]}),
    ]:
        result = fit(client, data, method=method, **fields)
        np.testing.assert_allclose(np.sum(result["memberships"], axis=1), 1)
        lower, upper = ends(result["fuzzy_memberships"])
        assert (lower.sum(axis=2) <= 1 + 1e-9).all()
        assert (upper.sum(axis=2) >= 1 - 1e-9).all()


def test_blanks_are_kept_dropped_or_refused(client):
    rows = INTERVALS.tolist()
    rows[5][1] = rows[9][0] = rows[9][1] = None
    kept = fit(client, rows)
    assert (kept["dropped_rows"], kept["fuzzy_memberships"]["upper"][0][9]) == ([9], None)
    dropped = fit(client, rows, missing="drop")
    assert dropped["dropped_rows"] == [5, 9]
    assert dropped["fuzzy_memberships"]["lower"][1][5] is None
    [fault] = problem(post(client, rows, missing="error"), 422)["errors"]
    assert (fault["row"], fault["column"]) == (5, "x1")


@METHODS
def test_the_shared_fields_apply(client, method):
    named = {"columns": ["a", "b"], "method": method}
    start = [[0, 0], [0, 8], [8, 0]]
    first = succeeded(post(client, INTERVALS, initial_centers=start, stability=3, **named))
    assert first["result"]["labels"][:3] == [2, 1, 0]
    assert first["result"]["stability"]
    aligned = fit(client, INTERVALS, align_with=first["id"], **named)
    assert aligned["labels"] == first["result"]["labels"]
    brief = fit(client, INTERVALS, max_iterations=4, tolerance=0, include_rows=False, **named)
    assert (brief["iterations"], brief["fuzzy_memberships"]) == (4, None)
    assert fit(client, INTERVALS, **named) == fit(client, INTERVALS, **named)

    weights = np.arange(300) % 2 + 1
    rows = [
        [*cells, weight] for cells, weight in zip(INTERVALS.tolist(), weights.tolist(), strict=True)
    ]
    tight = {"initial_centers": start, "tolerance": 1e-10, "method": method}
    weighted = fit(client, rows, weight_column="x2", **tight)
    repeated = fit(client, INTERVALS.repeat(weights, axis=0), **tight)
    for name in ("fuzzy_centers", "center_bounds"):
        np.testing.assert_allclose(ends(weighted[name]), ends(repeated[name]), atol=1e-6)


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ([5, 3], "points_out_of_order"),
        ([1, 3, 2], "points_out_of_order"),
        ([1, 2, 4, 3], "points_out_of_order"),
        ({"mean": 1, "sd": -1}, "bad_fuzzy_number"),
        ([1, 2, 3, 4, 5], "bad_fuzzy_number"),
        ([[1, 2], [3, 4]], "bad_fuzzy_number"),
        ("enormous", "unknown_term"),
        (True, None),
    ],
)
def test_a_faulty_cell_is_refused_with_its_row_and_column(client, cell, code):
    rows = [*MIXED[:3], [2, cell], *MIXED[3:]]
    refusal = problem(post(client, rows, columns=["a", "b"], terms=TERMS), 422, code)
    assert [(fault["row"], fault["column"]) for fault in refusal["errors"]] == [(3, "b")]
    if code == "unknown_term":
        assert all(word in refusal["detail"] for word in TERMS)


@pytest.mark.parametrize(
    ("rows", "fields", "row"),
    [
        ([[1], [2], [3], ["huge"]], {"terms": TERMS}, 3),
        ([["tiny"], ["huge"], ["huge"]], {"terms": TERMS}, 0),
        ([["low"], ["high"], ["critical"]], {}, 2),
        ([["low"], ["high"], [[200, 300]]], {}, 2),
        ([["low"], ["medium"], ["high"]], {"terms": {"low": 1, "high": 2}}, 1),
    ],
)
def test_words_are_never_guessed_at(client, rows, fields, row):
    refusal = problem(post(client, rows, clusters=2, **fields), 422, "unknown_term")
    assert refusal["errors"][0]["row"] == row


@pytest.mark.parametrize(
    "fields",
    [
        {"terms": {"big": [3, 1]}},
        {"terms": {"big": 1, "BIG": 2}},
        {"terms": {"5": [4, 5, 6]}},
        {"terms": "agreement6"},
        {"column_terms": {"nowhere": "level5"}},
        {"fuzzy_columns": {"both": ["x0", "x1"]}},
        {"alpha_levels": [0, 1.5]},
        {"alpha_levels": []},
        {"alpha_levels": 1},
        {"method": "exact"},
        {"width_weight": 0},
        {"fuzzifier": 1},
        {"clusters": 301},
    ],
)
def test_a_faulty_option_is_refused_by_name(client, fields):
    assert next(iter(fields)) in problem(post(client, INTERVALS, **fields), 422)["detail"]


def test_a_cell_too_wide_to_be_squared_is_refused(client):
    rows = [[[-1e300, 1e300], row] for row in range(4)]
    assert "'x0'" in problem(post(client, rows, features=["x0", "x1"]), 422, "not_finite")["detail"]


def test_likert_words_need_no_terms(client):
    answers = ["Strongly disagree,never", "disagree,Rarely", "AGREE,often", "agree,always"]
    job = succeeded(upload(client, "\n".join(["like,use", *answers * 3])))
    assert (job["algorithm"], job["result"]["warnings"]) == ("linguistic", [])
    assert job["result"]["parameters"]["column_terms"] == {
        "like": "agreement5",
        "use": "frequency5",
    }
    assert job["result"]["labels"] == [0, 0, 1, 1] * 3
    scored = predict(client, job=job["id"], data=[{"use": "sometimes", "like": [4, 5]}])
    assert scored["labels"] == [1]


def test_column_terms_give_codes_a_meaning(client):
    codes = {"1": [0, 0, 30], "2": [20, 50, 80], "3": [70, 100, 100]}
    job = succeeded(post(client, [[1], [2], [3], [3]], column_terms={"x0": codes}))
    np.testing.assert_allclose(job["result"]["fuzzy_centers"]["upper"][0], [[30], [80], [100]])
    assert predict(client, job=job["id"], data=[[3], [1]])["labels"] == [2, 0]


FILE_ROWS = [(1, 2, 3), (1.5, 2, 4), (0, 1, 2), (8, 9, 10), (7, 9, 9), (9, 10, 12)]


@pytest.mark.parametrize(
    ("header", "line", "options"),
    [
        ("x_lo,x_hi", "{0},{2}", {}),
        ("x_high,x_low", "{2},{0}", {}),
        ("x", '"[{0}, {2}]"', {}),
        ("x", "{0}–{2}", {}),
        ("x_a,x_b,x_c,x_d", "{0},{0},{2},{2}", {}),
        ("dawn,noon", "{0},{2}", {"fuzzy_columns": {"x": ["dawn", "noon"]}}),
        ("x_lo,x_hi,y_lo,y_hi", "{0},{2},{0},{1}", {"features": ["x"]}),
        ("x_lo,x_hi,y_lo,y_hi", "{0},{2},{0},{1}", {"exclude": ["y_lo", "y_hi"]}),
    ],
)
def test_files_give_the_answer_of_the_same_intervals_in_json(client, header, line, options):
    lines = [f"{header},name"] + [
        f"{line.format(*row)},{'uvwxyz'[n]}" for n, row in enumerate(FILE_ROWS)
    ]
    job = succeeded(upload(client, "\n".join(lines), alpha_levels=2, **options))
    expected = fit(client, [[[a, c]] for a, _, c in FILE_ROWS], clusters=2)
    assert job["result"]["features"] == ["x"]
    np.testing.assert_allclose(
        ends(job["result"]["center_bounds"]), ends(expected["center_bounds"])
    )


def test_triangle_and_gaussian_groups_and_parquet_lists_are_read(client):
    expected = ends(fit(client, [[list(row)] for row in FILE_ROWS], clusters=2)["center_bounds"])
    file = io.BytesIO()
    pl.DataFrame({"x": [list(map(float, row)) for row in FILE_ROWS]}).write_parquet(file)
    for result in (
        fit(client, FILE_ROWS, columns=["x_a", "x_b", "x_c"], clusters=2),
        succeeded(upload(client, file.getvalue(), "rows.parquet"))["result"],
    ):
        np.testing.assert_allclose(ends(result["center_bounds"]), expected)

    group = {"x": {"mean": "x1", "sd": "x0"}}
    grouped = fit(client, [row[:2] for row in FILE_ROWS], fuzzy_columns=group, clusters=2)
    cells = fit(client, [[{"mean": b, "sd": a}] for a, b, _ in FILE_ROWS], clusters=2)
    assert grouped["fuzzy_centers"] == cells["fuzzy_centers"]


def test_groups_keep_clear_of_other_columns_and_options(client):
    rows = [[a, c, b] for a, b, c in FILE_ROWS]
    named = {"columns": ["t_min", "t_max", "t"], "clusters": 2}
    assert fit(client, rows, **named)["features"] == ["t_min..t_max", "t"]
    assert fit(client, rows, exclude=["t_min"], **named)["features"] == ["t_max", "t"]
    items = fit(client, [row[::-1] for row in FILE_ROWS], columns=["q_a", "q_b", "q_c"], clusters=2)
    assert items["features"] == ["q_a", "q_b", "q_c"]


def test_reversed_rows_in_a_group_are_all_reported(client):
    refusal = problem(post(client, [[1, 2], [5, 1], [4, 3]], columns=["x_lo", "x_hi"]), 422)
    assert [(fault["row"], fault["column"]) for fault in refusal["errors"]] == [(1, "x"), (2, "x")]
    assert "'x_lo', 'x_hi'" in refusal["detail"]


def test_dates_and_ordered_levels_are_crisp(client):
    days = ["2020-01-01", "2020-01-03", "2020-01-03", "2024-06-01", "2024-06-01", "2024-06-04"]
    rows = [[[a, c], day, "SL"[a > 5]] for (a, _, c), day in zip(FILE_ROWS, days, strict=True)]
    job = succeeded(post(client, rows, clusters=2, column_types={"x1": "date", "x2": ["S", "L"]}))
    assert [center[2] for center in job["result"]["centers"]] == ["S", "L"]
    assert job["result"]["centers"][1][1].startswith("2024-0")
    assert predict(client, job=job["id"], data=rows)["labels"] == job["result"]["labels"]


def test_downloads_carry_the_bounds(client):
    job = succeeded(post(client, MIXED, terms=TERMS, clusters=2, alpha_levels=[0, 0.5]))
    download = client.get(f"/v1/jobs/{job['id']}/memberships", params={"format": "csv"})
    table = pl.read_csv(download.content)
    for end, matrices in job["result"]["fuzzy_memberships"].items():
        for level, matrix in zip(("0", "0.5"), matrices, strict=True):
            columns = [f"{end}_{cluster}_at_{level}" for cluster in range(2)]
            np.testing.assert_allclose(table[columns].to_numpy(), matrix)


@METHODS
@pytest.mark.parametrize("scale", ["standard", "rows"])
def test_predicting_the_fitted_rows_repeats_the_fit(client, method, scale):
    options = {"terms": TERMS, "method": method, "scale": scale, "max_iterations": 2}
    job = succeeded(post(client, MIXED, columns=["a", "b"], clusters=2, **options))
    model = client.get(f"/v1/jobs/{job['id']}/model").json()
    assert model["center_bounds"] == job["result"]["center_bounds"]
    shuffled = [{"extra": 1, "b": b, "a": a} for a, b in MIXED]
    for source in ({"job": job["id"], "data": MIXED}, {"model": model, "data": shuffled}):
        scored = predict(client, **source)
        assert scored["labels"] == job["result"]["labels"]
        np.testing.assert_allclose(scored["memberships"], job["result"]["memberships"])
        bounds = (ends(each["fuzzy_memberships"]) for each in (scored, job["result"]))
        np.testing.assert_allclose(*bounds, atol=1e-12)


def test_new_rows_may_come_as_groups_or_as_cells(client):
    names, flat = ["a_lo", "a_hi", "b_lo", "b_hi"], INTERVALS.reshape(300, 4).tolist()
    of_groups = succeeded(post(client, flat, columns=names))
    of_cells = succeeded(post(client, INTERVALS, columns=["a", "b"]))
    for job, source in [
        (of_groups, {"data": flat}),
        (of_groups, {"data": INTERVALS.tolist()}),
        (of_groups, {"data": INTERVALS.tolist(), "columns": ["a", "b"]}),
        (of_cells, {"data": flat, "columns": names}),
    ]:
        scored = predict(client, job=job["id"], **source)
        np.testing.assert_allclose(scored["memberships"], job["result"]["memberships"])
    far = predict(client, job=of_cells["id"], data=[[[90, 91], 0], [[-40, 40], 0], [0, 0]])
    assert far["outliers"] == [True, True, False]
    estimated = predict(client, job=of_groups["id"], data=[{"a_lo": 7, "a_hi": 9}], target="b")
    assert estimated["estimates"][0] == pytest.approx(0, abs=0.5)
    lacking = client.post("/v1/predict", json={"job": of_groups["id"], "data": [{"a": 1}]})
    assert "b_lo" in problem(lacking, 422)["detail"]


@pytest.mark.parametrize(
    "change",
    [
        {"alpha_levels": [0, 0.5, 1]},
        {"scaled_fuzzy_centers": {"lower": [[[0]], [[0]]], "upper": [[[1]], [[1]]]}},
        {"scaled_fuzzy_centers": {"lower": [[[1, 1]] * 3] * 2, "upper": [[[0, 0]] * 3] * 2}},
        {"terms": {"big": [3, 1]}},
    ],
)
def test_a_damaged_model_is_refused(client, change):
    job = succeeded(post(client, INTERVALS[:9]))
    model = client.get(f"/v1/jobs/{job['id']}/model").json() | change
    problem(client.post("/v1/predict", json={"model": model, "data": [[0, 0]]}), 422)


def test_letter_case_is_no_cause_for_a_warning_in_a_column_of_terms(client):
    data = [[word, team] for word in ("Low", "low", "high") for team in ("Red", "red")] * 5
    result = fit(client, data, columns=["level", "team"], clusters=2)
    doubts = [each["column"] for each in result["warnings"] if each["code"] == "similar_levels"]
    assert (result["features"], doubts) == (["level", "team"], ["team"])


def survey(rows=120):
    """Two groups that differ in a rating, a range and a plan, but not in `site`."""
    rng, truth = np.random.default_rng(0), np.arange(rows) % 2
    words = np.array(["strongly disagree", "disagree", "agree", "strongly agree"])
    low = (10 + 8 * truth + rng.normal(size=rows)).round(1)
    table = pl.DataFrame(
        {
            "site": rng.choice(["east", "west"], rows),
            "liked": words[2 * truth + rng.integers(2, size=rows)],
            "plan": np.array(["basic", "plus"])[truth ^ (rng.random(rows) < 0.1)],
            "hours_lo": low,
            "hours_hi": low + 2,
            "age": rng.integers(20, 40, rows) + 20 * truth,
        }
    )
    return table, truth


@pytest.mark.parametrize("options", [{}, {"method": "iterated", "clusters": 2}])
def test_ratings_ranges_numbers_and_categories_cluster_together(client, options):
    table, truth = survey()
    form = {"files": {"file": ("survey.csv", table.write_csv())}}
    job = succeeded(client.post("/v1/cluster", **form, data={"options": json.dumps(options)}))
    result, model = job["result"], client.get(job["links"]["model"]).json()
    assert job["algorithm"] == "linguistic"
    assert result["features"] == ["site", "liked", "plan", "hours", "age"]
    assert same_groups(result["labels"], truth)
    assert [center[2] for center in result["centers"]] == ["basic", "plus"]
    assert result["category_shares"][1]["plan"]["plus"] > 0.8
    is_null = [cell is None for cell in result["fuzzy_centers"]["lower"][0][0]]
    assert is_null == [True, False, True, False, False]
    assert "plan" in [trait["column"] for trait in result["profiles"][0]["traits"]]
    assert client.get(job["links"]["report"]).status_code == 200

    answer = client.post("/v1/predict", json={"model": model, "data": table.to_dicts()}).json()
    np.testing.assert_allclose(answer["memberships"], result["memberships"], atol=1e-9)
    for end, bounds in result["fuzzy_memberships"].items():
        np.testing.assert_allclose(answer["fuzzy_memberships"][end], bounds, atol=1e-9)
    request = {"data": table.to_dicts(), **result["parameters"]}
    again = succeeded(client.post("/v1/cluster/linguistic", json=request))["result"]
    np.testing.assert_allclose(again["memberships"], result["memberships"], atol=1e-4)


def test_crisp_cells_beside_a_category_have_bounds_of_no_width(client):
    request = {"data": survey()[0].select("plan", "age").to_dicts(), "clusters": 2}
    request["initial_centers"] = [["basic", 30], ["plus", 50]]
    result = succeeded(client.post("/v1/cluster/linguistic", json=request))["result"]
    for bounds in result["fuzzy_memberships"].values():
        np.testing.assert_allclose(bounds[-1], result["memberships"], atol=1e-9)
