"""Whole spectral fits: shapes, awkward graphs, landmarks, prediction and stopping."""

import numpy as np
import pytest
from scipy.sparse.linalg import ArpackNoConvergence
from sklearn.metrics import adjusted_rand_score as agreement

from benchmarks import shapes
from softmeans_algorithms.core import threads
from softmeans_algorithms.core.monitor import Monitor, StoppedError
from softmeans_algorithms.core.options import FitOptions, as_fitted
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import FitError
from softmeans_algorithms.spectral import eigenpairs
from softmeans_algorithms.spectral.eigengap import choose_count
from softmeans_algorithms.spectral.fitting import fit
from softmeans_algorithms.spectral.variants import SpectralOptions
from tests.samples import three_groups

VARIANTS = ["standard", "projected", "kernel"]
GALLERY = shapes.gallery(np.random.default_rng(0))


def rng():
    return np.random.default_rng(0)


def many_groups():
    g, labels = rng(), np.arange(1000) % 25
    return 2 * g.normal(size=(1000, 8)) + g.uniform(-100, 100, (25, 8))[labels], labels


def fitted(rows, clusters, weights=None, options=None, monitor=None, **spectral):
    points, options = Points.from_rows(rows, weights), FitOptions(clusters, **options or {})
    found = fit(points, options, SpectralOptions(**spectral), monitor or Monitor())
    memberships = found.partition.assignment.memberships
    assert memberships.min() >= 0
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    assert np.isfinite(found.partition.centers).all()
    return found


def labels_of(found):
    return found.partition.assignment.labels


def codes_of(found):
    return [notice.code for notice in found.partition.notices]


def score(truth, found):
    return agreement(truth[truth >= 0], labels_of(found)[truth >= 0])


def count_of(rows, counts=None):
    return choose_count(Points.from_rows(rows), counts, FitOptions(2), SpectralOptions(), Monitor())


@pytest.mark.parametrize("name", sorted(set(GALLERY) - {"touching blobs", "noisy moons"}))
def test_shapes_are_found_under_the_defaults(name):
    rows, truth = GALLERY[name]
    assert score(truth, fitted(rows, truth.max() + 1)) > 0.95


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("shape", [shapes.rings, shapes.spirals])
@pytest.mark.parametrize("landmarks", [None, 800])
def test_new_rows_are_predicted_and_fitted_rows_keep_their_memberships(variant, shape, landmarks):
    g = rng()
    (rows, truth), (new_rows, new_truth) = shape(1600, g), shape(600, g)
    found = fitted(rows, 2, variant=variant, landmarks=landmarks)
    assert found.nodes.are_landmarks == bool(landmarks)
    again = found.model.predict(Points.from_rows(rows), Monitor())
    np.testing.assert_array_equal(again.memberships, found.partition.assignment.memberships)
    predicted = found.model.predict(Points.from_rows(new_rows), Monitor()).labels
    renaming = np.array([np.bincount(truth[labels_of(found) == k]).argmax() for k in range(2)])
    assert np.mean(renaming[predicted] == new_truth) >= 0.98


def test_many_rows_go_by_landmarks():
    rows, truth = shapes.moons(40_000, rng())
    found = fitted(rows, 2)
    assert len(found.model.extension.nodes) <= 2500
    assert score(truth, found) >= 0.99


def test_rare_rows_among_many_repeats_are_not_lost():
    rows = np.zeros((200_000, 2))
    rows[[5, 150_001]] = [[9, 0], [0, 9]]
    assert sorted(np.bincount(labels_of(fitted(rows, 3)))) == [1, 1, 199_998]


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_thread_count_changes_no_bit(variant):
    rows, _ = shapes.lifted(shapes.rings(9000, rng()), 8, rng())
    rows[::50, 3] = np.nan
    before, found = threads.thread_count(), []
    try:
        for count in (1, 3):
            threads.use_threads(count)
            found.append(
                fitted(
                    rows, 2, variant=variant, landmarks=200, options={"max_iterations": 3}
                ).partition
            )
    finally:
        threads.use_threads(before)
    assert found[0].trace == found[1].trace
    np.testing.assert_array_equal(found[0].assignment.memberships, found[1].assignment.memberships)


def test_the_thread_count_changes_no_bit_of_many_filtered_eigenvectors(monkeypatch):
    monkeypatch.setattr(eigenpairs, "MOST_FACTOR_COST", 0)
    rows, before, found = rng().normal(size=(1500, 8)), threads.thread_count(), []
    try:
        for count in (1, 3):
            threads.use_threads(count)
            found.append(fitted(rows, 60, options={"max_iterations": 1}, neighbors=20).embedding)
    finally:
        threads.use_threads(before)
    np.testing.assert_array_equal(found[0].vectors, found[1].vectors)


def test_the_order_of_the_rows_changes_nothing():
    (rows, _), order = GALLERY["noisy moons"], rng().permutation(1000)
    plain, shuffled = (fitted(x, 2).partition.assignment.memberships for x in (rows, rows[order]))
    np.testing.assert_allclose(shuffled, plain[order], atol=1e-9)


@pytest.mark.parametrize("variant", VARIANTS)
def test_weights_act_as_repeats(variant):
    rows, _ = shapes.moons(300, rng(), 0.15)
    weights = rng().integers(0, 4, 300)
    weighted = fitted(rows, 2, weights, variant=variant).partition
    repeated = fitted(rows.repeat(weights, axis=0), 2, variant=variant).partition
    assert weighted.objective == pytest.approx(repeated.objective)
    np.testing.assert_allclose(
        weighted.assignment.memberships.repeat(weights, axis=0),
        repeated.assignment.memberships,
        atol=1e-6,
    )


def test_heavily_repeated_rows_do_not_become_clusters():
    rows, truth = shapes.rings(600, rng())
    picks = np.append(np.arange(600), np.repeat([0, 1, 400], 500))
    assert score(truth[picks], fitted(rows[picks], 2)) == 1


def test_more_clusters_than_distinct_rows_is_refused():
    with pytest.raises(FitError, match="clusters is 4, but the data has only 3 distinct"):
        fitted(np.tile(np.eye(3), (50, 1)), 4)


def test_an_isolated_row_joins_a_cluster_and_lies_far_from_it():
    rows, truth = three_groups()
    found = fitted(np.vstack([rows, [60, 60]]), 3)
    assert score(np.append(truth, -1), found) == 1
    assert found.partition.assignment.distances.argmax() == 300


def test_a_small_far_group_keeps_its_cluster_and_is_pointed_out():
    rows, truth = shapes.clouds(3000, rng(), [[0, 0], [12, 0], [0, 40]], [1, 1, 1], [70, 70, 1])
    found = fitted(rows, 3)
    assert score(truth, found) == 1
    assert found.partition.assignment.memberships.max(axis=1).min() > 0.8
    assert codes_of(found) == ["small_cluster"]


def test_surplus_pieces_are_joined_to_the_nearest():
    centers = [[0, 0], [20, 0], [40, 0], [0, 200], [20, 200]]
    rows, truth = shapes.clouds(500, rng(), centers, [1] * 5, [1] * 5)
    found = fitted(rows, 2)
    assert score(truth // 3, found) == 1
    assert codes_of(found) == ["disconnected_graph"]


@pytest.mark.parametrize("seed", range(3))
def test_all_of_many_groups_are_found(seed):
    rows, truth = many_groups()
    assert score(truth, fitted(rows, 25, options={"seed": seed})) == 1


def test_groups_in_many_columns_do_not_melt():
    g, truth = rng(), np.arange(600) % 6
    rows = g.normal(size=(600, 100)) + 0.6 * g.normal(size=(6, 100))[truth]
    found = fitted(rows, 6)
    assert score(truth, found) > 0.98
    assert found.partition.assignment.memberships.max(axis=1).mean() > 0.7


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("rows", "columns", "clusters"), [(50, 1, 3), (2, 2, 2), (3, 1, 2), (9, 400, 3)]
)
def test_odd_sizes_work(variant, rows, columns, clusters):
    found = fitted(rng().normal(size=(rows, columns)), clusters, variant=variant)
    assert len(np.unique(labels_of(found))) == clusters


def test_two_hundred_clusters_work():
    found = fitted(three_groups()[0], 200, options={"max_iterations": 5, "restarts": 1})
    assert len(np.unique(labels_of(found))) == 200


def test_a_single_column_is_not_torn_at_a_chance_gap():
    rows, truth = shapes.clouds(1000, rng(), [[0], [5], [11]], [1, 1, 1], [1, 2, 1])
    assert score(truth, fitted(rows, 3)) > 0.8


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_change_nothing(variant, factor):
    rows, _ = GALLERY["sparse moons"]
    plain, scaled = (fitted(x, 2, variant=variant).partition for x in (rows, factor * rows))
    np.testing.assert_allclose(
        scaled.assignment.memberships, plain.assignment.memberships, atol=1e-4
    )


def test_rows_with_blanks_build_no_bridges():
    rows, truth = shapes.rings(1000, rng())
    gapped = rng().random(1000) < 0.2
    rows[gapped, np.arange(gapped.sum()) % 2] = np.nan
    rows[0] = np.nan
    gapped[0] = True
    found = fitted(rows, 2)
    assert score(np.where(gapped, -1, truth), found) == 1
    np.testing.assert_allclose(found.partition.assignment.memberships[0], 0.5, atol=0.02)


def test_a_group_that_lacks_a_column_is_still_found():
    rows, truth = shapes.clouds(600, rng(), 9 * np.eye(3, 4), [1] * 3, [1] * 3)
    rows[truth == 1, 3] = np.nan
    assert score(truth, fitted(rows, 3)) == 1


def test_initial_centers_set_the_start_and_the_order():
    rows, truth = three_groups()
    options = {"initial_centers": 7.0 * np.eye(3, 2), "numbering": as_fitted}
    np.testing.assert_array_equal(labels_of(fitted(rows, 3, options=options)), truth)


def test_shapes_are_still_found_when_lanczos_does_not_converge(monkeypatch):
    def give_up(*_, **__):
        raise ArpackNoConvergence("No convergence", [], [])

    monkeypatch.setattr(eigenpairs, "eigsh", give_up)
    rows, truth = GALLERY["noisy spirals"]
    assert score(truth, fitted(rows, 2)) > 0.95


class Watching(Monitor):
    """Notes each stage, and raises the stop flag on first seeing one of them."""

    def __init__(self, stop_at=None):
        super().__init__()
        self.stages, self.stop_at = [], stop_at

    def report(self, stage, *figures):
        super().report(stage, *figures)
        self.stages.append(stage)
        if stage == self.stop_at:
            self.stop()


@pytest.mark.parametrize(
    "stage", ["graph", "embedding", "starting", "placing", "iterating", "assigning"]
)
def test_a_fit_stops_in_every_stage(stage):
    monitor = Watching(stage)
    with pytest.raises(StoppedError):
        fitted(GALLERY["touching blobs"][0], 3, monitor=monitor)
    assert monitor.stages.index(stage) == len(monitor.stages) - 1


def test_at_the_time_limit_every_row_still_gets_an_answer():
    (rows, truth), monitor = GALLERY["touching blobs"], Monitor()
    monitor.limit_time(0)
    found = fitted(rows, 3, monitor=monitor)
    assert codes_of(found) == ["graph_unfinished", "time_limit"]
    assert score(truth, found) > 0.8
    assert len(found.nodes.masses) == 200


@pytest.mark.parametrize(
    "name", ["moons", "three rings", "two spirals", "uneven densities", "blobs with strays"]
)
def test_the_count_is_read_from_the_spectrum(name):
    rows, truth = GALLERY[name]
    choice = count_of(rows)
    assert (choice.clusters, choice.clear_structure) == (truth.max() + 1, True)


def test_the_count_follows_the_pieces_unless_a_range_forbids_it():
    rows, _ = many_groups()
    assert count_of(rows).clusters == 25
    assert count_of(rows, range(2, 11)).clusters == 10
    assert count_of(three_groups()[0], range(4, 8)).clusters in range(4, 8)


@pytest.mark.parametrize("columns", [2, 10])
def test_noise_has_no_clear_count(columns):
    choice = count_of(rng().uniform(size=(500, columns)))
    assert not choice.clear_structure
