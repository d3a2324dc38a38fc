import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import ward
from sklearn.datasets import load_breast_cancer, load_wine

from softmeans_algorithms import fcm
from softmeans_algorithms.analysis.selection import choose_count
from softmeans_algorithms.analysis.validity import validity
from softmeans_algorithms.analysis.ward import hierarchy, separation
from softmeans_algorithms.core.monitor import Monitor, StoppedError
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import FitError
from tests.samples import (
    scattered_groups,
    six_groups_in_a_hundred_columns,
    three_groups,
    twenty_five_groups,
)


def standardised(rows):
    return Points.from_rows((rows - np.nanmean(rows, axis=0)) / np.nanstd(rows, axis=0))


def search(points, counts=None, monitor=None, **options):
    return choose_count(points, counts, FitOptions(2, **options), monitor or Monitor())


def categories(codes, levels):
    empty = np.empty((0, len(codes)))
    counts = [levels] * codes.shape[1]
    return Points.from_columns(empty, has_blanks=False, codes=codes.T, level_counts=counts)


def test_the_hierarchy_is_wards():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    tree = hierarchy(Points.from_rows(rows), 20, np.random.default_rng(0), Monitor())
    assert_allclose(-np.diff(tree.scatter)[::-1], ward(rows)[:, 2] ** 2 / 2)


def test_separation_is_the_gap_in_deviations_along_the_line_between():
    rng = np.random.default_rng(0)
    left, right = rng.random((2, 200, 2)) * [1, 50]
    right[:, 0] = 2 * right[:, 0] + 1.2
    rows = np.vstack([left, right])
    gap = right[:, 0].mean() - left[:, 0].mean()
    expected = gap / ((left[:, 0].std() + right[:, 0].std()) / 2)
    centers = np.array([[0.5, 25], [1.7, 25]])
    assert separation(Points.from_rows(rows), centers) == pytest.approx(expected)


@pytest.mark.parametrize(
    "sample", [three_groups, six_groups_in_a_hundred_columns, twenty_five_groups]
)
@pytest.mark.parametrize("seed", range(3))
def test_plain_groups_are_counted_for_any_seed(sample, seed):
    rows, truth = sample()
    found = search(standardised(rows), seed=seed)
    assert (found.clusters, found.notices) == (truth.max() + 1, ())


def test_nine_in_ten_varied_tables_are_counted():
    tables = [scattered_groups(np.random.default_rng(seed)) for seed in range(80)]
    right = [search(standardised(rows)).clusters == truth.max() + 1 for rows, truth in tables]
    assert np.mean(right) >= 0.9


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_real_classes_are_counted(load):
    rows, truth = load(return_X_y=True)
    found = search(standardised(rows))
    assert (found.clusters, found.clear_structure) == (truth.max() + 1, True)


@pytest.mark.parametrize("seed", range(8))
def test_two_groups_side_by_side_are_not_cut_into_stripes(seed):
    rows = np.random.default_rng(seed).normal(size=(300, 2))
    rows[::2, 0] += 10
    assert search(standardised(rows)).clusters == 2


@pytest.mark.parametrize("shape", [(60, 2), (500, 1), (500, 2), (400, 30), (9000, 3)])
@pytest.mark.parametrize("kind", ["uniform", "gaussian", "slanted"])
def test_random_data_gets_the_warning_and_a_modest_count(shape, kind):
    rng = np.random.default_rng(0)
    rows = rng.random(shape) if kind == "uniform" else rng.normal(size=shape)
    if kind == "slanted":
        rows = rows @ rng.normal(size=(shape[1], shape[1]))
    found = search(standardised(rows))
    assert [notice.code for notice in found.notices] == ["no_clear_structure"]
    assert found.clusters <= 6


def test_categories_are_counted_and_independent_ones_are_not_structure():
    rng = np.random.default_rng(0)
    random = rng.integers(5, size=(600, 8))
    patterns = rng.integers(5, size=(4, 8))[np.arange(600) % 4]
    found = search(categories(np.where(rng.random((600, 8)) < 0.3, random, patterns), 5))
    assert (found.clusters, found.clear_structure) == (4, True)
    assert not search(categories(random, 5)).clear_structure


def test_blanks_make_no_clusters_of_their_own():
    rows, _ = twenty_five_groups()
    rows[np.random.default_rng(0).random(rows.shape) < 0.1] = np.nan
    assert search(standardised(rows)).clusters == 25


def test_rows_of_no_weight_are_not_counted():
    rows, truth = twenty_five_groups()
    assert search(Points.from_rows(rows, truth < 7)).clusters == 7


def test_a_few_repeated_rows_are_clusters_but_a_grid_of_ratings_is_not():
    assert search(Points.from_rows(three_groups()[0][:5].repeat(40, axis=0))).clusters == 5
    ratings = np.random.default_rng(0).integers(1, 6, size=(500, 2))
    assert not search(standardised(ratings)).clear_structure


def test_a_small_far_group_is_found_in_a_sampled_table():
    rows, _ = three_groups(60_000)
    rows[:40] += 150
    found = search(Points.from_rows(rows))
    assert found.rows < 5000
    assert found.clusters == 4


def test_one_very_far_row_does_not_hide_the_groups():
    assert search(standardised(np.vstack([three_groups()[0], [[1e6, 1e6]]]))).clusters == 4


def test_a_range_gives_each_counts_indices():
    points = standardised(three_groups()[0])
    found = search(points, range(2, 9))
    assert [candidate.clusters for candidate in found.candidates] == list(range(2, 9))
    assert [candidate.elbow for candidate in found.candidates] == found.elbows
    best = max(found.candidates, key=lambda candidate: candidate.score)
    assert best.clusters == found.clusters == 3
    fit = fcm.fit(points, FitOptions(3), Monitor())
    expected = vars(validity(points, fit.centers, fit.assignment, fit.fuzzifier))
    assert {name: vars(best)[name] for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("counts", [range(5, 8), range(4, 5)])
def test_the_choice_stays_in_the_range(counts):
    assert search(standardised(three_groups()[0]), counts).clusters in counts


def test_a_range_ends_at_the_distinct_rows_and_cannot_begin_beyond_them():
    points = Points.from_rows([[0.0], [1.0], [5.0]] * 10)
    assert search(points, range(2, 21)).counts == range(2, 4)
    with pytest.raises(FitError, match="only 3 distinct"):
        search(points, range(4, 21))


def test_a_search_out_of_time_still_chooses_and_a_stopped_one_ends():
    points, monitor = standardised(three_groups()[0]), Monitor()
    monitor.limit_time(0)
    found = search(points, range(2, 30), monitor)
    assert (found.clusters, len(found.candidates)) == (3, 1)
    monitor.stop()
    with pytest.raises(StoppedError):
        search(points, monitor=monitor)
