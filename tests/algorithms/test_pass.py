"""One fused pass against the naive formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.threads import thread_count, use_threads
from tests.reference import fcm as reference


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    count=st.sampled_from([12, 17, 255, 256, 257, 1100]),
    columns=st.integers(1, 11),
    clusters=st.integers(1, 7),
    fuzzifier=st.sampled_from([2, 1.5, 4 / 3]) | st.floats(1.05, 12),
    blanks=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_a_pass_matches_the_formulas(count, columns, clusters, fuzzifier, blanks, weighted, seed):
    rng = np.random.default_rng(seed)
    rows, centers = rng.normal(size=(count, columns)), rng.normal(size=(clusters, columns))
    rows[0] = centers[0]
    if blanks:
        rows[rng.random(rows.shape) < 0.1] = np.nan
    weights = rng.uniform(0, 3, count) if weighted else None
    squared = reference.distances(rows, centers)
    following, objective = reference.step(rows, squared, fuzzifier, weights)

    space = Space(Points.from_rows(rows, weights))
    found, (assignment, assigned) = space.step(centers, fuzzifier), space.assign(centers, fuzzifier)

    assert_allclose(found.following, following, atol=1e-8)
    assert_allclose([found.objective, assigned], objective, rtol=1e-9)
    assert_allclose(assignment.memberships, reference.memberships(squared, fuzzifier), atol=1e-9)
    assert_array_equal(assignment.labels, squared.argmin(axis=1))


@pytest.mark.parametrize("levels", [3, 40], ids=["indicators", "look-ups"])
@pytest.mark.parametrize("columns", [1, 6])
@pytest.mark.parametrize("blanks", [False, True])
def test_categories_count_as_half_their_one_hot_distance(levels, columns, blanks):
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(columns, 700)), rng.integers(-1, levels, (2, 700))
    one_hot = np.vstack([np.eye(levels), np.full(levels, np.nan)])
    shares = rng.dirichlet(np.ones(levels), (2, 4))
    centers = np.hstack([rng.normal(size=(4, columns)), *shares])
    numbers[:, 0] = centers[0, :columns]  # Its numbers' distance is 0, and its levels' is not.
    numbers[0, 1::9] = np.nan if blanks else 0
    rows = np.hstack([numbers.T, one_hot[codes[0]], one_hot[codes[1]]])
    centers[1] = np.nan_to_num(rows[(codes >= 0).all(axis=0)][2])  # And here both are.
    stretch = np.sqrt(np.repeat([1, 3 / 2, 1 / 2], [columns, levels, levels]))
    squared = reference.distances(rows * stretch, centers * stretch)
    following, objective = reference.step(rows, squared, 1.5)

    points = Points.from_columns(
        numbers, has_blanks=blanks, codes=codes, level_counts=[levels] * 2, code_weights=[3, 1]
    )
    found = Space(points).step(centers, 1.5)

    assert_allclose(found.following, following)
    assert found.objective == pytest.approx(objective)


@pytest.mark.parametrize(("fuzzifier", "expected"), [(2, [0.8, 0.2]), (3, [2 / 3, 1 / 3])])
def test_memberships_worked_by_hand(fuzzifier, expected):
    assignment, _ = Space(Points.from_rows([[1.0]])).assign(np.array([[0.0], [3.0]]), fuzzifier)
    assert_allclose(assignment.memberships[0], expected)


@pytest.mark.parametrize("columns", [2, 9])
@pytest.mark.parametrize("fuzzifier", [1.001, 1.7, 2, 100])
def test_a_row_on_two_centers_is_shared_between_them_alone(columns, fuzzifier):
    row = np.random.default_rng(0).normal(size=columns) + 1e6
    assignment, _ = Space(Points.from_rows([row])).assign(np.array([row, row + 1, row]), fuzzifier)
    assert assignment.memberships.tolist() == [[0.5, 0, 0.5]]


def test_tight_clusters_far_from_the_origin_lose_no_digits():
    rng = np.random.default_rng(0)
    rows, centers = 1e8 + rng.normal(size=(100, 9)), 1e8 + rng.normal(size=(3, 9))
    assignment, _ = Space(Points.from_rows(rows)).assign(centers, 2)
    expected = reference.memberships(reference.distances(rows, centers), 2)
    assert_allclose(assignment.memberships, expected, atol=1e-12)


def test_the_thread_count_changes_no_bit():
    rng = np.random.default_rng(0)
    space, centers = Space(Points.from_rows(rng.normal(size=(40_000, 9)))), rng.normal(size=(5, 9))
    usual, sums = thread_count(), set()
    try:
        for threads in (1, 2, 7):
            use_threads(threads)
            sums.add(space.step(centers, 1.7).sums.tobytes())
    finally:
        use_threads(usual)
    assert len(sums) == 1


@pytest.mark.parametrize("shape", [(1, 1), (257, 3), (300_001, 2)])
@pytest.mark.parametrize("order", "CF")
def test_rows_become_columns(shape, order):
    rows = np.asarray(np.random.default_rng(0).normal(size=shape), order=order)
    assert_array_equal(Points.from_rows(rows).values, rows.T, strict=True)


def wide_groups(rows=3000, columns=70, clusters=9):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(clusters, columns))
    return centers[np.arange(rows) % clusters] + rng.normal(size=(rows, columns)), centers


@pytest.mark.parametrize("fuzzifier", [1.01, 1.25, 2])
@pytest.mark.parametrize("blanks", [False, True])
def test_single_precision_gives_seven_digits(fuzzifier, blanks):
    rows, centers = wide_groups()
    rows[::7, 3] = np.nan if blanks else 0
    following, objective = reference.step(rows, reference.distances(rows, centers), fuzzifier)

    found = Space(Points.from_rows(rows), single=True).step(centers, fuzzifier)

    assert 1e-10 < np.abs(found.following - following).max() < 3e-6
    assert found.objective == pytest.approx(objective, rel=1e-6)


@pytest.mark.parametrize(
    ("factor", "offset", "weight", "stray"),
    [
        (1e-25, 0, 1, 0),
        (1e25, 0, 1, 0),
        (1, 1e4, 1, 0),
        (1, 0, 1e-50, 0),
        (1, 0, 1e50, 0),
        (1, 0, 1, 1e30),
    ],
)
def test_a_pass_that_single_precision_would_spoil_is_made_in_double(factor, offset, weight, stray):
    rows, centers = (factor * each + offset for each in wide_groups())
    rows[0] += stray
    points = Points.from_rows(rows, np.full(len(rows), weight))
    tried, exact = (Space(points, single=single).step(centers, 1.25) for single in (True, False))
    assert_array_equal(tried.sums, exact.sums)


def test_a_hard_pass_over_many_clusters_gives_their_means():
    rows, centers = wide_groups(clusters=75)
    labels = reference.distances(rows, centers).argmin(axis=1)
    means = [rows[labels == cluster].mean(axis=0) for cluster in range(75)]
    assert_allclose(Space(Points.from_rows(rows)).step(centers, 1).following, means, atol=1e-12)
