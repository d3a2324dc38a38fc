"""The anchored and the iterated method, against their references and against plain FCM."""

from dataclasses import replace

import numpy as np
import pytest

from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor, StoppedError
from softmeans_algorithms.core.options import FitOptions, as_fitted
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.linguistic import anchored, iterated
from softmeans_algorithms.linguistic.coordinates import Metric, embed
from softmeans_algorithms.linguistic.cuts import NO_DEVIATION, Cuts, FuzzyCenters, FuzzyRows
from tests.reference import linguistic as reference

LEVELS = (0.0, 0.3, 0.5, 1.0)
TIGHT = FitOptions(3, fuzzifier=2, tolerance=1e-11, max_iterations=1000)
METHODS = pytest.mark.parametrize("method", [anchored, iterated], ids=["anchored", "iterated"])
CORNERS = {"number": [0, 0, 0, 0], "interval": [0, 0, 1, 1], "triangle": [0, 1, 1, 2]}
CORNERS |= {"trapezoid": [0, 1, 2, 3], "gaussian": [0, 0, 0, 0]}


def sample(shapes, rows=45, width=0.3, seed=0, weights=None, blank_every=None):
    """Three groups, as cells for the reference and as fuzzy rows."""
    rng = np.random.default_rng(seed)
    lines, parts, columns = [], [], []
    for place, shape in enumerate(shapes):
        start = (
            rng.normal(size=rows)
            + 6 * (np.arange(rows) % 3 == place % 3)
            - 6 * (np.arange(rows) % 3 == 2)
        )
        points = start + width * rng.random((CORNERS[shape][-1] + 1, rows)).cumsum(axis=0)
        cells, deviation = points.T.tolist(), NO_DEVIATION
        if shape == "gaussian":
            points, deviation = np.array([start, width * rng.random(rows)]), len(lines) + 1
            cells = [{"mean": mean, "sd": sd} for mean, sd in points.T]
        if blank_every and place == 0:
            points[:, ::blank_every] = np.nan
            cells = [cell if row % blank_every else None for row, cell in enumerate(cells)]
        parts.append([len(lines) + corner for corner in CORNERS[shape]] + [deviation])
        lines.extend(points)
        columns.append(cells)
    fuzzy = FuzzyRows.of(Points.from_rows(np.transpose(lines), weights), np.array(parts))
    return list(zip(*columns, strict=True)), fuzzy


def fitted(method, rows, options=TIGHT, levels=LEVELS):
    return method.fit(embed(rows, Metric(levels)), options, Monitor())


def codes(found):
    return [notice.code for notice in found.partition.notices]


def test_a_column_takes_one_coordinate_for_each_part_it_stores():
    _, rows = sample(list(CORNERS))
    assert np.bincount(embed(rows, Metric(LEVELS)).owners).tolist() == [1, 2, 3, 4, 2]
    assert np.bincount(embed(rows, Metric((1.0,))).owners).tolist() == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("levels", [LEVELS, (0.0,), (1.0,), (0.005, 0.9)])
@pytest.mark.parametrize("width_weight", [1 / 3, 2.5])
def test_anchored_centers_are_the_fuzzy_means_of_their_own_memberships(levels, width_weight):
    weights = np.arange(45) % 4 + 0.5
    cells, rows = sample(list(CORNERS), weights=weights, blank_every=5)
    found = anchored.fit(embed(rows, Metric(levels, width_weight)), TIGHT, Monitor())
    data = reference.cuts(cells, levels)
    shares, means = reference.anchored_step(data, found.centers.cuts, 2, weights, width_weight)
    np.testing.assert_allclose(found.partition.assignment.memberships, shares, atol=1e-10)
    np.testing.assert_allclose(found.centers.cuts, means, atol=1e-8)
    np.testing.assert_allclose(found.positions, np.mean(means, axis=(0, 1)), atol=1e-8)


def test_anchored_bounds_lie_between_what_a_point_reaches_and_the_papers():
    cells, rows = sample(["triangle", "gaussian"], rows=9)
    found = fitted(anchored, rows)
    for place, data in enumerate(zip(*reference.cuts(cells, LEVELS), strict=True)):
        shares, means, _ = reference.interval_pass(data, [found.positions] * 2, 2)
        reached = reference.reachable_memberships(*data, found.positions, 2)
        lower, upper = np.array(found.bounds.memberships)[:, place]
        assert np.diff([lower, *reached, upper], axis=0).min() > -1e-10
        assert place == 0 or np.diff([shares[0], lower, upper, shares[1]], axis=0).min() > -1e-10
        centers = np.array(found.bounds.centers)[:, place]
        assert np.diff([means[0], *centers, means[1]], axis=0).min() > -1e-9


def test_a_crisp_membership_lies_within_its_lowest_bounds_even_where_width_decides():
    radii = np.tile([0.1, 1, 3], 20)
    middles = np.random.default_rng(0).normal(size=60) / 10
    points = Points.from_rows(np.column_stack([middles - radii, middles + radii]))
    found = fitted(anchored, FuzzyRows.of(points, np.array([[0, 0, 1, 1, NO_DEVIATION]])))
    (lower, *_), (upper, *_) = found.bounds.memberships
    assert np.diff([lower, found.partition.assignment.memberships, upper], axis=0).min() >= 0


@pytest.mark.parametrize("shapes", [["trapezoid", "gaussian"], ["interval", "number"]])
def test_iterated_follows_the_reference_loop(shapes):
    cells, rows = sample(shapes, rows=9, width=0.05)
    data = embed(rows, Metric(LEVELS))
    start = Cuts.crisp(np.array([[5.0, 0], [0, 5], [-5, -5]]), len(LEVELS))
    options = replace(TIGHT, max_iterations=3, tolerance=0, numbering=as_fitted)
    found = iterated.fit(
        data,
        replace(options, initial_centers=data.coordinates(FuzzyCenters(start, np.empty((3, 0))))),
        Monitor(),
    )
    for place, ends in enumerate(zip(*reference.cuts(cells, LEVELS), strict=True)):
        centers = start.lower[place], start.upper[place]
        for entry in found.partition.trace:
            _, centers, objective = reference.interval_pass(ends, centers, 2)
            if place == 0:
                assert (entry["objective_lower"], entry["objective_upper"]) == pytest.approx(
                    objective
                )
        np.testing.assert_allclose(np.array(found.centers.cuts)[:, place], centers, atol=1e-9)
        shares, _, _ = reference.interval_pass(ends, centers, 2)
        np.testing.assert_allclose(np.array(found.bounds.memberships)[:, place], shares, atol=1e-9)
    assert found.partition.iterations == 3


@METHODS
@pytest.mark.parametrize("seed", range(6))
def test_crisp_input_is_fuzzy_c_means(method, seed):
    _, rows = sample(["number"] * (seed % 3 + 1), seed=seed)
    options = replace(TIGHT, fuzzifier=[2, 1.4, None][seed % 3], tolerance=1e-12)
    plain = fcm.fit(Points.from_rows(rows.values.T), options, Monitor())
    found = fitted(method, rows, options)
    assert found.partition.objective == pytest.approx(plain.objective)
    for centers in (found.positions, *found.centers.cuts, *found.bounds.centers):
        assert np.abs(centers - plain.centers).max() < 1e-8
    for shares in (found.partition.assignment.memberships, *found.bounds.memberships):
        assert np.abs(shares - plain.assignment.memberships).max() < 1e-8
    assert not codes(found)


@pytest.mark.parametrize("count", [45, 6000])
def test_the_top_level_of_iterated_triangles_is_fuzzy_c_means_on_the_peaks(count):
    _, rows = sample(["triangle", "triangle"], rows=count, width=1)
    plain = fcm.fit(Points.from_rows(rows.values[[1, 4]].T), TIGHT, Monitor())
    found = fitted(iterated, rows, replace(TIGHT, tolerance=0, max_iterations=100))
    for centers in (found.positions, found.centers.cuts.lower[-1], found.centers.cuts.upper[-1]):
        np.testing.assert_allclose(centers, plain.centers, atol=1e-8)
    assert (found.partition.assignment.labels == plain.assignment.labels).all()


def test_iterated_warns_when_widths_saturate_and_anchored_keeps_the_datas_width():
    _, rows = sample(["interval", "interval"], width=3)
    wide, kept = fitted(iterated, rows), fitted(anchored, rows)
    assert codes(wide) == ["widths_saturated"]
    assert wide.partition.trace[0]["width"] < wide.partition.trace[-1]["width"] == pytest.approx(1)
    assert not codes(kept)
    widths = (kept.centers.cuts.upper - kept.centers.cuts.lower)[0]
    assert widths.mean() == pytest.approx((rows.values[1::2] - rows.values[::2]).mean(), rel=0.1)
    assert kept.partition.trace[-1]["width"] == pytest.approx((widths / rows.ranges()).mean())


def test_iterated_does_not_warn_when_widths_settle():
    found = fitted(iterated, sample(["interval", "interval"], width=0.01)[1])
    assert found.partition.converged
    assert not codes(found)


@METHODS
def test_a_weight_of_two_repeats_the_row(method):
    weights = np.arange(45) % 2 + 1.0
    _, rows = sample(["triangle", "interval"], width=0.02, weights=weights)
    repeated = rows._replace(values=rows.values.repeat(weights.astype(int), 1), weights=np.empty(0))
    one, other = fitted(method, rows), fitted(method, repeated)
    np.testing.assert_allclose(one.centers.cuts, other.centers.cuts, atol=1e-7)
    np.testing.assert_allclose(one.bounds.centers, other.bounds.centers, atol=1e-7)


@METHODS
def test_scoring_the_fitted_rows_repeats_the_fit(method):
    _, rows = sample(list(CORNERS), rows=2500, width=0.02, blank_every=4)
    found = fitted(method, rows, replace(TIGHT, max_iterations=5))
    assignment, bounds = method.score(rows, Metric(LEVELS), found.centers, 2)
    np.testing.assert_allclose(assignment.memberships, found.partition.assignment.memberships)
    np.testing.assert_allclose(bounds, found.bounds.memberships)


@pytest.mark.parametrize("new_shape", CORNERS)
def test_new_rows_may_have_other_shapes_than_the_fitted_ones(new_shape):
    found = fitted(anchored, sample(["triangle", "gaussian"], width=2)[1])
    cells, rows = sample([new_shape] * 2, seed=1)
    assignment, _ = anchored.score(rows, Metric(LEVELS), found.centers, 2)
    shares, _ = reference.anchored_step(reference.cuts(cells, LEVELS), found.centers.cuts, 2)
    np.testing.assert_allclose(assignment.memberships, shares, atol=1e-10)


def test_iterated_obeys_the_time_limit_and_the_stop_flag():
    data, monitor = embed(sample(["triangle"])[1], Metric(LEVELS)), Monitor()
    monitor.limit_time(0)
    found = iterated.fit(data, replace(TIGHT, tolerance=0), monitor)
    assert (found.partition.iterations, codes(found)[0]) == (1, "time_limit")
    monitor.stop()
    with pytest.raises(StoppedError):
        iterated.fit(data, TIGHT, monitor)
