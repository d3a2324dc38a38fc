"""Viewpoints against the naive reference."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

from softmeans_algorithms import fcm, viewpoints
from softmeans_algorithms.analysis.estimates import largest_estimates
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, as_fitted
from softmeans_algorithms.core.points import Points
from tests.reference import fcm as reference
from tests.samples import three_groups

FREE = np.nan
ENDS = {
    "whole": ([[7, 1]], [[7, 1]]),
    "partial": ([[9, FREE], [FREE, 7]], [[9, FREE], [FREE, 7]]),
    "interval": ([[7, -1]], [[9, 0.5]]),
    "interval beside a number": ([[7, FREE], [1, 6]], [[9, FREE], [1, 10]]),
}


def pins_between(low, high):
    return viewpoints.Pins((low + high) / 2, np.nan_to_num(high - low) / 2)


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


def test_no_pins_is_fcm_to_the_bit():
    points, none = Points.from_rows(three_groups(6000)[0]), np.empty((0, 2))
    found = viewpoints.fit(points, viewpoints.Pins(none, none), FitOptions(3), Monitor())
    plain = fcm.fit(points, FitOptions(3), Monitor())
    assert_array_equal(found.partition.assignment.memberships, plain.assignment.memberships)


def test_a_row_inside_two_boxes_is_shared_equally_by_the_lower_distance():
    pins = pins_between(np.array([[0.0, 0], [0.1, 0.1]]), np.array([[0.7, 0.7], [3, 3]]))
    centers = viewpoints.Ends(pins.middles, pins.middles)
    _, bounds = viewpoints.assign(Points.from_rows([[0.3, 0.6]]), pins, centers, 2)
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
