"""Large, wide tables of float32: how they are kept, and their default fit."""

import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from softmeans.limits import Limits
from softmeans.tables import table_from_frame
from tests.samples import same_groups
from tests.service.calling import FCM, post_rows, succeeded

ROWS, COLUMNS, GROUPS = 11_000, 256, 40
TRUTH = np.arange(ROWS) % GROUPS


@pytest.fixture(scope="module")
def vectors():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(GROUPS, COLUMNS))[TRUTH] + 1.5 * rng.normal(size=(ROWS, COLUMNS))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def test_float32_is_kept_only_where_nothing_is_lost(vectors):
    lists = pl.DataFrame({"vector": vectors, "year": 2000 + TRUTH})
    finer = lists.with_columns(price=pl.col("year") + 0.1)
    for frame, precision in ((vectors, "f4"), (lists, "f4"), (finer, "f8"), (vectors[:99], "f8")):
        numbers = table_from_frame(frame, Limits()).numbers
        assert numbers.dtype == precision
        assert_array_equal(numbers[:COLUMNS].T, vectors[: len(frame)])


@pytest.fixture(scope="module")
def fit(server, vectors):
    file = io.BytesIO()
    np.save(file, vectors)
    stored = server.client.post("/v1/datasets", files={"file": ("v.npy", file.getvalue())})
    request = {"dataset": stored.json()["id"], "include_rows": True}
    return lambda **fields: succeeded(server.client.post(f"{FCM}?wait=100", json=request | fields))


def test_the_default_fit_finds_every_group_in_a_few_passes_and_repeats(fit, client, vectors):
    job = fit(clusters=GROUPS)
    result, parameters = job["result"], job["result"]["parameters"]
    assert same_groups(result["labels"], TRUTH)
    assert result["converged"]
    assert result["iterations"] < 8
    assert parameters["fuzzifier"] > 1.03
    assert parameters["tolerance"] == pytest.approx((GROUPS / ROWS) ** 0.5 / 10, rel=0.01)

    resolved = {name: parameters[name] for name in ("fuzzifier", "restarts", "tolerance")}
    assert fit(clusters=GROUPS, **resolved)["result"]["memberships"] == result["memberships"]
    path = f"/v1/jobs/{job['id']}/memberships"
    stored = np.load(io.BytesIO(client.get(path, params={"format": "npy"}).content))
    assert_array_equal(stored, result["memberships"], strict=True)
    few = post_rows(client, "/v1/predict", vectors[:50], job=job["id"]).json()
    assert_allclose(few["memberships"], result["memberships"][:50], atol=1e-5)


def test_no_kind_of_fit_compiles_after_the_warm_up(tmp_path, vectors):
    np.save(tmp_path / "v.npy", vectors.reshape(-1, 32))
    script = """
import numpy, softmeans, sys
from softmeans.operations.warm_up import warm_rare_passes, warm_up
from softmeans_algorithms.core import compiled
warm_up()
warm_rare_passes()
compiled.load = None
for options in {"noise": True}, {"scale": "robust"}, {"algorithm": "mixed"}:
    softmeans.cluster(numpy.load(sys.argv[1]), 3, max_iterations=2, **options)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "v.npy"], check=True)
