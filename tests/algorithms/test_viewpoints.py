"""Viewpoints against the naive reference."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

from softmeans_algorithms import fcm, viewpoints
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, as_fitted
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.viewpoints.rules import Overlap, fit_overlap, largest_estimates
from tests.reference import fcm as reference
from tests.samples import same_groups, three_groups

FREE = np.nan
ENDS = {
    "whole": ([[7, 1]], [[7, 1]]),
    "partial": ([[9, FREE], [FREE, 7]], [[9, FREE], [FREE, 7]]),
    "interval": ([[7, -1]], [[9, 0.5]]),
    "interval beside a number": ([[7, FREE], [1, 6]], [[9, FREE], [1, 10]]),
}


def pins_between(low, high):
    return viewpoints.Pins(
        np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    )


@pytest.mark.parametrize(("kind", "extra_columns", "blanks"), list(product(ENDS, [0, 5], [0, 1])))
def test_it_matches_the_reference(kind, extra_columns, blanks):
    rows, _ = three_groups(150)
    rows = np.hstack([rows, np.random.default_rng(1).normal(size=(150, extra_columns))])
    start, pinned = rows[:3].copy(), len(ENDS[kind][0])
    if blanks:
        rows[4::11, 0] = np.nan
    low, high = ends = np.full((2, *start.shape), FREE)
    ends[:, :pinned, :2] = ENDS[kind]
    runs = [reference.fit(rows, start, 2, None, low, high, upper) for upper in (False, True)]
    centers, memberships = (np.array(each) for each in zip(*runs, strict=True))

    options = FitOptions(3, 2, start, tolerance=1e-10, numbering=as_fitted)
    pins = pins_between(low[:pinned], high[:pinned])
    found = viewpoints.fit(Points.from_rows(rows), pins, options, Monitor())

    assert_allclose(found.centers, centers, atol=1e-7)
    assert_allclose(found.partition.assignment.memberships, memberships.mean(axis=0), atol=1e-7)
    if pins.has_intervals:
        assert_allclose(found.membership_bounds, np.sort(memberships, axis=0), atol=1e-7)


@pytest.mark.parametrize("noise", [False, 4.0])
@pytest.mark.parametrize("columns", [2, 7])
def test_levels_open_ranges_and_noise_match_the_reference(noise, columns):
    rng, (rows, truth) = np.random.default_rng(0), three_groups(150)
    rows = np.hstack([rows, rng.normal(size=(150, columns - 2))])
    codes = np.where(rng.random(150) < 0.7, truth, rng.integers(3, size=150))
    points = Points.from_columns(
        rows.T, has_blanks=False, codes=[codes], level_counts=[3], code_weights=[2]
    )
    one_hot = np.hstack([rows, np.eye(3)[codes]])  # At a weight of 2, the distance is Euclidean.
    low, high = np.full((2, 3, columns + 3), FREE)
    low[0, 0], high[1, 0], low[2, 1], high[2, 1] = 9, 5, -1, 1
    low[0, columns:] = high[0, columns:] = 1, 0, 0
    runs = [
        reference.fit(one_hot, one_hot[:3], 2, None, low, high, upper, noise)
        for upper in (False, True)
    ]
    centers, memberships = (np.array(each) for each in zip(*runs, strict=True))

    options = FitOptions(3, 2, one_hot[:3], tolerance=1e-10)
    found = viewpoints.fit(points, pins_between(low, high), options, Monitor(), noise)

    assert_allclose(found.centers, centers, atol=1e-7)
    assert_allclose(found.membership_bounds, np.sort(memberships, axis=0), atol=1e-7)
    assert found.partition.centers[0, 0] == 9


def groups_in(columns, rng):
    truth = np.arange(400) % 8
    return Points.from_rows(
        rng.normal(size=(400, columns)) + 2 * rng.normal(size=(8, columns))[truth]
    )


def pinning(centers, cluster, column, shift=0):
    ends = np.full((1, centers.shape[1]), FREE)
    ends[0, column] = centers[cluster, column] + shift
    return pins_between(ends, ends)


@pytest.mark.parametrize("columns", [2, 10, 100, 768])
def test_pinning_the_free_fits_own_value_gives_that_fit_back(columns):
    points = groups_in(columns, np.random.default_rng(columns))
    free = fcm.fit(points, FitOptions(8), Monitor())
    found = viewpoints.fit(points, pinning(free.centers, 5, 1), FitOptions(8), Monitor()).partition
    assert same_groups(found.assignment.labels, free.assignment.labels)
    assert_allclose(found.centers[0], free.centers[5], atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_no_fit_is_worse_than_starting_from_the_free_fit(seed):
    points = groups_in([2, 5, 30, 200][seed % 4], np.random.default_rng(seed))
    free = fcm.fit(points, FitOptions(8), Monitor())
    pins, options = pinning(free.centers, seed, 0, shift=seed), FitOptions(8, free.fuzzifier)
    start = free.centers[np.abs(free.centers[:, 0] - pins.lower[0, 0]).argsort()]
    found = viewpoints.fit(points, pins, options, Monitor())
    given = viewpoints.fit(points, pins, replace(options, initial_centers=start), Monitor())
    assert found.partition.objective <= given.partition.objective * (1 + 1e-6)


def test_an_overlap_that_explains_the_values_is_recovered():
    memberships, values = np.random.default_rng(0).dirichlet(np.ones(4), 500), np.arange(4.0)
    pulls = memberships**0.5 * [1, 2, 0.5, 1]
    found = fit_overlap(memberships, values, pulls @ values / pulls.sum(axis=1), 2)
    assert found.sharpness == pytest.approx(0.5, rel=0.02)
    assert_allclose(found.weights / found.weights[0], [1, 2, 0.5, 1], rtol=0.05)


def test_shares_stay_within_their_bounds():
    rng, overlap = np.random.default_rng(0), Overlap(0.7, np.array([1, 3, 0.2]))
    least, most = np.sort(rng.dirichlet(np.ones(4), (2, 200))[..., :3], axis=0)
    lower, upper = overlap.share_bounds(least, most)
    shares = overlap.shares(rng.uniform(least, most))
    assert ((lower <= shares) & (shares <= upper)).all()
    assert_allclose(overlap.shares(np.where([1, 0, 0], least, most))[:, 0], lower[:, 0])


def test_no_pins_is_fcm_to_the_bit():
    points, none = Points.from_rows(three_groups(6000)[0]), np.empty((0, 2))
    found = viewpoints.fit(points, viewpoints.Pins(none, none), FitOptions(3), Monitor())
    plain = fcm.fit(points, FitOptions(3), Monitor())
    assert_array_equal(found.partition.assignment.memberships, plain.assignment.memberships)


def test_a_row_inside_two_boxes_is_shared_equally_by_the_lower_distance():
    pins = pins_between(np.array([[0.0, 0], [0.1, 0.1]]), np.array([[0.7, 0.7], [3, 3]]))
    centers = viewpoints.Ends(*[(pins.lower + pins.upper) / 2] * 2)
    _, bounds = viewpoints.assign(Points.from_rows([[0.3, 0.6]]), pins.radii, centers, 2, 0.0)
    assert (bounds.lower[0, 0], bounds.upper[0, 1]) == (0.5, 0.5)


def test_estimate_bounds_are_the_linear_programs_optimum():
    rng = np.random.default_rng(0)
    runs, values = rng.dirichlet(np.ones(5), (2, 20)), rng.normal(size=5)
    least, most = np.sort(runs, axis=0)
    best = [
        -linprog(-values, A_eq=[np.ones(5)], b_eq=[1], bounds=np.column_stack(bounds)).fun
        for bounds in zip(least, most, strict=True)
    ]
    assert_allclose(largest_estimates(values, least, most), best, atol=1e-9)
