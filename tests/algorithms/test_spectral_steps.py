"""The parts of spectral fuzzy clustering, each against a naive reference."""

import numpy as np
import pytest
from scipy import sparse

from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.spectral import eigenpairs
from softmeans_algorithms.spectral.fitting import fit
from softmeans_algorithms.spectral.graphs import CANDIDATE_GRAPHS, GraphParameters, knn_graph
from softmeans_algorithms.spectral.model import Guide, solve_rows
from softmeans_algorithms.spectral.neighbors import NeighborIndex
from softmeans_algorithms.spectral.variants import EuclideanMetric, SpectralOptions
from tests.reference import spectral as reference

VARIANTS = {
    "standard": ({}, reference.standard),
    "projected": ({"dimensions": 2}, lambda rows: reference.projected(rows, 2)),
    "kernel": ({"kernel_width": 2.5}, lambda rows: reference.kernel(rows, 2.5)),
}


def touching_groups(rows=90, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) + 3 * np.eye(3, columns)[np.arange(rows) % 3]


def fitted(rows, clusters=3, weights=None, options=None, **spectral):
    points, options = Points.from_rows(rows, weights), FitOptions(clusters, **options or {})
    return fit(points, options, SpectralOptions(**spectral), Monitor())


def graph_of(rows, graph_parameters):
    found = NeighborIndex(rows).nearest(rows, graph_parameters.neighbors + 1)
    return knn_graph(found, np.ones(len(rows)), graph_parameters)


@pytest.mark.parametrize("columns", [1, 3, 20])
@pytest.mark.parametrize("blank_share", [0, 0.2])
def test_the_neighbours_are_the_true_nearest(columns, blank_share):
    rng = np.random.default_rng(columns)
    nodes, rows = 1e6 + rng.normal(size=(2, 300, columns))
    rows[:, 1:][rng.random((300, columns - 1)) < blank_share] = np.nan
    squared = np.nansum((rows[:, None] - nodes) ** 2, axis=2)
    found = NeighborIndex(nodes).nearest(rows, 6)
    np.testing.assert_array_equal(found.nodes, squared.argsort(axis=1)[:, :6])
    np.testing.assert_allclose(found.squared, np.sort(squared)[:, :6])


@pytest.mark.parametrize("count", [1, 8, 9, 31, 63, 64, 65])
@pytest.mark.parametrize("size", [65, 128, 300])
def test_ties_lose_no_neighbour(count, size):
    nodes, rows = np.random.default_rng(size).integers(2, size=(2, size, 8)).astype(float)
    squared = ((rows[:, None] - nodes) ** 2).sum(axis=2)
    found = NeighborIndex(nodes).nearest(rows, count)
    np.testing.assert_array_equal(found.squared, np.sort(squared)[:, :count])
    assert all(len(set(each)) == count for each in found.nodes.tolist())


@pytest.mark.parametrize("graph_parameters", CANDIDATE_GRAPHS)
def test_the_graph_matches_the_reference(graph_parameters):
    rows = np.random.default_rng(0).uniform(size=(150, 4))
    expected = reference.graph(rows, *graph_parameters)
    np.testing.assert_allclose(graph_of(rows, graph_parameters).toarray(), expected, atol=2e-5)


@pytest.mark.parametrize("apart", [0, 100], ids=["whole", "in pieces"])
@pytest.mark.parametrize(
    ("rows", "columns", "count", "filtered"),
    [(90, 2, 5, False), (600, 2, 5, False), (600, 30, 5, True), (600, 2, 120, True)],
)
def test_the_eigenpairs_match_a_dense_solver(rows, columns, count, filtered, apart, monkeypatch):
    if filtered:
        monkeypatch.setattr(eigenpairs, "MOST_FACTOR_COST", 0)
    data = touching_groups(rows, columns)
    data[: rows // 5] += apart
    graph = graph_of(data, GraphParameters(15, 1, 2))
    found = eigenpairs.lowest_eigenpairs(graph, count, np.random.default_rng(0), Monitor())
    assert found.component_count == (2 if apart else 1)
    scaling = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    moved = found.vectors - scaling @ graph @ scaling @ found.vectors
    np.testing.assert_allclose(moved, found.vectors * found.values, atol=1e-2 if filtered else 1e-6)
    np.testing.assert_allclose(found.vectors.T @ found.vectors, np.eye(count), atol=1e-8)
    values, _ = reference.spectrum(graph.toarray(), count)
    np.testing.assert_allclose(found.values, values, rtol=5e-3 * filtered, atol=1e-8)


def test_a_row_is_solved_to_the_same_bits_whatever_rows_come_with_it():
    rng = np.random.default_rng(0)
    centers, rows = rng.normal(size=(7, 3)), rng.normal(size=(40, 3))
    guide = Guide(EuclideanMetric(centers), np.eye(7), 2.0)
    embedding = reference.unit_rows(rng.normal(0.3, 1, (40, 7)))
    alone = [guide.solve(rows[[i]], embedding[[i]]).memberships[0] for i in range(40)]
    np.testing.assert_array_equal(guide.solve(rows, embedding).memberships, alone)


@pytest.mark.parametrize("clusters", [2, 3, 7, 25])
@pytest.mark.parametrize("strength", [0.01, 1.0, 300.0])
def test_each_row_is_the_answer_of_a_general_solver(clusters, strength):
    rng = np.random.default_rng(clusters)
    squared = rng.exponential(3, (25, clusters))
    squared[0, 0] = 0
    guides = reference.unit_rows(rng.normal(0.3, 1, (25, clusters)))
    guides[1], guides[2] = 0, -np.abs(guides[2])
    memberships, scales, terms = np.empty_like(guides), np.empty(25), np.empty((2, 25))
    solve_rows(squared, guides, strength, memberships, scales, terms)

    # Each step's answer given the other's, which in a convex problem is the joint minimum.
    np.testing.assert_allclose(scales, np.maximum(0, (memberships * guides).sum(1)), atol=1e-9)
    targets = scales[:, None] * guides
    for row in range(25):
        expected = reference.membership_step_by_solver(squared[row], targets[row], strength)
        np.testing.assert_allclose(memberships[row], expected, atol=2e-6)
    np.testing.assert_allclose(terms[0], (squared * memberships**2).sum(axis=1))
    np.testing.assert_allclose(terms[1], strength * ((memberships - targets) ** 2).sum(axis=1))


@pytest.mark.parametrize("guidance", [0.5, 30])
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_ends_where_the_papers_loop_does(variant, guidance):
    rows, (own, naive) = touching_groups(), VARIANTS[variant]
    found = fitted(rows, options={"tolerance": 1e-10}, variant=variant, guidance=guidance, **own)
    partition = found.partition

    _, vectors = reference.spectrum(reference.graph(rows, *found.embedding.graph_parameters), 3)
    start = np.eye(3)[partition.assignment.labels]
    memberships, distance, mismatch = reference.fit(
        naive(rows), reference.unit_rows(vectors), start, guidance, 250
    )
    np.testing.assert_allclose(partition.assignment.memberships, memberships, atol=1e-5)
    np.testing.assert_allclose(partition.centers, reference.centers(rows, memberships), atol=1e-5)
    assert partition.objective == pytest.approx(distance + mismatch, rel=1e-5)
    assert partition.trace[-1]["distance_term"] == pytest.approx(distance, rel=1e-4)
    assert partition.trace[-1]["guidance_term"] == pytest.approx(mismatch, rel=1e-4)
    if variant == "projected":
        expected = reference.projection(rows, memberships, 2)
        np.testing.assert_allclose(
            abs(found.model.guide.metric.projection), abs(expected), atol=1e-4
        )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_objective_never_rises(variant, seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(200, 5)), rng.uniform(0.5, 2, 200)
    options = {"tolerance": 0, "max_iterations": 25}
    guidance = 10.0 ** (seed - 3)
    partition = fitted(
        rows, 2 + seed, weights, options, variant=variant, guidance=guidance
    ).partition
    objectives = np.array([*(entry["objective"] for entry in partition.trace), partition.objective])
    assert partition.iterations == 25
    assert (np.diff(objectives) <= 1e-12 * objectives[0]).all()
    assert objectives[-1] < objectives[0]


def test_guidance_near_zero_gives_fuzzy_c_means():
    rows = touching_groups(300)
    found = fitted(rows, options={"tolerance": 1e-10}, guidance=1e-12).partition
    plain = fcm.fit(Points.from_rows(rows), FitOptions(3, 2.0, tolerance=1e-10), Monitor())
    np.testing.assert_allclose(found.centers, plain.centers, atol=1e-7)
    np.testing.assert_allclose(
        found.assignment.memberships, plain.assignment.memberships, atol=1e-7
    )
    assert found.objective == pytest.approx(plain.objective)


def test_the_projection_ignores_columns_that_repeat_others():
    rows = touching_groups(300)
    padded = np.column_stack([rows, rows[:, 0] - rows[:, 1]])
    guide = np.eye(3)[np.arange(300) % 3]
    plain, found = (fitted(x, variant="projected", embedding=guide) for x in (rows, padded))
    seen = padded @ found.model.guide.metric.projection
    np.testing.assert_allclose(np.cov(seen.T, bias=True), np.eye(2), atol=1e-9)
    assert found.partition.objective == pytest.approx(plain.partition.objective)


def test_few_anchors_stay_close_to_the_exact_kernel():
    rows = np.random.default_rng(0).normal(size=(6000, 3))
    found = fitted(rows, variant="kernel", kernel_width=1.5, landmarks=300)
    metric, pulls = found.model.guide.metric, found.partition.assignment.memberships**2
    assert len(metric.anchors) <= 300
    gram = np.exp(-reference.squared_distances(rows[:200], rows) / (2 * 1.5**2))
    exact = gram @ (pulls / pulls.sum(axis=0))
    np.testing.assert_allclose(metric.transform(rows[:200]) @ metric.mixes.T, exact, atol=1e-3)
