"""POST /v1/cluster/spectral on a real server."""

import numpy as np
import pytest
from pydantic import TypeAdapter
from sklearn.metrics import adjusted_rand_score as agreement

from benchmarks import shapes
from softmeans.schemas.spectral import SpectralResult
from tests.servers import eventually
from tests.service.calling import post_rows, problem, succeeded

ROUTE = "/v1/cluster/spectral"
VARIANTS = ["standard", "projected", "kernel"]
RINGS, RING = shapes.rings(400, np.random.default_rng(0))
GROUP = np.arange(300) % 3
GROUPS = np.random.default_rng(0).normal(size=(300, 2)) + 8 * np.eye(3, 2)[GROUP]


def send(client, rows=RINGS, **fields):
    return post_rows(client, ROUTE, rows, **fields)


def result_of(client, rows=RINGS, **fields):
    return succeeded(send(client, rows, **fields))["result"]


def model_of(client, **fields):
    job = succeeded(send(client, clusters=2, **fields))
    return job, client.get(f"/v1/jobs/{job['id']}/model").json()


def test_the_example_finds_its_two_rings(client):
    content = client.get("/openapi.json").json()["paths"][ROUTE]["post"]["requestBody"]["content"]
    example = next(iter(content["application/json"]["examples"].values()))["value"]
    result = succeeded(client.post(ROUTE, json=example))["result"]
    assert agreement(np.hypot(*np.array(example["data"]).T) > 2, result["labels"]) == 1


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_result_fits_its_schema_and_its_model_repeats_it(client, variant):
    job, model = model_of(client, variant=variant)
    result = job["result"]
    TypeAdapter(SpectralResult).validate_python(result)
    assert agreement(RING, result["labels"]) == 1
    assert result["warnings"] == []
    assert result["validity"]["fuzzy_silhouette"] > 0.9
    assert result["parameters"]["guidance"] == 30
    last = result["trace"][-1]
    assert last["objective"] == last["distance_term"] + last["guidance_term"]

    shuffled = [{"extra": 1, "x1": y, "x0": x} for x, y in RINGS.tolist()]
    for source in ({"job": job["id"]}, {"model": model}):
        answer = client.post("/v1/predict", json={**source, "data": shuffled}).json()
        assert answer["labels"] == result["labels"]
        assert answer["memberships"] == result["memberships"]


def test_outliers_are_rows_far_from_the_shapes_and_not_from_the_centers(client):
    job, _ = model_of(client)
    rows = [[1, 0], [0, 2], [0, 0], [1e50, 0]]
    answer = client.post("/v1/predict", json={"job": job["id"], "data": rows}).json()
    assert answer["outliers"] == [False, False, True, True]
    assert sum(job["result"]["outliers"]) <= 2


def test_the_projection_is_in_the_columns_own_units(client):
    rows = GROUPS * [1000, 0.01]
    result = result_of(client, rows, clusters=3, variant="projected")
    assert result["parameters"]["dimensions"] == 2
    seen = rows @ np.array(result["projection"])
    np.testing.assert_allclose(np.cov(seen.T, bias=True), np.eye(2), atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "scale"),
    [
        (GROUPS * 1e-8, "none"),
        (GROUPS + 1e9, "none"),
        (GROUPS * [1000, 1], "standard"),
        (np.column_stack([GROUPS, np.ones(300), np.arange(1, 301)]), "standard"),
    ],
    ids=["tiny", "offset", "stretched", "constant and counter"],
)
def test_units_and_idle_columns_change_no_label(client, rows, scale):
    plain = result_of(client, GROUPS, clusters=3)
    assert agreement(GROUP, plain["labels"]) == 1
    assert result_of(client, rows, clusters=3, scale=scale)["labels"] == plain["labels"]


def test_a_blank_gets_an_answer_and_a_warning(client):
    rows = GROUPS.copy()
    rows[0, 1] = np.nan
    result = result_of(client, rows, clusters=3)
    assert agreement(GROUP, result["labels"]) == 1
    assert len(result["warnings"]) == 1


def test_the_count_is_chosen_and_reported(client):
    job = succeeded(send(client, GROUPS))
    selection = TypeAdapter(SpectralResult).validate_python(job["result"])["selection"]
    assert (selection["clusters"], selection["clear_structure"]) == (3, True)
    assert max(selection["candidates"], key=lambda each: each["score"])["clusters"] == 3
    assert job["result"]["memberships"] == result_of(client, GROUPS, clusters=3)["memberships"]
    assert client.get(f"/v1/jobs/{job['id']}/report").status_code == 200


def test_an_own_embedding_decides_the_clusters_and_their_count(client):
    rows, halves = RINGS.copy(), (RINGS[:, 0] > 0).astype(int)
    rows[7, 0] = np.nan
    embedding = (5 * np.eye(2)[halves]).tolist()
    job = succeeded(send(client, rows, embedding=embedding, missing="drop", stability=2))
    result = job["result"]
    assert result["labels"] == [None if row == 7 else half for row, half in enumerate(halves)]
    assert result["graph"] is None
    assert min(result["stability"]["jaccard"]) == 1
    answer = client.post("/v1/predict", json={"job": job["id"], "data": [[-2, 0], [1, 0]]})
    assert answer.json()["labels"] == [0, 1]


def test_clusters_can_be_numbered_as_another_job_did(client):
    first = succeeded(send(client, GROUPS, initial_centers=[[8, 0], [0, 8], [0, 0]]))
    assert first["result"]["labels"] == GROUP.tolist()
    assert result_of(client, GROUPS, clusters=3, align_with=first["id"])["labels"] == GROUP.tolist()


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"fuzzifier": 2}, "fuzzifier"),
        ({"guidance": 0}, "guidance"),
        ({"neighbors": 1}, "neighbors"),
        ({"dimensions": 1}, "dimensions"),
        ({"kernel_width": 1}, "kernel_width"),
        ({"variant": "projected", "dimensions": 3}, "dimensions"),
        ({"variant": "kernel", "kernel_width": 1e9}, "kernel_width"),
        ({"clusters": 20, "landmarks": 10}, "landmarks"),
        ({"clusters": 501}, "at most 500"),
        ({"embedding": [[1, 0], [0, 1]]}, "2 rows, but the data has 400"),
        ({"embedding": [[1, 0]] * 399 + [[1]]}, "row 399"),
        ({"embedding": [[1, 1]] * 400}, "repeat"),
        ({"embedding": [[]] * 400}, "a column for each cluster"),
        ({"embedding": [[1, 0], [0, 1]] * 200, "clusters": 3}, "2 columns"),
        ({"embedding": [[1, 0], [0, 1]] * 200, "neighbors": 5}, "neighbors"),
    ],
)
def test_bad_options_are_named(client, fields, named):
    assert named in problem(send(client, **fields), 422)["detail"]


@pytest.mark.parametrize(
    ("variant", "damage"),
    [
        ("standard", lambda model: model["embedding"].pop()),
        ("standard", lambda model: model["nodes"][3].pop()),
        ("standard", lambda model: model.update(rotation=[[1, 1], [1, 1]])),
        ("standard", lambda model: model.update(strength=0)),
        ("projected", lambda model: model["projection"].pop()),
        ("kernel", lambda model: model["kernel"]["anchors"].pop()),
        ("kernel", lambda model: model["kernel"]["squared_norms"].pop()),
    ],
)
def test_a_damaged_model_is_refused(client, variant, damage):
    _, model = model_of(client, variant=variant)
    damage(model)
    response = client.post("/v1/predict", json={"model": model, "data": [[0, 1]]})
    problem(response, 422, "invalid_model")


def test_a_job_shows_its_stage_and_can_be_cancelled_in_the_eigensolver(client):
    rows = np.random.default_rng(0).normal(size=(10_000, 12)).round(2).tolist()
    response = client.post(ROUTE, params={"wait": 0}, json={"data": rows, "clusters": 300})
    job = f"/v1/jobs/{response.json()['id']}"
    eventually(lambda: client.get(job).json()["progress"].get("stage") == "embedding")
    client.post(f"{job}/cancel")
    assert client.get(job, params={"wait": 30}).json()["status"] == "cancelled"


def test_no_search_or_embedding_passes_the_servers_limit_on_clusters(start_server):
    client = start_server(max_clusters=8).client
    groups = np.arange(60) % 12
    rows = np.random.default_rng(0).normal(size=(60, 12)) + 100 * np.eye(12)[groups]
    assert len(result_of(client, rows, clusters="auto")["centers"]) <= 8
    refused = send(client, rows, clusters="auto", embedding=np.eye(12)[groups])
    problem(refused, 422, "bad_embedding")
