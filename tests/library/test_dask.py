"""One table on a Dask cluster, against the same table on one machine."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import softmeans
from softmeans.library import distributed
from tests.samples import same_groups, three_groups

ROWS, TRUTH = three_groups(6000)
ROWS = ROWS * [0.4, 30] + np.linspace(0, 1, len(ROWS))[:, None]  # No two partitions are alike.
FRAME = pd.DataFrame(ROWS, 2 * np.arange(len(ROWS)), ["a", "b"])
START = {"initial_centers": ROWS[:3], "fuzzifier": 2, "tolerance": 1e-10}


@pytest.fixture(scope="module", autouse=True)
def workers():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def _a_small_sample(monkeypatch):
    monkeypatch.setattr(distributed, "_SAMPLE_ROWS", 500)


def spread(frame, partitions=3):
    return dd.from_pandas(frame, npartitions=partitions)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": "standard"},
        {"scale": "none", "noise": 50},
        {"scale": "range", "viewpoints": [{"values": {"a": [3, 4]}}]},
    ],
    ids=str,
)
def test_the_centers_and_rows_are_those_of_one_machine(options):
    whole = softmeans.cluster(FRAME, **START, **options)
    parts = softmeans.cluster(spread(FRAME), **START, **options)
    np.testing.assert_allclose(parts.centers, whole.centers, rtol=1e-6)
    assert (parts.rows, parts.sizes) == (whole.rows, whole.sizes)
    assert parts.document.get("noise_rows") == whole.document.get("noise_rows")
    assert parts.objective == pytest.approx(whole.objective)
    pd.testing.assert_frame_equal(parts.memberships.compute(), whole.memberships, atol=1e-6)


def test_an_ellipsoid_differs_only_by_the_prior_that_the_sample_gives_it():
    options = START | {"scale": "range", "shape": "ellipsoid"}
    whole, parts = (softmeans.cluster(each, **options) for each in (FRAME, spread(FRAME)))
    np.testing.assert_allclose(parts.centers, whole.centers, rtol=1e-3)


@pytest.mark.parametrize(("missing", "feature_weights"), [("keep", "equal"), ("drop", "published")])
def test_a_blank_and_a_level_outside_the_sample_count(missing, feature_weights):
    frame = FRAME.assign(kind=np.array(["x", "y", "z", "x"])[np.arange(len(FRAME)) % 4])
    frame.iloc[4321, 2], frame.iloc[5432, 0] = "rare", np.nan
    options = START | {"initial_centers": frame[:3], "feature_weights": feature_weights}
    options |= {"missing": missing, "scale": "none"}
    whole, parts = (softmeans.cluster(each, **options) for each in (frame, spread(frame)))
    assert parts.algorithm == "mixed"
    found, expected = (each.document["category_shares"][0]["kind"] for each in (parts, whole))
    assert found == pytest.approx(expected, abs=1e-6)
    assert found["rare"] > 0
    np.testing.assert_allclose(parts.centers[["a", "b"]], whole.centers[["a", "b"]], rtol=1e-6)
    pd.testing.assert_series_equal(parts.labels.compute(), whole.labels)


def test_by_default_it_chooses_the_count_and_ignores_a_wild_cell():
    frame = FRAME.copy()
    frame.iloc[4321, 0] = 1e12
    with_an_empty_partition = spread(frame, 4).query("index >= 3000")
    result = softmeans.cluster(with_an_empty_partition)
    labels = result.labels.compute()
    assert same_groups(labels.drop(2 * 4321), np.delete(TRUTH, 4321)[1500:])
    assert result.centers["a"].max() < 10
    assert result.outliers.compute()[2 * 4321]
    for profile, size in zip(result.profiles, result.sizes, strict=True):
        assert f"({size:,} rows" in profile["description"]
        assert set(labels.iloc[profile["typical_rows"]]) == {profile["cluster"]}


@pytest.mark.parametrize("as_array", [True, False])
def test_an_estimator_takes_weights_and_answers_lazily(as_array):
    weights = np.where(np.arange(len(ROWS)) < 2000, 0, 1 + TRUTH)
    if as_array:
        rows, lazy_weights = da.from_array(ROWS, chunks=(2000, 1)), da.from_array(weights, 2000)
    else:
        rows, lazy_weights = spread(FRAME), spread(pd.Series(weights, FRAME.index))
    estimator = softmeans.FuzzyCMeans(init=ROWS[:3], fuzzifier=2, tol=1e-10, scale="none")
    centers = estimator.fit(ROWS, sample_weight=weights).cluster_centers_
    distances, score = estimator.transform(ROWS), estimator.score(ROWS)
    estimator.fit(rows, sample_weight=lazy_weights)
    np.testing.assert_allclose(estimator.cluster_centers_, centers, rtol=1e-6)
    np.testing.assert_allclose(estimator.transform(rows).compute(), distances, rtol=1e-5)
    assert estimator.score(rows) == pytest.approx(score)
    assert estimator.predict(rows).compute().shape == (len(ROWS),)


def test_a_prediction_tells_of_drift():
    model = softmeans.cluster(FRAME, 3).model
    assert model.predict(spread(FRAME / 100)).drift["drifted"]


@pytest.mark.parametrize("options", [{"algorithm": "spectral"}, {"missing": "error"}], ids=str)
def test_a_refusal_arrives_whole(options):
    frame = FRAME.copy()
    frame.iloc[4321, 0] = np.nan
    with pytest.raises(softmeans.InvalidInputError):
        softmeans.cluster(spread(frame), 3, **options)
