import numpy as np
import pytest

from softmeans_algorithms import fcm, mixed
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, as_fitted
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import FitError
from tests.reference import mixed as reference

LEVELS = (4, 3, 5)


def table(seed=0, rows=150, blanks=0.0):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    numbers = rng.normal(size=(rows, 5)) * [0.5, 0.6, 0.7, 0.8, 1] + 1.5 * np.eye(3, 5)[groups]
    codes = np.where(
        rng.random((rows, 3)) < 0.5, groups[:, None], rng.integers(LEVELS, size=(rows, 3))
    )
    numbers[3:][rng.random((rows - 3, 5)) < blanks] = np.nan
    codes[3:][rng.random((rows - 3, 3)) < blanks] = -1
    return numbers, codes


def points_of(numbers, codes, weights=None):
    return Points.from_columns(
        numbers.T,
        has_blanks=np.isnan(numbers).any(),
        codes=codes.T,
        level_counts=codes.max(axis=0) + 1,
        weights=weights,
    )


def first_rows(numbers, codes):
    return [
        (numbers[k], [np.eye(column.max() + 1)[column[k]] for column in codes.T]) for k in range(3)
    ]


def from_first_rows(numbers, codes, **options):
    start = [np.concatenate([means, *shares]) for means, shares in first_rows(numbers, codes)]
    return FitOptions(3, initial_centers=np.array(start), numbering=as_fitted, **options)


def fit(points, options, **choices):
    choices = mixed.MixedOptions(**choices)
    metric = mixed.first_metric(points, choices)
    return mixed.fit(points, metric, choices, options, Monitor())


PAPER = {"weights": "published", "modes": True, "attraction": 1.0, "balance": None}
SETTINGS = {
    "equal": {"weights": "equal"},
    "given": {"weights": np.arange(1.0, 9.0), "exponent": 3.0, "balance": 0.3},
    "modes": {"weights": "equal", "modes": True},
    "published": {"weights": "published", "exponent": 4.0},
    "fixed attractors": {"weights": "published", "attractors": np.array([1.0, 1.3, 0.8])},
    "learned attractors": {"weights": "equal", "attraction": 0.5},
    "learned balance": {"weights": "equal", "balance": None},
    "paper": PAPER | {"exponent": 4.0},
}


def both_fits(setting, blanks, ours, iterations):
    numbers, codes = table(blanks=blanks)
    choices = {"exponent": 2.0, "balance": 0.5} | SETTINGS[setting]
    options = from_first_rows(numbers, codes, fuzzifier=1.4, **ours)
    found = fit(points_of(numbers, codes), options, unit=1.0, **choices)
    q, start = choices.pop("exponent"), first_rows(numbers, codes)
    return found, reference.fit(numbers, codes, start, m=1.4, q=q, iterations=iterations, **choices)


def assert_same_fit(found, expected, tolerance):
    close = {"rtol": tolerance, "atol": tolerance}
    partition = found.partition
    np.testing.assert_allclose(partition.centers, expected["centers"], **close)
    np.testing.assert_allclose(partition.assignment.memberships, expected["memberships"], **close)
    np.testing.assert_allclose(found.metric.weights, expected["weights"], **close)
    np.testing.assert_allclose(found.attractors, expected["attractors"], **close)
    assert found.metric.balance == pytest.approx(expected["balance"], rel=tolerance)
    assert partition.objective == pytest.approx(expected["objective"], rel=tolerance)


@pytest.mark.parametrize(
    ("setting", "blanks"),
    [(name, 0) for name in SETTINGS]
    + [(name, 0.1) for name, choices in SETTINGS.items() if "attraction" not in choices],
)
def test_two_passes_match_the_reference(setting, blanks):
    found, expected = both_fits(setting, blanks, {"max_iterations": 2, "tolerance": 0}, 2)
    # Attractors are learned from single-precision distances.
    tolerance = 1e-5 if "attraction" in SETTINGS[setting] else 1e-10
    assert_same_fit(found, expected, tolerance)
    objectives = [entry["objective"] for entry in found.partition.trace]
    np.testing.assert_allclose(objectives, expected["objectives"], rtol=tolerance)


@pytest.mark.parametrize("setting", ["equal", "modes", "published", "paper"])
def test_acceleration_reaches_the_references_fixed_point(setting):
    found, expected = both_fits(setting, 0, {"tolerance": 1e-9}, 200)
    assert found.partition.converged
    assert_same_fit(found, expected, 1e-4)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_rises(setting, seed):
    points = points_of(*table(seed, blanks=0.1 * (seed % 2)))
    partition = fit(points, FitOptions(3, seed=seed), **SETTINGS[setting]).partition
    objectives = np.array([entry["objective"] for entry in partition.trace] + [partition.objective])
    assert (np.diff(objectives) <= 1e-9 * objectives[:-1]).all()


@pytest.mark.parametrize("exponent", [1.01, 2.0, 10.0])
def test_published_weights_survive_a_column_that_explains_itself(exponent):
    numbers, codes = table()
    codes[:, 0] = np.arange(len(codes)) % 2
    found = fit(
        points_of(numbers, codes), FitOptions(2), weights="published", exponent=exponent, unit=6
    )
    objectives = np.array([entry["objective"] for entry in found.partition.trace])
    assert found.partition.converged
    assert (np.diff(objectives) <= 1e-9 * objectives[0]).all()
    np.testing.assert_allclose(found.partition.assignment.memberships.sum(axis=1), 1)
    assert found.metric.weights.sum() == pytest.approx(1)


def test_published_weights_undo_any_units_and_pass_over_a_constant():
    numbers, codes = table()
    numbers[:, 3] *= 1e5
    numbers[:, 4] = 0
    weights = fit(points_of(numbers, codes), FitOptions(3), weights="published").metric.weights
    assert weights[4] == 0
    assert 0 < weights[3] < 1e-9


@pytest.mark.parametrize("fuzzifier", [None, 2.0])
def test_only_numbers_with_equal_weights_is_fuzzy_c_means(fuzzifier):
    numbers, codes = table(blanks=0.05)
    points, options = points_of(numbers, codes[:, :0]), FitOptions(3, fuzzifier, tolerance=1e-10)
    ours, plain = (
        fit(points, options, weights="equal").partition,
        fcm.fit(points, options, Monitor()),
    )
    assert ours.fuzzifier == plain.fuzzifier
    np.testing.assert_allclose(ours.centers, plain.centers, atol=1e-8)
    np.testing.assert_allclose(ours.assignment.memberships, plain.assignment.memberships, atol=1e-8)


@pytest.mark.parametrize("choices", [{}, PAPER, SETTINGS["published"]])
def test_row_weights_count_as_repeated_rows(choices):
    numbers, codes = table()
    repeats = 1 + np.arange(len(numbers)) % 3
    options = from_first_rows(numbers, codes, tolerance=1e-9)
    weighted = fit(points_of(numbers, codes, repeats), options, **choices)
    repeated = fit(
        points_of(numbers.repeat(repeats, 0), codes.repeat(repeats, 0)), options, **choices
    )
    np.testing.assert_allclose(weighted.metric.weights, repeated.metric.weights, atol=1e-6)
    np.testing.assert_allclose(weighted.partition.centers, repeated.partition.centers, atol=1e-5)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("rows", [150, 6000])
def test_scoring_the_fitted_rows_repeats_the_fit(setting, rows):
    points = points_of(*table(rows=rows, blanks=0.05))
    found = fit(points, FitOptions(3), **SETTINGS[setting])
    partition = found.partition
    again = mixed.assign(
        points, found.metric, found.attractors, partition.centers, partition.fuzzifier
    )
    np.testing.assert_array_equal(again.memberships, partition.assignment.memberships)


def test_a_column_of_no_weight_is_left_out_of_the_distance_but_still_described():
    numbers, codes = table()
    numbers[:, 4] *= 1e6
    weights, options = np.array([1.0, 1, 1, 1, 0, 1, 1, 1]), FitOptions(3)
    found = fit(points_of(numbers, codes), options, weights=weights).partition
    without = fit(points_of(numbers[:, :4], codes), options, weights="equal").partition
    memberships = found.assignment.memberships
    np.testing.assert_allclose(memberships, without.assignment.memberships, atol=1e-4)
    pulls = memberships**found.fuzzifier
    np.testing.assert_allclose(found.centers[:, 4], numbers[:, 4] @ pulls / pulls.sum(0), atol=100)


@pytest.mark.parametrize("weights", [np.zeros(8), np.array([1.0, 1, 1, 1, 1, 0, 0, 0])])
def test_switching_every_column_off_is_an_error(weights):
    with pytest.raises(FitError, match="no column that counts"):
        fit(points_of(*table()), FitOptions(3), weights=weights, balance=0.0)


def test_a_smaller_fixed_attractor_draws_more_rows_to_its_own_cluster():
    points = points_of(*table())

    def sizes(attractors):
        found = fit(points, FitOptions(3), attractors=np.array(attractors))
        return np.bincount(found.partition.assignment.labels, minlength=3)

    even = sizes([1.0, 1.0, 1.0])
    for k in range(3):
        assert sizes(1 - 0.4 * np.eye(3)[k])[k] > even[k]


def test_modes_that_would_coincide_start_apart():
    codes = np.random.default_rng(0).choice(3, (400, 4), p=[0.8, 0.15, 0.05])
    points = points_of(np.empty((400, 0)), codes)
    same = np.tile([0.6, 0.3, 0.1], (4, 4))
    found = fit(points, FitOptions(4, initial_centers=same), weights="equal", modes=True)
    assert len(np.unique(found.partition.centers, axis=0)) == 4
    assert set(found.partition.centers.ravel()) == {0, 1}
    np.testing.assert_allclose(found.shares.reshape(4, 4, 3).sum(axis=2), 1)
    assert ((found.shares > 0) & (found.shares < 1)).any()
