import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import ward
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import adjusted_rand_score

from softmeans_algorithms import fcm
from softmeans_algorithms.analysis.validity import validity
from softmeans_algorithms.analysis.ward import hierarchy, separation
from softmeans_algorithms.core.modality import CLEAR_DIP, deepest_dip
from softmeans_algorithms.core.monitor import Monitor, StoppedError
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.slivers import LeastShare
from softmeans_algorithms.selection.geometry import ShapeSearch, agreement
from softmeans_algorithms.selection.isosplit import border
from softmeans_algorithms.selection.sample import Sample, principal_axes
from softmeans_algorithms.selection.search import Search
from softmeans_algorithms.selection.structure import has_structure
from tests.kinds import without_groups
from tests.reference import selection as reference
from tests.samples import (
    parallel_groups,
    scattered_groups,
    six_groups_in_a_hundred_columns,
    three_groups,
    twenty_five_groups,
)


def standardised(rows):
    return Points.from_rows((rows - np.nanmean(rows, axis=0)) / np.nanstd(rows, axis=0))


def count(points, counts=None, **options):
    search = Search(points, Monitor(), **options)
    return search.count(counts or search.automatic_counts)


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


@pytest.mark.parametrize("gap", [0, 3, 8])
def test_the_deepest_dip_is_the_references(gap):
    values = np.random.default_rng(gap).normal(gap * (np.arange(300) % 2))
    assert deepest_dip(values, -3.0, gap + 3.0)[0] == pytest.approx(
        reference.dip(values, -3, gap + 3)
    )


def test_uniform_numbers_seldom_dip():
    samples = np.random.default_rng(0).random((1000, 400))
    assert np.mean([deepest_dip(each, 0.0, 1.0)[0] > CLEAR_DIP for each in samples]) < 0.03


def test_a_border_is_tested_on_the_line_that_parts_its_groups_best():
    rows, truth = parallel_groups(np.random.default_rng(0), 2, 4)
    first, second = (np.flatnonzero(truth == group) for group in range(2))
    found = border(rows, first, second)
    positions = reference.fisher_positions(rows[first], rows[second])
    assert found.depth == pytest.approx(reference.dip(positions, -0.6, 1.6))
    assert (found.beyond == truth[found.rows]).all()


def test_cohesion_and_agreement_are_the_references():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(200, 3)), rng.integers(4, size=200)
    signs = 1 * (rows[:, 0] > 0) + (rows[:, 1] > 1)
    sample = Sample(Points.from_rows(rows), 0, Monitor())
    assert sample.cohesion(signs) == pytest.approx(reference.cohesion(rows, signs))
    assert agreement(labels, signs) == pytest.approx(adjusted_rand_score(labels, signs))


@pytest.mark.parametrize("columns", [8, 300])
def test_principal_axes_are_the_leading_singular_vectors(columns):
    rows = np.random.default_rng(0).normal(size=(400, columns)) + 100
    rows[:, :3] *= [30, 20, 10]
    exact = np.linalg.svd(rows - rows.mean(axis=0))[2][:3]
    assert_allclose(np.abs(exact @ principal_axes(rows, 3)), np.eye(3), atol=1e-4)


@pytest.mark.parametrize(
    "sample", [three_groups, six_groups_in_a_hundred_columns, twenty_five_groups]
)
def test_plain_groups_are_counted(sample):
    rows, truth = sample()
    assert count(standardised(rows)) == truth.max() + 1


def test_many_small_groups_that_touch_vouch_for_each_other():
    rng, truth = np.random.default_rng(0), np.arange(30 * 40) % 30
    centers = 4.5 * np.column_stack([truth % 6 + truth // 6 % 2 / 2, truth // 6 * 0.87])
    assert count(Points.from_rows(centers + rng.normal(size=centers.shape))) == 30


def test_nine_in_ten_varied_tables_are_counted():
    tables = [scattered_groups(np.random.default_rng(seed)) for seed in range(40)]
    assert np.mean([count(standardised(rows)) == truth.max() + 1 for rows, truth in tables]) >= 0.9


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_real_classes_are_counted(load):
    rows, truth = load(return_X_y=True)
    assert count(standardised(rows)) == truth.max() + 1
    assert has_structure(standardised(rows), truth.max() + 1, Monitor())


def test_random_rows_have_no_structure_at_any_count_and_get_a_modest_one():
    clear = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        search = ShapeSearch(standardised(without_groups(rng)[:1000]), Monitor())
        chosen = search.count(search.automatic_counts)
        clear += [search.is_clear(chosen) or chosen > 6, search.is_clear(rng.integers(2, 7))]
    assert sum(clear) <= 2


def test_categories_are_counted_and_independent_ones_are_not_structure():
    rng = np.random.default_rng(0)
    random = rng.integers(5, size=(600, 8))
    patterns = rng.integers(5, size=(4, 8))[np.arange(600) % 4]
    related = categories(np.where(rng.random((600, 8)) < 0.3, random, patterns), 5)
    assert (count(related), has_structure(related, 4, Monitor())) == (4, True)
    assert not has_structure(categories(random, 5), 4, Monitor())


def test_the_gaps_between_ratings_and_flags_are_not_groups():
    rng = np.random.default_rng(0)
    for rows in rng.integers(1, 6, size=(500, 2)), rng.integers(2, size=(500, 3)):
        search = ShapeSearch(standardised(rows), Monitor())
        assert not search.is_clear(search.count(range(2, 30)))


def test_blanks_make_no_clusters_of_their_own():
    rows, _ = twenty_five_groups()
    rows[np.random.default_rng(0).random(rows.shape) < 0.1] = np.nan
    assert count(standardised(rows)) == 25


def test_rows_of_no_weight_are_not_counted():
    rows, truth = twenty_five_groups()
    assert count(Points.from_rows(rows, truth < 7)) == 7


def test_a_tiny_far_group_counts_only_if_it_is_allowed_to():
    rows, _ = three_groups(60_000)
    rows[:120:3] += 150
    shares = (LeastShare(), LeastShare(0, is_strict=True))
    assert [count(Points.from_rows(rows), least=share) for share in shares] == [3, 4]


@pytest.mark.parametrize("seed", range(4))
def test_independent_flags_are_not_cut_into_their_combinations(seed):
    flags = standardised((np.random.default_rng(seed).random((600, 7)) < 0.3).astype(float))
    search = ShapeSearch(flags, Monitor(), LeastShare.by_default(600))
    assert search.count(search.automatic_counts) <= 6


def test_wide_rows_may_have_hundreds_of_groups():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(220, 130))[np.arange(22_000) % 220] + rng.normal(size=(22_000, 130)) / 2
    assert count(Points.from_rows(rows)) == 220


def test_hundreds_of_noisy_wide_groups_are_counted_and_taken_as_round():
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(300, 256))
    rows = centers[np.arange(41_000) % 300] + 1.6 * rng.normal(size=(41_000, 256))
    search = ShapeSearch(Points.from_rows(rows), Monitor())
    assert search.geometry(search.automatic_counts)[:2] == ("sphere", 300)


def test_the_cohesions_of_a_whole_hierarchy_are_those_of_its_cuts():
    points = Points.from_rows(np.random.default_rng(0).normal(size=(300, 3)))
    sample, leaves = Sample(points, 0, Monitor()), np.arange(300) % 37
    owners = hierarchy(points, 25, np.random.default_rng(0), Monitor()).owners
    expected = [
        sample.purity(line[leaves]) ** 5 - ((np.bincount(line[leaves]) / 300) ** 2).sum()
        for line in owners
    ]
    assert_allclose(sample.merged_cohesions(leaves, owners), expected, atol=1e-12)


def test_a_range_gives_each_counts_indices():
    points = standardised(three_groups()[0])
    found = Search(points, Monitor()).selection(range(2, 9), None, fit_all=True)
    assert [candidate.clusters for candidate in found.candidates] == list(range(2, 9))
    assert [candidate.elbow for candidate in found.candidates] == found.elbows
    best = max(found.candidates, key=lambda candidate: candidate.score)
    assert best.clusters == found.clusters == 3
    fit = fcm.fit(points, FitOptions(3), Monitor())
    expected = vars(validity(points, fit.centers, fit.assignment, fit.fuzzifier))
    assert {name: vars(best)[name] for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("counts", [range(5, 8), range(4, 5), range(2, 3)])
def test_the_choice_stays_in_the_range(counts):
    assert count(standardised(three_groups()[0]), counts) in counts


def test_a_range_ends_at_the_distinct_rows():
    search = Search(Points.from_rows([[0.0], [1.0], [5.0]] * 10), Monitor(), most=20)
    assert search.selection(range(2, 21), None, fit_all=True).counts == range(2, 4)


def test_a_search_out_of_time_still_chooses_and_a_stopped_one_ends():
    points, monitor = standardised(three_groups()[0]), Monitor()
    monitor.limit_time(0)
    found = Search(points, monitor).selection(range(2, 30), None, fit_all=True)
    assert (found.clusters, len(found.candidates)) == (3, 1)
    monitor.stop()
    with pytest.raises(StoppedError):
        Search(points, monitor).count(range(2, 30))
