import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from softmeans_algorithms import mixed
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.mixed.association import associations
from softmeans_algorithms.mixed.relevance import relevance
from softmeans_algorithms.selection.structure import has_structure
from tests.reference import mixed as reference

ROWS = 600
HALVES, THIRDS, QUARTERS = (np.arange(ROWS) % count for count in (2, 3, 4))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def points_of(numbers, categories, weights=None):
    rows = len([*numbers, *categories][0])
    values = np.reshape(numbers, (-1, rows))
    return Points.from_columns(
        values,
        has_blanks=np.isnan(values).any(),
        offset=np.nanmean(values, axis=1),
        factor=1 / np.nanstd(values, axis=1),
        codes=np.reshape(categories, (-1, rows)),
        level_counts=[column.max() + 1 for column in categories],
        weights=weights,
    )


def agreement(points, groups, weights="auto"):
    choices, options = mixed.MixedOptions(weights, balance=0.6), FitOptions(groups.max() + 1)
    found = mixed.fit(points, mixed.first_metric(points, choices), choices, options, Monitor())
    return adjusted_rand_score(groups, found.partition.assignment.labels)


def telling(rng, groups, levels, share):
    """A category that shows the group in `share` of the rows, and is random in the rest."""
    shown = rng.permutation(max(levels, groups.max() + 1))[groups] % levels
    return np.where(rng.random(len(groups)) < share, shown, rng.integers(levels, size=len(groups)))


def coins(rng, count):
    return list(rng.integers(2, size=(count, ROWS)))


def bells(rng, count):
    return list(rng.normal(size=(count, ROWS)))


@pytest.mark.parametrize(("blanks", "tolerance"), [(0, 1e-10), (0.1, 0.03)])
def test_associations_match_the_textbook_measures(rng, blanks, tolerance):
    numbers = [rng.random(ROWS) + slope * THIRDS for slope in (0, 0.2, 1)]
    codes = [telling(rng, THIRDS, 2 + j, 0.2 * j) for j in range(4)]
    columns = numbers + codes
    for column in columns:
        column[rng.random(ROWS) < blanks] = np.nan if column.dtype.kind == "f" else -1
    strengths = np.array([[reference.strength(x, y) for y in columns] for x in columns])
    found = associations(np.array(numbers), np.array(codes))
    np.testing.assert_allclose(found, strengths.clip(0), atol=tolerance)


def test_weights_are_the_ratios_of_signal_to_noise(rng):
    halves, ratios = rng.choice([-1, 1], 3000), np.array([0.3, 0.5, 1, 1])
    numbers = ratios[:, None] * halves + rng.normal(size=(4, 3000))
    np.testing.assert_allclose(relevance(points_of(numbers, [])), ratios, rtol=0.2)


def test_only_real_gaps_count_by_themselves(rng):
    one_peak = [
        rng.normal(size=ROWS),
        rng.random(ROWS),
        rng.lognormal(0, 2, ROWS),
        rng.standard_cauchy(ROWS),
        rng.poisson(3, ROWS),
        rng.integers(40, size=ROWS),
        10 * rng.normal(size=ROWS).round(),
        rng.integers(2, size=ROWS),
    ]
    two_peaks = np.where(THIRDS == 0, np.nan, rng.normal(size=ROWS) + 8 * HALVES)
    assert relevance(points_of([*one_peak, two_peaks], []))[:-1].max() < 0.15


def test_noise_gets_the_lowest_weights_and_stops_mattering(rng):
    scores = []
    for _ in range(8):
        numbers = [bell + 2 * THIRDS for bell in bells(rng, 2)]
        codes = [telling(rng, THIRDS, 6, 0.25)]
        clean, noisy = points_of(numbers, codes), points_of(numbers, codes + coins(rng, 6))
        weights = relevance(noisy)
        assert weights[:3].min() > weights[3:].max()
        fits = (clean, "auto"), (noisy, "auto"), (noisy, "equal")
        scores.append([agreement(points, THIRDS, rule) for points, rule in fits])
    clean, noisy, equal = np.mean(scores, axis=0)
    assert noisy > clean - 0.03
    assert noisy > equal + 0.05


def test_one_number_may_carry_the_clusters_alone(rng):
    lone = rng.normal(size=ROWS) + 7 * THIRDS
    trend = rng.normal(size=ROWS)
    correlated = [trend + 0.7 * bell for bell in bells(rng, 2)]
    assert agreement(points_of([lone, *correlated], coins(rng, 3)), THIRDS) > 0.97


def test_one_category_may_carry_the_clusters_alone(rng):
    assert agreement(points_of(bells(rng, 4), [THIRDS]), THIRDS) == 1


def test_an_unrelated_number_and_category_both_count(rng):
    points = points_of([rng.normal(size=ROWS) + 8 * (QUARTERS // 2)], [QUARTERS % 2])
    assert agreement(points, QUARTERS) == 1


def test_a_column_and_its_copy_do_not_take_over(rng):
    numbers = [bell + 2 * HALVES for bell in bells(rng, 2)]
    codes = [telling(rng, HALVES, 3, 0.6) for _ in range(2)]
    assert agreement(points_of(numbers, codes + coins(rng, 1) * 2), HALVES) > 0.8


def test_a_quantity_repeated_in_eight_columns_counts_once(rng):
    numbers = [bell + 4 * THIRDS for bell in bells(rng, 2)]
    repeats = rng.normal(size=ROWS) + 0.05 * np.array(bells(rng, 8))
    assert agreement(points_of([*numbers, *repeats], [telling(rng, THIRDS, 3, 0.7)]), THIRDS) > 0.9


def test_many_weak_categories_keep_even_weights(rng):
    points = points_of([], [telling(rng, QUARTERS, 3, 0.14) for _ in range(200)])
    weights = relevance(points)
    assert weights.min() > 0.3
    assert agreement(points, QUARTERS) > 0.75


def test_a_table_too_wide_for_every_pair_still_ranks_its_columns(rng):
    groups = np.arange(3000) % 3
    numbers = rng.normal(size=(400, 3000))
    numbers[:40] += groups
    weights = relevance(points_of(numbers, []))
    assert weights[:40].min() > 5 * weights[40:].max()


def test_heavy_rows_are_not_mistaken_for_evidence(rng):
    tables = [points_of(bells(rng, 6), [], rng.integers(1, 100_000, ROWS)) for _ in range(9)]
    assert np.median([relevance(points).min() for points in tables]) > 0.5


def test_columns_that_are_never_filled_in_together(rng):
    first, second = bells(rng, 2)
    first[HALVES == 0], second[HALVES == 1] = np.nan, np.nan
    codes = [np.where(HALVES == 0, -1, THIRDS), np.arange(ROWS)]
    assert np.isfinite(relevance(points_of([first, second], codes))).all()


def test_a_wide_table_of_both_kinds_weighs_each_column_in_its_place(rng):
    numbers, codes = bells(rng, 301), coins(rng, 300)
    numbers[:20] = [bell + 2 * HALVES for bell in numbers[:20]]
    codes[-20:] = [telling(rng, HALVES, 2, 0.7) for _ in range(20)]
    weights = relevance(points_of(numbers, codes))
    assert min(*weights[:20], *weights[-20:]) > 3 * weights[20:-20].max()


def test_unrelated_categories_divide_no_better_than_chance(rng):
    passed = 0
    for levels in [[3, 6, 2], [4, 3, 6], [3, 3, 3], [3] * 5] * 10:
        points = points_of([], [rng.integers(count, size=ROWS) for count in levels])
        weighted = mixed.first_metric(points, mixed.MixedOptions()).scaling().points(points)
        passed += has_structure(weighted, 2, Monitor())
    assert passed <= 1


def test_noise_does_not_drown_a_short_table_of_near_copies(rng):
    groups = np.arange(48) % 4
    codes = [telling(rng, groups, 4, 0.9) for _ in range(20)]
    noise = rng.integers(3, size=(20, 48))
    assert agreement(points_of(rng.normal(size=(20, 48)), [*codes, *noise]), groups) == 1
