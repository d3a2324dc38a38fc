"""The counts and tests behind drift, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from softmeans_algorithms.analysis import drift
from softmeans_algorithms.core.points import Points


def test_counts_are_those_of_the_sampled_rows():
    rng = np.random.default_rng(0)
    values, codes = rng.random((3, 9000)), rng.integers(-1, 4, (2, 9000))
    values[2, ::5] = np.nan
    points = Points.from_columns(
        values,
        has_blanks=True,
        offset=[0, 0, 1],
        factor=[1, 1, 3],
        codes=codes,
        level_counts=[4, 4],
    )
    labels, distances = rng.integers(-1, 2, 9000, np.int32), rng.random(9000, np.float32)
    limits, rows = np.array([0.5, 2]), drift.sampled_rows(9000, 5)
    counts = drift.count(points, labels, distances, limits, rows, np.array([2]), np.empty((0, 0)))

    lines = points.numbers()[rows, 2], (distances / (distances + limits[labels]))[rows]
    for cells, histogram in zip(lines, counts.histograms, strict=True):
        cells = cells[~np.isnan(cells)]
        moments = cells.mean(), cells.std()
        assert_allclose(histogram[[drift.MEAN, drift.SPREAD]], moments, atol=cells.std() / 100)
        marks = [drift.mark(histogram, at) for at in range(9)]
        assert_array_equal(histogram[drift.ABOVE :], (cells[:, None] > marks).sum(axis=0))
        assert histogram[drift.FILLED] == histogram[drift.ABOVE] == len(cells)
        assert histogram[-1] == 0
    assert counts.levels.tolist() == [(line[rows] == n).sum() for line in codes for n in range(4)]
    assert counts.clusters.tolist() == [(labels[rows] == k).sum() for k in (0, 1, -1)]


@pytest.mark.parametrize("period", [2, 7, 10, 100])
def test_the_sample_does_not_fall_into_step_with_the_table(period):
    rows = drift.sampled_rows(4096 * 700, 5)
    assert (np.diff(rows) > 0).all()
    assert stats.chisquare(np.bincount(rows % period, minlength=period)).pvalue > 0.001


@pytest.mark.parametrize("counts", [(30, 100, 45, 80), (0, 75, 8, 75), (10, 4096, 1, 10)])
def test_surprise_is_half_the_g_statistic(counts):
    a, n, b, m = counts
    test = stats.chi2_contingency([[a, n - a], [b, m - b]], correction=False, lambda_=0)
    assert drift.Shares(*counts).surprise() == pytest.approx(test.statistic / 2)
