"""The interval arithmetic, against enumeration."""

import numpy as np
import pytest

from softmeans_algorithms.core import threads
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.linguistic.bounds import IntervalPass
from softmeans_algorithms.linguistic.cuts import PARTS, Cuts, FuzzyRows, cut
from softmeans_algorithms.linguistic.karnik_mendel import outermost_means
from softmeans_algorithms.linguistic.memberships import Workspace
from tests.reference import linguistic as reference

LEVELS = (0.0, 0.4, 1.0)


def random_numbers(rng, rows, columns, width):
    """Trapezoids with Gaussian flanks, as rows × columns × parts."""
    corners = rng.normal(size=(rows, columns, 1)) + width * rng.random((rows, columns, 4)).cumsum(2)
    return np.dstack([corners, width * rng.random((rows, columns)) / 3])


def as_rows(numbers, weights=None):
    values = np.ascontiguousarray(numbers.reshape(len(numbers), -1).T)
    parts = np.arange(len(values)).reshape(-1, PARTS)
    return FuzzyRows.of(Points.from_rows(values.T, weights), parts)


def one_pass(numbers, centers, fuzzifier, weights=None, near=False, narrowed=False):
    rows, clusters = as_rows(numbers, weights), centers.lower.shape[1]
    run = IntervalPass(rows, LEVELS, np.empty((clusters, 0)), fuzzifier, Monitor(), narrowed)
    return run(centers, keep_rows=True, near=near)


def at(cuts, place):
    return cuts.lower[place], cuts.upper[place]


def assert_matches(bounds, numbers, centers, *settings, **choices):
    for place in range(len(LEVELS)):
        data = at(cut(numbers, LEVELS), place)
        shares, means, objective = reference.interval_pass(
            data, at(centers, place), *settings, **choices
        )
        np.testing.assert_allclose(at(bounds.memberships, place), shares, rtol=1e-9, atol=1e-200)
        np.testing.assert_allclose(at(bounds.centers, place), means, atol=1e-8)
        np.testing.assert_allclose(bounds.objective[place], objective, rtol=1e-9)


def bound_mean(lower, upper, least, most, start=0.0):
    ends = np.array([[np.negative(lower), upper]], float)
    work = Workspace(ends, np.array([[least, most]], float), len(lower), 1, False)
    negated, high = outermost_means(work, np.array([[-start, start]]), near=False)[0]
    return -negated, high


def test_karnik_mendel_gives_the_worked_examples():
    assert bound_mean([1, 2], [4, 3], [0, 0.36], [0.16, 1]) == pytest.approx((1.69, 3.31), abs=5e-3)
    values, least, most = [1, 2, 3, 4, 5], [0.6, 0.5, 0.65, 0.2, 0.3], [0.9, 0.7, 0.8, 0.4, 0.75]
    assert bound_mean(values, values, least, most) == pytest.approx((2.382, 3.069), abs=5e-4)


@pytest.mark.parametrize("start", [-100.0, 5.0, 100.0])
def test_a_faint_weight_still_counts_when_all_others_can_be_zero(start):
    values = [5, 5, 6, 4, 9]
    found = bound_mean(values, values, [0] * 5, [1, 1, 1e-40, 1e-40, 0], start)
    assert found == pytest.approx((4, 6))


def test_a_center_that_no_row_pulls_on_stays_put():
    assert bound_mean([1, 2], [3, 4], [0, 0], [0, 0], start=7.0) == (7, 7)


@pytest.mark.parametrize("fuzzifier", [1.1, 1.5, 2, 2.7])
@pytest.mark.parametrize("seed", range(8))
def test_bounds_equal_enumeration(seed, fuzzifier):
    rng = np.random.default_rng(seed)
    rows, columns, clusters = rng.integers(3, 9), rng.integers(1, 4), rng.integers(1, 5)
    width = rng.choice([0.01, 0.1, 0.6])
    numbers = random_numbers(rng, rows, columns, width)
    numbers[0, 0] = np.nan if seed % 2 else numbers[0, 0]
    centers = cut(random_numbers(rng, clusters, columns, width / 2), LEVELS)
    weights = rng.uniform(0.5, 3, rows)
    assert_matches(
        one_pass(numbers, centers, fuzzifier, weights), numbers, centers, fuzzifier, weights
    )


@pytest.mark.parametrize("near", [False, True])
def test_bounds_on_many_rows_equal_trying_every_switch(near):
    rng = np.random.default_rng(0)
    numbers = random_numbers(rng, 4500, 2, 0.1)
    numbers[::7, 1] = np.nan
    centers = cut(random_numbers(rng, 2, 2, 0.05), LEVELS)
    bounds = one_pass(numbers, centers, 2, near=near)
    assert_matches(bounds, numbers, centers, 2, bound_mean=reference.mean_bounds_by_sorting)


def test_zero_distances_take_their_limits():
    intervals = np.array([[0, 0], [0, 1], [-1, 4], [3, 3], [1, 2]], float)
    numbers = np.dstack([*intervals.T[[0, 0, 1, 1]], np.zeros(5)]).swapaxes(0, 1)
    centers = Cuts.crisp(np.array([[0.0], [0.0], [3.0]]), len(LEVELS))
    bounds = one_pass(numbers, centers, 2)
    assert bounds.memberships.lower[0, 0].tolist() == [0.5, 0.5, 0]
    assert_matches(bounds, numbers, centers, 2)


def test_a_fuzzifier_near_one_neither_overflows_nor_loses_the_bounds():
    rng = np.random.default_rng(1)
    numbers, centers = random_numbers(rng, 40, 2, 0.2), cut(random_numbers(rng, 3, 2, 0), LEVELS)
    bounds = one_pass(numbers, centers, 1.001)
    distances = reference.distance_bounds(*at(cut(numbers, LEVELS), 0), *at(centers, 0))
    expected = reference.membership_bounds(*distances, 1.001)
    np.testing.assert_allclose(at(bounds.memberships, 0), expected, atol=1e-9)
    assert np.isfinite(bounds.centers).all()


def test_a_blank_part_makes_the_whole_cell_blank():
    rng = np.random.default_rng(2)
    partly = random_numbers(rng, 6, 2, 0.1)
    wholly, centers = partly.copy(), cut(random_numbers(rng, 2, 2, 0), LEVELS)
    partly[0, 0, 3], wholly[0, 0] = np.nan, np.nan
    assert_matches(one_pass(partly, centers, 2), wholly, centers, 2)


@pytest.mark.parametrize("seed", range(10))
def test_crisp_data_from_inside_the_cuts_stays_inside_the_bounds(seed):
    rng = np.random.default_rng(seed)
    fuzzifier = rng.uniform(1.2, 3)
    numbers = random_numbers(rng, 60, 3, 0.1)
    narrowed = seed % 2 == 1
    centers = cut(random_numbers(rng, 4 + seed, 3, 0 if narrowed else 0.05), LEVELS)
    bounds = one_pass(numbers, centers, fuzzifier, narrowed=narrowed)
    for place in np.repeat(range(len(LEVELS)), 5):
        x, v = (rng.uniform(*at(cuts, place)) for cuts in (cut(numbers, LEVELS), centers))
        distances = ((x[:, None] - v) ** 2).sum(axis=2)
        shares = np.array([reference.memberships(row, fuzzifier) for row in distances])
        pulls = shares.T**fuzzifier
        means = pulls @ x / pulls.sum(axis=1, keepdims=True)
        for value, cuts in ((shares, bounds.memberships), (means, bounds.centers)):
            assert (cuts.lower[place] <= value).all()
            assert (value <= cuts.upper[place]).all()


@pytest.mark.parametrize(
    ("clusters", "columns", "fuzzifier", "slack"),
    [
        (2, 1, 2, 1.01),
        (2, 6, 3.3, 1.1),
        (3, 3, 2, 1.25),
        (5, 12, 1.5, 1.25),
        (9, 4, 1.7, 1.6),
        (20, 3, 1.5, 2),
    ],
)
def test_narrowed_bounds_hold_all_that_a_search_reaches_and_little_more(
    clusters, columns, fuzzifier, slack
):
    rng = np.random.default_rng(clusters)
    centers, shares = rng.uniform(1, 5, (clusters, columns)), rng.dirichlet(np.ones(3), clusters)
    ratings = np.round(centers[np.arange(36) % clusters] + rng.normal(size=(36, columns)))
    ratings[::7, 1:2], codes = np.nan, rng.integers(-1, 3, 36)
    numbers = np.dstack([ratings - 1, ratings, ratings, ratings + 1, 0 * ratings])
    rows = as_rows(numbers)._replace(
        codes=codes[None].astype(np.int32), level_starts=np.array([0, 3]), code_weights=np.ones(1)
    )
    fixed = ((np.eye(3)[codes, None] - shares) ** 2).sum(axis=2) / 2 * (codes[:, None] >= 0)
    run = IntervalPass(rows, LEVELS, shares, fuzzifier, Monitor(), narrowed=True)
    bounds = run(Cuts.crisp(centers, len(LEVELS)), keep_rows=True).memberships
    for place in range(len(LEVELS)):
        box, (lower, upper) = at(cut(numbers, LEVELS), place), at(bounds, place)
        least, most = reference.reachable_memberships(*box, centers, fuzzifier, fixed)
        assert (lower <= least + 1e-11).all()
        assert (most <= upper + 1e-11).all()
        assert np.median(upper - lower) <= slack * np.median(most - least) + 1e-11


@pytest.mark.parametrize("clusters", [3, 10, 20])
@pytest.mark.parametrize("fuzzifier", [1.001, 2, 50])
def test_narrowed_bounds_hold_where_boxes_and_centers_coincide(clusters, fuzzifier):
    rng = np.random.default_rng(0)
    lower, widths = rng.integers(-2, 2, (300, 2)), rng.integers(0, 3, (300, 2))
    numbers = np.dstack([lower, lower, lower + widths, lower + widths, 0.0 * lower])
    centers = rng.integers(-1, 2, (clusters, 2)).astype(float)
    centers[0] = centers[1] if fuzzifier == 2 else centers[0]
    bounds = one_pass(numbers, Cuts.crisp(centers, len(LEVELS)), fuzzifier, narrowed=True)
    for share in np.ndindex(5, 5):
        distances = (((lower + widths * share / 4)[:, None] - centers) ** 2).sum(axis=2)
        shares = np.array([reference.memberships(row, fuzzifier) for row in distances])
        assert (bounds.memberships.lower[0] <= shares + 1e-6).all()
        assert (shares <= bounds.memberships.upper[0] + 1e-6).all()


def test_levels_nest_exactly_even_when_they_differ_by_rounding_alone():
    rng = np.random.default_rng(3)
    centers = cut(random_numbers(rng, 3, 2, 0), LEVELS)
    bounds = one_pass(random_numbers(rng, 500, 2, 1e-15), centers, 1.7)
    for lower, upper in (bounds.memberships, bounds.centers):
        assert (np.diff(np.concatenate([lower, upper[::-1]]), axis=0) >= 0).all()


def test_the_thread_count_changes_no_bit():
    rng = np.random.default_rng(4)
    numbers = random_numbers(rng, 60_000, 3, 0.1)
    centers = cut(random_numbers(rng, 4, 3, 0.05), LEVELS)
    usual, found = threads.thread_count(), []
    try:
        for count in (1, 3):
            threads.use_threads(count)
            found.append(one_pass(numbers, centers, 1.8))
    finally:
        threads.use_threads(usual)
    for one, several in zip(*found, strict=True):
        np.testing.assert_array_equal(one, several)
