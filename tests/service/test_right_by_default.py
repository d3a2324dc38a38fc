"""With only a file, the answer is the groups that are there, or says that there are none."""

import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.kinds import KINDS
from tests.samples import three_groups
from tests.service.calling import problem, succeeded

GEOMETRIES = {
    "round groups": ("fcm", "sphere"),
    "long parallel groups": ("fcm", "shared"),
    "crossing groups": ("fcm", "gaussian"),
    "wide crossing groups": ("fcm", "gaussian"),
    "moons": ("spectral", None),
}


def table(kind, seed=0):
    rng = np.random.default_rng(seed)
    if "crossing" not in kind:
        return KINDS[kind](rng)
    truth = np.arange(900) % 3
    rows = rng.normal(size=(900, 3)) * np.where(np.eye(3), 8, 0.2)[truth] + 14 * np.eye(3)[truth]
    columns = 120 if "wide" in kind else 6
    return rows @ rng.normal(size=(3, columns)) + 0.1 * rng.normal(size=(900, columns)), truth


@pytest.fixture
def cluster(client):
    def cluster(rows, **options):
        pl.DataFrame(rows, orient="row", nan_to_null=True).write_parquet(file := io.BytesIO())
        form = {"options": json.dumps(options)}
        return succeeded(
            client.post("/v1/cluster", files={"file": ("t.parquet", file.getvalue())}, data=form)
        )

    return cluster


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("kind", KINDS)
def test_groups_that_anyone_can_see_are_found(cluster, kind):
    rows, truth = table(kind)
    result = cluster(rows)["result"]
    assert adjusted_rand_score(truth, result["labels"]) >= 0.9
    assert "no_clear_structure" not in codes(result)


@pytest.mark.parametrize("kind", GEOMETRIES)
def test_whatever_is_chosen_is_an_ordinary_fit(client, cluster, kind):
    rows, truth = table(kind)
    given = {"clusters": 3} if "crossing" in kind else {}
    job = cluster(rows, **given)
    result, parameters = job["result"], job["result"]["parameters"]
    assert (job["algorithm"], parameters.get("shape")) == GEOMETRIES[kind]
    assert adjusted_rand_score(truth, result["labels"]) > 0.8
    assert (
        cluster(rows, clusters=parameters["clusters"])["result"]["memberships"]
        == result["memberships"]
    )

    data = {"data": rows.tolist(), "columns": result["features"]}
    again = succeeded(client.post(f"/v1/cluster/{job['algorithm']}", json=parameters | data))
    assert again["result"]["memberships"] == result["memberships"]
    model = client.get(job["links"]["model"]).json()
    scored = client.post("/v1/predict", json={"model": model} | data).json()
    assert (scored["labels"], scored["outliers"]) == (result["labels"], result["outliers"])
    np.testing.assert_allclose(scored["memberships"], result["memberships"], atol=1e-9)


def test_a_named_algorithm_or_a_fuzzifier_keeps_to_spheres(cluster):
    rows, _ = table("long parallel groups")
    for options in {"algorithm": "fcm"}, {"fuzzifier": 2}:
        assert cluster(rows, **options)["result"]["parameters"]["shape"] == "sphere"


def test_alternatives_are_finer_and_coarser(cluster):
    selection = cluster(three_groups()[0])["result"]["selection"]
    counts = [each["clusters"] for each in selection["alternatives"]]
    assert (len(counts), min(counts) < 3 < max(counts), 3 in counts) == (3, True, False)
    assert selection["alternatives"][0]["sizes"] == [200, 100]


@pytest.mark.parametrize("algorithm", ["fcm", "mixed", "linguistic", "spectral"])
@pytest.mark.parametrize("options", [{}, {"clusters": 4}, {"clusters": 4, "time_limit": 1e-6}])
def test_noise_is_called_noise_by_every_fit(cluster, algorithm, options):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    assert "no_clear_structure" in codes(cluster(rows, algorithm=algorithm, **options)["result"])


def test_shuffled_time_courses_have_fewer_core_members_than_real_ones(cluster):
    rng = np.random.default_rng(0)
    real = np.sin(np.linspace(0, 6, 17) + rng.integers(8, size=(1000, 1))) + rng.normal(
        0, 0.4, (1000, 17)
    )
    results = [
        cluster(rows, clusters=16, scale="rows")["result"]
        for rows in (real, rng.permuted(real, axis=1))
    ]
    cores = [np.mean(np.max(result["memberships"], axis=1) > 0.7) for result in results]
    assert cores[1] < 0.15 < 0.4 < cores[0]
    assert ["no_clear_structure" in codes(result) for result in results] == [False, True]


@pytest.mark.parametrize("scale", ["auto", "robust", "none"])
@pytest.mark.parametrize("clusters", [3, "auto"])
def test_far_rows_win_a_cluster_only_if_allowed(cluster, scale, clusters):
    rows, truth = three_groups()
    rows[:3] = [[900, 0], [0, -700], [5000, 5000]]
    result = cluster(rows, clusters=clusters, scale=scale)["result"]
    assert adjusted_rand_score(truth[3:], result["labels"][3:]) == 1
    assert (result["outliers"][:3], "far_rows" in codes(result)) == ([True] * 3, True)
    assert min(cluster(rows, clusters=3, scale=scale, min_share=0)["result"]["sizes"]) == 1


def test_gaussians_that_merge_are_not_chosen_and_are_reported_if_asked_for(cluster):
    rng = np.random.default_rng(0)
    flags = rng.random((120, 12)) < rng.choice([0.1, 0.9], (3, 12))[np.arange(120) % 3]
    assert min(cluster(flags * 1.0, clusters=8)["result"]["sizes"]) > 0
    asked = cluster(flags * 1.0, clusters=8, shape="shared")["result"]
    assert (min(asked["sizes"]), "centers_merged" in codes(asked)) == (0, True)


def test_min_share_sets_the_smallest_cluster_or_says_that_it_could_not(cluster):
    rows, truth = table("large and small groups")
    assert len(cluster(rows, min_share=0.04)["result"]["sizes"]) == truth.max()
    repeated = np.array([[0.0, 0]] * 50 + [[5, 1]] * 49 + [[9, 9]])
    assert "small_cluster" in codes(cluster(repeated, clusters=3)["result"])


def test_related_categories_are_not_split_into_their_combinations(client):
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    answers = np.where(rng.random((2, 300)) < 0.15, rng.integers(3, size=(2, 300)), truth)
    file = pl.DataFrame(np.array(list("abc"))[answers].tolist()).write_csv()
    assert (
        len(
            succeeded(client.post("/v1/cluster", files={"file": ("t.csv", file)}))["result"][
                "sizes"
            ]
        )
        == 3
    )


@pytest.mark.parametrize(
    "fault",
    [
        {"shares": [1]},
        {"covariances": [[[1, 0]]]},
        {"covariances": [[[1, 2], [2, 1]]]},
        {"basis": [[1]]},
    ],
)
def test_an_impossible_mixture_is_refused(client, cluster, fault):
    model = client.get(cluster(three_groups()[0], shape="gaussian")["links"]["model"]).json()
    body = {"model": model | {"mixture": model["mixture"] | fault}, "data": [[0, 0]]}
    assert problem(client.post("/v1/predict", json=body), 422)["code"] == "invalid_model"
