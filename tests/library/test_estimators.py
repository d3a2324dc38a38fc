"""The estimators, by scikit-learn's own checks and in its own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import softmeans
from tests.samples import same_groups, three_groups

ROWS, TRUTH = three_groups()
FRAME = pd.DataFrame(ROWS, np.arange(len(ROWS))[::-1], ["x0", "x1"])
ESTIMATORS = {
    "fcm": softmeans.FuzzyCMeans(),
    "viewpoints": softmeans.ViewpointCMeans(viewpoints=[{"values": {"x0": 0}}]),
    "linguistic": softmeans.LinguisticCMeans(),
    "spectral": softmeans.SpectralCMeans(),
    "mixed": softmeans.MixedCMeans(),
}


@pytest.mark.parametrize("algorithm", ESTIMATORS)
def test_scikit_learns_checks_pass(algorithm):
    estimator = clone(ESTIMATORS[algorithm])
    if algorithm == "mixed":  # One check compares fits from different starts, to 1e-7.
        estimator.set_params(tol=1e-10)
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("algorithm", ESTIMATORS)
def test_an_estimator_gives_the_librarys_answer_in_a_pipeline(algorithm):
    estimator = pickle.loads(pickle.dumps(ESTIMATORS[algorithm])).set_params(n_clusters=3)
    pipeline = make_pipeline(StandardScaler(), estimator).set_output(transform="pandas")
    distances = pipeline.fit_transform(FRAME)
    assert distances.index.equals(FRAME.index)
    assert same_groups(distances.idxmin(axis=1), TRUTH)
    viewpoints = getattr(estimator, "viewpoints", None)
    scaled = pipeline[0].transform(FRAME)
    result = softmeans.cluster(scaled, 3, algorithm=algorithm, viewpoints=viewpoints)
    np.testing.assert_array_equal(estimator.memberships_, result.memberships)
    np.testing.assert_array_equal(pipeline.predict(FRAME), result.labels)


def test_a_grid_search_runs_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), softmeans.FuzzyCMeans())
    grid = {"fuzzycmeans__n_clusters": np.arange(2, 5)}
    with parallel_config("loky", idle_worker_timeout=1):
        search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2, n_jobs=2)
        search.fit(ROWS, TRUTH)
    assert search.best_estimator_[-1].n_clusters_ == 3


def test_the_score_is_minus_the_objective():
    weights = np.arange(len(ROWS)) % 4
    fitted = softmeans.FuzzyCMeans(3).fit(FRAME, sample_weight=weights)
    assert fitted.score(FRAME, sample_weight=weights) == pytest.approx(-fitted.objective_)


@pytest.mark.parametrize("estimator", [softmeans.MixedCMeans, softmeans.LinguisticCMeans])
def test_words_are_clustered_from_a_frame_or_a_list(estimator):
    frame = FRAME.assign(rating=np.array(["low", "medium", "high"])[TRUTH])
    for rows in (frame, frame.to_numpy().tolist()):
        fitted = estimator(3).fit(rows, sample_weight=np.full(len(TRUTH), 2))
        assert fitted.cluster_centers_.shape == (3, 3)
        assert same_groups(fitted.predict(rows), TRUTH)
