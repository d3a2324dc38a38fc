import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.metrics import calinski_harabasz_score

from softmeans_algorithms import fcm
from softmeans_algorithms.analysis.validity import validity
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space
from tests.reference import validity as naive
from tests.samples import three_groups


def fitted(points, clusters, **options):
    return fcm.fit(points, FitOptions(clusters, **options), Monitor())


def validity_of(points, fit):
    return validity(points, fit.centers, fit.assignment, fit.fuzzifier)


def reassigned(points, partition):
    assignment, _ = Space(points).assign(partition.centers, partition.fuzzifier)
    return replace(partition, assignment=assignment)


@pytest.mark.parametrize(
    ("rows", "columns", "clusters", "fuzzifier"),
    [(7, 1, 2, 2.0), (257, 3, 4, 1.37), (300, 9, 5, 1.25), (530, 2, 11, 3.0), (90, 2, 3, 1.001)],
)
def test_the_indices_equal_their_definitions(rows, columns, clusters, fuzzifier):
    rng = np.random.default_rng(rows)
    centers = 4 * rng.normal(size=(clusters, columns))
    data = rng.normal(size=(rows, columns)) + centers[np.arange(rows) % clusters]
    points = Points.from_rows(data)
    fit = fitted(points, clusters, fuzzifier=fuzzifier)
    expected = naive.all_indices(data, fit.centers, fit.assignment.memberships, fuzzifier)
    assert vars(validity_of(points, fit)) == pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_iris_has_its_published_indices():
    data = load_iris().data
    points = Points.from_rows(data)
    fit = fitted(points, 3, fuzzifier=2.0, tolerance=1e-10)
    found = validity_of(points, fit)
    assert found.partition_coefficient == pytest.approx(0.7833975, abs=1e-6)
    assert found.partition_entropy == pytest.approx(0.3954916, abs=1e-6)
    assert found.calinski_harabasz == pytest.approx(
        calinski_harabasz_score(data, fit.assignment.labels)
    )


def test_a_category_counts_as_its_one_hot_columns():
    data, truth = three_groups()
    codes = (truth + (np.arange(len(truth)) % 5 == 0)) % 4
    points = Points.from_columns(
        data.T, has_blanks=False, codes=[codes], level_counts=[4], code_weights=[6.0]
    )
    fit = fitted(points, 3)
    stretch = np.array([1, 1, *[3**0.5] * 4])
    dense = np.hstack([data, np.eye(4)[codes]]) * stretch
    memberships = fit.assignment.memberships
    expected = naive.all_indices(dense, fit.centers * stretch, memberships, fit.fuzzifier)
    assert vars(validity_of(points, fit)) == pytest.approx(expected)


def test_blanks_are_left_out_of_both_scatters():
    data, _ = three_groups()
    data[::7, 0] = np.nan
    points = Points.from_rows(data)
    fit = fitted(points, 3)
    means = np.array([np.nanmean(data[fit.assignment.labels == k], axis=0) for k in range(3)])
    within = np.nansum((data - means[fit.assignment.labels]) ** 2)
    between = np.nansum((data - np.nanmean(data, axis=0)) ** 2) - within
    assert validity_of(points, fit).calinski_harabasz == pytest.approx(between / 2 / (within / 297))


def test_weights_are_repeated_rows():
    data, _ = three_groups()
    repeats = np.arange(len(data)) % 4
    weighted, repeated = Points.from_rows(data, repeats), Points.from_rows(data.repeat(repeats, 0))
    fit = fitted(weighted, 3)
    expected = vars(validity_of(repeated, reassigned(repeated, fit)))
    assert vars(validity_of(weighted, fit)) == pytest.approx(expected)


def test_rows_on_their_centers_leave_only_the_variance_ratio_undefined():
    points = Points.from_rows([[0.0], [0.0], [3.0], [3.0]])
    found = validity_of(points, fitted(points, 2))
    assert (found.partition_coefficient, found.partition_entropy) == (1, 0)
    assert (found.xie_beni, found.fuzzy_silhouette, found.calinski_harabasz) == (0, 1, None)


def test_merged_centers_have_no_xie_beni():
    points = Points.from_rows(three_groups()[0])
    fit = fitted(points, 2)
    found = validity_of(points, reassigned(points, replace(fit, centers=fit.centers[[0, 0]])))
    assert (found.xie_beni, found.fuzzy_silhouette, found.least_center_distance) == (None, None, 0)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_sorted_table_is_sampled_in_little_memory(weighted, monkeypatch):
    data, truth = three_groups(80_000)
    order = np.argsort(truth)
    points = Points.from_rows(data[order], 1 + truth[order] if weighted else None)
    fit = fitted(points, 3)
    validity_of(points, fit)  # Compiling takes memory too.
    tracemalloc.start()
    sampled = validity_of(points, fit)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3e6
    monkeypatch.setattr("softmeans_algorithms.analysis.validity.VALIDITY_ROWS", points.rows)
    assert_allclose(
        [*vars(sampled).values()], [*vars(validity_of(points, fit)).values()], rtol=0.03
    )
