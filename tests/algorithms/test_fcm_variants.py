from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.fcm import variants
from softmeans_algorithms.fcm.gustafson_kessel import EllipsoidSpace, pack, unpack
from softmeans_algorithms.fcm.noise import NoisySpace
from softmeans_algorithms.fcm.variants import Variant
from tests.reference import fcm_variants as naive
from tests.samples import parallel_groups, three_groups, twenty_five_groups, with_far_rows

PLAIN, ELLIPSOIDS, NOISE, BOTH = Variant(), Variant(True), Variant(noise=True), Variant(True, True)


def fit(rows, variant, clusters, weights=None, **options):
    points = Points.from_rows(rows, weights)
    return variants.fit(points, variant, FitOptions(clusters, **options), Monitor())


def random_model(columns):
    rng = np.random.default_rng(columns)
    roots = rng.normal(size=(3, columns, 2 * columns))
    return rng.normal(size=(270, columns)), rng.normal(size=(3, columns)), roots @ roots.mT


@pytest.mark.parametrize("columns", [1, 3, 7])
@pytest.mark.parametrize("fuzzifier", [2.0, 1.37])
def test_a_noise_step_equals_the_reference(columns, fuzzifier):
    rows, centers, _ = random_model(columns)
    space, norms = NoisySpace(Points.from_rows(rows), 1.7), [np.eye(columns)] * 3
    expected, _ = naive.step(rows, centers, norms, fuzzifier, 1.7)
    assert_allclose(space.step(centers, fuzzifier).following, expected)

    distances = naive.distances(rows, centers, norms)
    shares = naive.memberships(distances, fuzzifier, 1.7)
    (memberships, labels, _), objective = space.assign(centers, fuzzifier)
    assert_allclose(memberships, shares)
    assert_array_equal(labels, np.where(distances.min(1) > 1.7**2, -1, distances.argmin(1)))
    in_noise = (1 - shares.sum(axis=1)).clip(0) ** fuzzifier * 1.7**2
    assert objective == pytest.approx((shares**fuzzifier * distances).sum() + in_noise.sum())


@pytest.mark.parametrize("columns", [1, 3, 7])
@pytest.mark.parametrize(("fuzzifier", "noise"), [(2.0, 0.0), (1.37, 0.0), (1.5, 2.5)])
def test_an_ellipsoid_step_equals_the_reference(columns, fuzzifier, noise):
    rows, centers, covariances = random_model(columns)
    norms, prior = [naive.unit_volume_norm(each) for each in covariances], covariances[0] / 9
    space = EllipsoidSpace(Points.from_rows(rows), noise, prior)
    found = space.step(pack(centers, covariances), fuzzifier)
    next_centers, next_covariances = unpack(found.following, columns)
    expected = naive.step(rows, centers, norms, fuzzifier, noise or np.inf, prior)
    assert_allclose(next_centers, expected[0])
    assert_allclose([naive.unit_volume_norm(each) for each in next_covariances], expected[1])

    assignment = variants.assign(space.points, centers, covariances, noise, fuzzifier)
    distances = naive.distances(rows, centers, norms)
    assert_allclose(
        assignment.memberships, naive.memberships(distances, fuzzifier, noise or np.inf)
    )


@pytest.mark.parametrize("blanks", [[1], [0, 3], [0, 1, 2]])
def test_a_row_with_blanks_is_measured_by_the_covariance_of_its_other_columns(blanks):
    rows, centers, covariances = random_model(4)
    rows[:, blanks] = np.nan
    seen = np.delete(np.arange(4), blanks)
    norms = [
        np.linalg.inv(np.linalg.inv(naive.unit_volume_norm(each))[np.ix_(seen, seen)])
        for each in covariances
    ]
    expected = naive.memberships(naive.distances(rows[:, seen], centers[:, seen], norms), 2.0)
    found = variants.assign(Points.from_rows(rows), centers, covariances, None, 2.0)
    assert_allclose(found.memberships, expected)


def test_fitted_ellipsoids_are_nearly_a_fixed_point_of_the_unregularised_method():
    rows, _ = parallel_groups(np.random.default_rng(0), rows=3000)
    partition, covariances, _ = fit(rows, ELLIPSOIDS, 3, fuzzifier=2.0, tolerance=1e-9)
    norms = [naive.unit_volume_norm(each) for each in covariances]
    centers, next_norms = naive.step(rows, partition.centers, norms, 2.0, ridge=0)
    assert_allclose(centers, partition.centers, atol=1e-6)
    assert_allclose(next_norms, norms, rtol=0.01)


@pytest.mark.parametrize(
    ("clusters", "columns", "rows"), [(2, 2, 200), (3, 2, 9000), (5, 2, 1000), (3, 5, 900)]
)
def test_ellipsoids_separate_parallel_groups_that_spheres_cannot(clusters, columns, rows):
    data, truth = parallel_groups(np.random.default_rng(0), clusters, columns, rows)
    spheres, ellipsoids = (fit(data, each, clusters).partition for each in (PLAIN, ELLIPSOIDS))
    assert adjusted_rand_score(truth, spheres.assignment.labels) < 0.3
    assert adjusted_rand_score(truth, ellipsoids.assignment.labels) > 0.98


@pytest.mark.parametrize(("columns", "reach"), [(16, 1.5), (30, 1.5), (48, 3)])
def test_ellipsoids_do_not_melt_together_in_many_columns(columns, reach):
    rng, truth = np.random.default_rng(0), np.arange(1000) % 5
    rows = rng.normal(size=(1000, columns)) + reach * rng.normal(size=(5, columns))[truth]
    assert adjusted_rand_score(truth, fit(rows, ELLIPSOIDS, 5).partition.assignment.labels) > 0.98


def test_a_cross_is_two_ellipsoids_with_one_center_and_no_warning():
    truth = np.arange(600) % 2
    rows = np.random.default_rng(0).normal(size=(600, 2)) * np.where(
        truth[:, None], [30, 1], [1, 30]
    )
    partition = fit(rows, ELLIPSOIDS, 2).partition
    assert adjusted_rand_score(truth, partition.assignment.labels) > 0.8
    assert partition.notices == ()


@pytest.mark.parametrize("sample", [three_groups, twenty_five_groups, lambda: three_groups(9000)])
def test_noise_keeps_far_rows_from_moving_the_centers(sample):
    rows, truth = sample()
    clusters, spoilt = truth.max() + 1, with_far_rows(rows, np.random.default_rng(0))
    clean = fit(rows, PLAIN, clusters).partition.centers
    plain, noisy = (fit(spoilt, each, clusters).partition for each in (PLAIN, NOISE))

    def moved(partition):
        return np.linalg.norm(clean[:, None] - partition.centers, axis=2).min(axis=1).mean()

    assert moved(noisy) < moved(plain) / 10
    assert (noisy.assignment.labels[len(rows) :] == -1).all()
    assert (noisy.assignment.labels[: len(rows)] == -1).mean() < 0.01


def test_ellipsoids_and_noise_work_together():
    rng = np.random.default_rng(0)
    rows, truth = parallel_groups(rng)
    labels = fit(with_far_rows(rows, rng), BOTH, 3).partition.assignment.labels
    assert adjusted_rand_score([*truth, *[-1] * 60], labels) > 0.97


@pytest.mark.parametrize("variant", [ELLIPSOIDS, NOISE, BOTH])
def test_the_objective_never_rises_even_with_blanks(variant):
    rng = np.random.default_rng(0)
    rows = rng.exponential(size=(400, 4))
    rows[rng.random(rows.shape) < 0.1] = np.nan
    partition = fit(rows, variant, 4, fuzzifier=1.5).partition
    objectives = [*(entry["objective"] for entry in partition.trace), partition.objective]
    assert len(objectives) > 8
    assert all(after <= before * (1 + 1e-12) for before, after in pairwise(objectives))


@pytest.mark.parametrize("variant", [ELLIPSOIDS, NOISE, BOTH])
def test_weights_are_repeated_rows(variant):
    rows, truth = three_groups()
    repeats = 1 + 3 * (truth == 0) * (rows[:, 1] > 0)
    options = {"initial_centers": rows[:3], "fuzzifier": 2.0, "tolerance": 1e-9}
    weighted = fit(rows, variant, 3, repeats, **options).partition
    repeated = fit(rows.repeat(repeats, axis=0), variant, 3, **options).partition
    assert_allclose(weighted.centers, repeated.centers, atol=1e-6)


@pytest.mark.parametrize("variant", [ELLIPSOIDS, NOISE, BOTH])
@pytest.mark.parametrize(
    "rows",
    [
        [[0.0], [1.0]],
        [[0.0, 1.0], [2.0, 5.0]] * 30,
        np.outer(np.arange(40), [1, 2, 0]),
        np.random.default_rng(0).normal(size=(6, 20)),
        [[0.0, 0.0]] * 9000 + [[1.0, 1.0]],
    ],
    ids=["two rows", "repeats", "a line", "wide", "one rare row"],
)
def test_flat_and_tiny_tables_give_finite_answers(rows, variant):
    partition = fit(rows, variant, 2).partition
    assert np.isfinite(partition.assignment.memberships).all()
    assert {0, 1} <= set(partition.assignment.labels.tolist())
