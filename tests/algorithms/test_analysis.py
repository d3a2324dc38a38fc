"""Numbering, outlier limits and stability."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from softmeans_algorithms import fcm
from softmeans_algorithms.analysis.stability import stability
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, aligned_with
from softmeans_algorithms.core.outliers import outlier_limits
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, FitError
from tests.samples import three_groups

NAN = np.nan


@pytest.mark.parametrize(
    ("reference", "centers", "expected"),
    [
        ([9, 0, 5], [0.2, 5.1, 8], [8, 0.2, 5.1]),
        ([1, 0], [0.6, 2], [2, 0.6]),  # Nearest first would give 0.6 the number 0.
        ([9, 0], [7, 0.1, 3, 9.1], [9.1, 0.1, 3, 7]),
        ([9, 20, 5, 0], [0.1, 5.1, 9.1], [9.1, 0.1, 5.1]),
    ],
)
def test_centers_take_their_partners_numbers(reference, centers, expected):
    centers = np.array(centers, float)[:, None]
    order = aligned_with(np.array(reference, float)[:, None])(centers)
    assert centers[order, 0].tolist() == expected


def test_coordinates_that_the_reference_lacks_play_no_part():
    order = aligned_with(np.array([[NAN, 5], [NAN, 0]]))(np.array([[0, 0.1], [100, 4]]))
    assert order.tolist() == [1, 0]


def assignment_of(labels, distances, clusters):
    memberships = np.zeros((len(labels), clusters))
    return Assignment(memberships, np.array(labels, np.int32), np.array(distances, np.float32))


def test_the_limit_is_tukeys_fence_even_for_a_rare_cluster_among_outliers():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, -1], [200_000, 101, 500])
    distances = rng.random(len(labels)) * np.where(labels == 1, 30, 1)
    distances[:2000] = distances[-500:] = 1e6
    quartiles = [np.quantile(distances[labels == k], [0.25, 0.75]) for k in range(2)]
    expected = [upper + 3 * (upper - lower) for lower, upper in quartiles]
    assert_allclose(outlier_limits(assignment_of(labels, distances, 2)), expected, rtol=0.1)


def test_a_lone_row_or_an_empty_cluster_borrows_the_usual_limit():
    limits = outlier_limits(assignment_of([0] * 100 + [1], [*np.linspace(0, 1, 100), 0], 3))
    assert_allclose(limits, limits[0], rtol=0.02)


def labels_of(points, clusters, seed=0):
    return fcm.fit(points, FitOptions(clusters, seed=seed), Monitor()).assignment


def test_true_clusters_survive_and_the_parts_of_a_split_one_do_not():
    rows = np.random.default_rng(0).normal(size=(600, 5))
    rows[:150] += 9
    points = Points.from_rows(rows)

    def refit(chosen, seed):
        return labels_of(points.take(chosen), 4, seed).labels

    found = stability(labels_of(points, 4).labels, 4, refit, 10, 0, Monitor())
    assert (found.jaccard[3], found.recovered[3], found.dissolved[3]) == (1, 1, 0)
    assert (found.jaccard[:3] < 0.75).all()
    assert "0, 1, 2." in found.notices[0].message


def test_similarity_is_jaccards_and_noise_rows_match_nothing():
    original = assignment_of([0] * 5000 + [1] * 5000, np.zeros(10_000), 3)

    def refit(chosen, seed):
        return np.where(chosen < 7500, 1, -1).astype(np.int32)

    found = stability(original.labels, 3, refit, 4, 0, Monitor())
    assert_allclose(found.jaccard, [2 / 3, 1 / 4, NAN], atol=0.02)


def test_a_resample_that_cannot_be_fitted_dissolves_every_cluster():
    def refit(chosen, seed):
        raise FitError("too_many_clusters", "")

    found = stability(
        labels_of(Points.from_rows(three_groups()[0]), 3).labels, 3, refit, 3, 0, Monitor()
    )
    assert found.dissolved.tolist() == [1, 1, 1]
