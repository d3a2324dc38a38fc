"""Whole fits of fuzzy c-means: starts, fuzzifier, acceleration and the ways to stop."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor, StoppedError
from softmeans_algorithms.core.options import FitOptions, as_fitted
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import FitError
from softmeans_algorithms.core.space import Space
from tests.reference import fcm as reference
from tests.samples import same_groups, three_groups, twenty_five_groups


def fit(rows, clusters, monitor=None, weights=None, **options):
    points = Points.from_rows(rows, weights)
    return fcm.fit(points, FitOptions(clusters, **options), monitor or Monitor())


@pytest.mark.parametrize("fuzzifier", [1.3, 2, 2.6])
def test_it_converges_where_the_naive_loop_does(fuzzifier):
    rows, _ = three_groups()
    start, weights = rows[:3] + 1, np.linspace(0.1, 2, len(rows))
    rows[5::17, 0] = np.nan
    centers, memberships = reference.fit(rows, start, fuzzifier, weights)
    options = {"initial_centers": start, "tolerance": 1e-10, "numbering": as_fitted}

    found = fit(rows, 3, weights=weights, fuzzifier=fuzzifier, **options)

    assert found.converged
    assert_allclose(found.centers, centers, atol=1e-7)
    assert_allclose(found.assignment.memberships, memberships, atol=1e-7)


def test_acceleration_saves_passes_and_the_objective_never_rises():
    rows = np.random.default_rng(1).uniform(size=(500, 2))
    found = fit(rows, 7, fuzzifier=2, initial_centers=rows[:7])

    space, plain = Space(Points.from_rows(rows)), rows[:7]
    for _ in range(found.iterations):
        objective, *_, plain, _ = space.step(plain, 2)
    objectives = np.array([entry["objective"] for entry in found.trace])
    assert found.converged
    assert found.objective < objective
    assert (np.diff(objectives) <= 1e-12 * objectives[0]).all()


def test_many_groups_are_all_found_from_any_seed():
    rows, truth = twenty_five_groups()
    for seed in range(25):
        assert same_groups(fit(rows, 25, seed=seed).assignment.labels, truth)


@pytest.mark.parametrize(("clusters", "columns", "gap"), [(49, 2, 4.5), (60, 96, 12)])
def test_touching_or_wide_groups_each_get_a_center_from_any_seed(clusters, columns, gap):
    rng = np.random.default_rng(0)
    grid = np.indices((7, 7)).reshape(2, -1).T
    means = gap * (grid if columns == 2 else np.eye(clusters, columns) / 2**0.5)
    rows = means.repeat(50, axis=0) + rng.normal(size=(50 * clusters, columns))
    for seed in range(10):
        gaps = np.linalg.norm(fit(rows, clusters, seed=seed).centers[:, None] - means, axis=2)
        assert gaps.min(axis=0).max() < gap / 2.5


@pytest.mark.parametrize("columns", [3, 6, 20])
def test_small_groups_keep_their_centers_beside_a_large_one(columns):
    truth = np.arange(4).repeat([1700, 160, 100, 40])
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(size=(len(truth), columns))
        labels = fit(noise + 9 * np.eye(4, columns, -1)[truth], 4, seed=seed).assignment.labels
        assert_allclose(np.sort(np.bincount(labels)), [40, 100, 160, 1700], atol=5)


@pytest.mark.parametrize("rows", [200, 9000])
def test_the_resolved_options_repeat_the_fit(rows):
    data = np.random.default_rng(0).normal(size=(rows, 12))
    first = fit(data, 9)
    again = fit(data, 9, restarts=first.restarts, fuzzifier=first.fuzzifier)
    assert np.array_equal(again.assignment.memberships, first.assignment.memberships)


def test_the_better_of_two_stable_starts_is_taken():
    # Joining the first two groups is stable, but joining the last two is better.
    uneven = np.resize([[0.0], [1.0], [1.9]], (90, 1))
    for seed in range(20):
        assert fit(uneven, 2, seed=seed).assignment.labels[:3].tolist() == [0, 1, 1]


def test_a_small_distant_group_survives_the_sampling():
    rows, truth = three_groups(200_000)
    rows[:5], truth[:5] = rows[:5] + 2000, 3
    labels = fit(rows, 4).assignment.labels
    assert set(np.flatnonzero(labels == labels[0])) == set(range(5))
    assert np.bincount(labels).max() < 0.34 * len(rows)


def test_rare_rows_that_the_sample_misses_still_count_as_distinct():
    rows = np.resize([[-1.0], [1.0]], (100_000, 1))
    rows[777] = 0
    assert sorted(np.bincount(fit(rows, 3).assignment.labels)) == [1, 49_999, 50_000]


def test_more_clusters_than_distinct_rows_gives_both_counts():
    with pytest.raises(FitError, match=r"is 5.*only 3 distinct"):
        fit(np.resize([[1.0, 2.0], [3.0, 4.0], [5.0, 0.0]], (9000, 2)), 5)


def test_a_tolerance_of_zero_runs_every_iteration_without_complaint():
    found = fit(three_groups()[0], 3, tolerance=0, max_iterations=40)
    assert (found.iterations, found.notices) == (40, ())


def test_running_out_of_iterations_is_reported():
    found = fit(three_groups()[0], 3, max_iterations=1)
    assert not found.converged
    assert [notice.code for notice in found.notices] == ["not_converged"]


def test_the_stop_flag_ends_the_fit():
    monitor = Monitor()
    monitor.stop()
    with pytest.raises(StoppedError):
        fit(three_groups()[0], 3, monitor)


def test_memory_beyond_the_output_does_not_grow_with_the_clusters():
    points = Points.from_rows(np.random.default_rng(0).normal(size=(200_000, 2)))

    def beyond_the_output(clusters):
        tracemalloc.start()
        found = fcm.fit(points, FitOptions(clusters, restarts=1, max_iterations=2), Monitor())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak - found.assignment.memberships.nbytes

    assert beyond_the_output(40) - beyond_the_output(10) < 8 * points.rows


def test_a_wide_fit_starts_in_single_precision_and_ends_in_double():
    rng = np.random.default_rng(0)
    rows = 0.5 * rng.normal(size=(8, 256))[np.arange(8200) % 8] + rng.normal(size=(8200, 256))
    rows = rows.astype(np.float32)
    exact = fit(rows.astype(np.float64), 8, tolerance=1e-10)
    following = Space(Points.from_rows(rows.astype(np.float64))).step(
        exact.centers, exact.fuzzifier
    )
    objectives = np.array([entry["objective"] for entry in exact.trace])
    assert_allclose(following.following, exact.centers, atol=1e-9)
    assert (np.diff(objectives) <= 1e-8 * objectives[0]).all()

    assert Points.from_rows(rows).is_single
    single = fit(rows, 8)
    assert single.converged
    assert_allclose(single.assignment.memberships, exact.assignment.memberships, atol=1e-4)
