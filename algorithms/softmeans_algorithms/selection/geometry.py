"""Chooses the clusters' geometry: the simplest that finds what the best supported one finds.

From the simplest, they are spheres, Gaussians of one shared covariance, Gaussians of their own,
and the connected shapes of the neighbour graph. The first three are compared by Akaike's criterion.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from softmeans_algorithms import fcm
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.fitting import find_start
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import FitError
from softmeans_algorithms.core.slivers import SLIVERS_A_CLUSTER
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.fcm.mixture import FUZZIFIER, Gaussians, Mixture, assign
from softmeans_algorithms.selection.isosplit import borders
from softmeans_algorithms.selection.sample import group_means, nearest_center, renumbered
from softmeans_algorithms.selection.search import MOST_AUTOMATIC_CLUSTERS, Search
from softmeans_algorithms.spectral import eigengap, eigenpairs, fitting, graphs
from softmeans_algorithms.spectral.embedding import unit_rows
from softmeans_algorithms.spectral.neighbors import OutOfTimeError
from softmeans_algorithms.spectral.variants import SpectralOptions

Shape: TypeAlias = Literal["sphere", "shared", "gaussian", "graph"]

_TIE, _ALIKE = 0.97, 0.9  # As adjusted Rand indices.
_CLEAN = 0.995  # The purity of groups with empty space between them.
_TRIAL = FitOptions(2, tolerance=1e-2, max_iterations=12)
_CORE = 0.75  # As a membership.
_RIDGE = 0.06  # Of the mean variance within k-means' clusters.

_SMOOTHING_STEPS, _SMOOTHING_NEIGHBORS = 4, 7
_MOST_EIGENVECTORS = 40

_SHAPE_COUNTS = range(2, 9)
_FEWEST_FOR_A_GRAPH = 60
_THIN = 0.03  # The graphs of curves and sheets have several eigenvalues below this.
_CLEAR_EIGENGAP_SCORE = 2.0
_CURVED = 0.02  # The share of two groups' rows that no straight cut can part.


class Geometry(NamedTuple):
    shape: Shape
    clusters: int
    reason: str


class _Trial(NamedTuple):
    labels: Indices
    deviance: float


@dataclass
class ShapeSearch(Search):
    """A search among clusters of any shape."""

    any_shape: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._mixtures: dict[tuple[int, bool], Mixture] = {}
        self._starts: dict[int, Indices] = {}

    def geometry(self, counts: range) -> Geometry:
        """The best geometry for the best of these counts."""
        if self._curved_groups in counts:
            reason = "the groups are curved and no straight cut parts them"
            return Geometry("graph", self._curved_groups, reason)
        clusters = counts[0] if len(counts) == 1 else self.count(counts)
        if not self.is_clear(clusters):
            return Geometry(
                "sphere", clusters, "the rows show no structure for another shape to follow"
            )
        if clusters > MOST_AUTOMATIC_CLUSTERS and self.sample.basis is not None:
            return Geometry("sphere", clusters, "so many wide groups leave too few rows for shapes")
        if self.monitor.out_of_time:
            return Geometry("sphere", clusters, "time ran out before another shape was tried")
        try:
            shape, reason = self._convex_shape(clusters)
        except TooFewRowsError:
            shape, reason = "sphere", "the rows repeat too much to show another shape"
        return Geometry(shape, clusters, reason)

    def mixture(self, clusters: int, *, shared: bool, centers: Floats | None = None) -> Mixture:
        """A start for a fit of Gaussians: at these centers, or else roughly converged."""
        if centers is not None:
            return self._around(self._nearest(centers), shared)
        if (clusters, shared) not in self._mixtures:
            start = self._around(self._starting_labels(clusters), shared)
            rough, _ = start.converged(self.sample.exact, _TRIAL, self.monitor, "starting")
            self._mixtures[clusters, shared] = rough
        return self._mixtures[clusters, shared]

    def _convex_shape(self, clusters: int) -> tuple[Shape, str]:
        options = replace(_TRIAL, clusters=clusters, tolerance=1e-3, max_iterations=50)
        labels = fcm.fit(self.sample.points, options, self.monitor).assignment.labels
        spheres = self._spheres(renumbered(labels.astype(np.intp)))
        if self._clean_groups is not None and agreement(spheres.labels, self._clean_groups) > _TIE:
            return "sphere", "they already part the groups cleanly"

        shared, own = (self._tried(self.mixture(clusters, shared=each)) for each in (True, False))
        parameters = self._parameters(self.mixture(clusters, shared=True).ridge)
        trials: dict[Shape, _Trial] = {"sphere": spheres, "shared": shared, "gaussian": own}
        prices = 2 * parameters * np.array([0, 1, clusters])
        best = [*trials.values()][np.argmin([each.deviance for each in trials.values()] + prices)]
        shape = next(
            name
            for name, each in trials.items()
            if each is best
            or (each.deviance < np.inf and agreement(each.labels, best.labels) > _TIE)
        )
        if trials[shape] is best:
            return shape, "they fit the rows best of the three shapes tried"
        return shape, "a more flexible shape finds the same groups"

    def _parameters(self, ridge: Floats) -> float:
        """Of one covariance. Directions in which the rows vary less than the ridge cost little."""
        spread = np.atleast_2d(np.cov(self.sample.exact.T))
        columns = float(np.linalg.solve(spread + ridge, spread).trace())
        return columns * (columns + 1) / 2

    def _spheres(self, labels: Indices) -> _Trial:
        means = group_means(self.sample.exact, labels)
        shape = np.diag(self._variance_within(labels) + self.sample.tie_variances)[None]
        shares = np.full(len(means), 1 / len(means))
        return _Trial(labels, self._deviance(Gaussians(means, shape, shares)))

    def _tried(self, mixture: Mixture) -> _Trial:
        points = Points.from_rows(self.sample.exact)
        found, _ = assign(points, mixture.scoring(), FUZZIFIER, self.monitor)
        labels = found.labels.astype(np.intp)
        # A Gaussian that few rows clearly belong to is dwindling, or merging with another.
        cores = (found.memberships > _CORE).sum(axis=0)
        fewest = min(self.least.share * len(labels), cores.mean() / SLIVERS_A_CLUSTER)
        lost_one = cores.min() < max(fewest, 1)
        return _Trial(labels, np.inf if lost_one else self._deviance(mixture.gaussians))

    def _deviance(self, gaussians: Gaussians) -> float:
        return assign(Points.from_rows(self.sample.rows), gaussians, FUZZIFIER, self.monitor)[1]

    def _around(self, labels: Indices, shared: bool) -> Mixture:
        variance = self._variance_within(self.kmeans(labels.max() + 1))
        ridge = np.diag(_RIDGE * variance + self.sample.tie_variances)
        return Mixture.of_groups(self.sample.exact, labels, self.sample.basis, ridge, shared=shared)

    def _variance_within(self, labels: Indices) -> float:
        rows = self.sample.exact
        variance = float(np.mean((rows - group_means(rows, labels)[labels]) ** 2))
        return max(variance, 1e-10 * float(rows.var(axis=0).mean()), 1e-100)

    def _nearest(self, centers: Floats) -> Indices:
        basis = self.sample.basis
        labels = nearest_center(self.sample.exact, centers if basis is None else centers @ basis)
        if len(np.unique(labels)) < len(centers):
            raise FitError(
                "bad_center_value",
                "Some of `initial_centers` are the nearest to no row, so they have no shape to "
                "start from. Move them closer to the data.",
            )
        return labels

    def _starting_labels(self, clusters: int) -> Indices:
        if self.apart is not None and self.apart.max() + 1 == clusters:
            return self.apart
        if clusters not in self._starts:
            labels = self.kmeans(clusters)
            if labels.max() + 1 < clusters:
                raise TooFewRowsError(clusters, int(labels.max()) + 1)
            with suppress(TooFewRowsError):
                guided = self._graph_guided(clusters)
                labels = guided if guided.max() + 1 == clusters else labels
            self._starts[clusters] = labels
        return self._starts[clusters]

    def _graph_guided(self, clusters: int) -> Indices:
        """k-means on the rows averaged with their neighbours, beside their spectral coordinates."""
        smooth, near = self.sample.rows, self.sample.neighbors.nodes[:, : _SMOOTHING_NEIGHBORS + 1]
        for _ in range(_SMOOTHING_STEPS):
            smooth = smooth[near].mean(axis=1)
        parts, spectrum = [smooth], self._spectrum(min(clusters, _MOST_EIGENVECTORS))
        if spectrum and spectrum.vectors.size:
            parts.append(unit_rows(spectrum.vectors))
        rows = np.hstack([part / (np.sqrt(part.var(axis=0).sum()) or 1) for part in parts])
        start = find_start(Space(Points.from_rows(rows)), FitOptions(clusters), self.monitor)
        return renumbered(nearest_center(rows, start.centers))

    def _spectrum(self, count: int) -> eigenpairs.Spectrum | None:
        found = self.sample.neighbors
        if found.squared.any():
            plain = graphs.GraphParameters(found.nodes.shape[1] - 1, sharpness=0, sharing=0)
            graph = graphs.knn_graph(found, np.ones(len(self.sample)), plain)
            with suppress(OutOfTimeError):
                return eigenpairs.lowest_eigenpairs(
                    graph, count, np.random.default_rng(0), self.monitor
                )
        return None

    @cached_property
    def _clean_groups(self) -> Indices | None:
        """The groups that are apart, if next to no neighbours straddle them."""
        clean = self.apart is not None and self.sample.purity(self.apart) > _CLEAN
        return self.apart if clean else None

    @cached_property
    def _curved_groups(self) -> int:
        """The most groups that the graph is clearly in, if no straight cuts part them; else 0."""
        sample, monitor = self.sample, self.monitor
        if self._clean_groups is not None or len(sample) < _FEWEST_FOR_A_GRAPH:
            return 0
        spectrum = self._spectrum(4)
        if spectrum is None or spectrum.values[-1] > _THIN or sample.rows.shape[1] == 1:
            return 0
        points, options = Points.from_rows(sample.rows), SpectralOptions()
        to_beat = 0 if self.apart is None else sample.purity(self.apart)
        with suppress(FitError):
            found = eigengap.choose_count(points, _SHAPE_COUNTS, _TRIAL, options, monitor)
            for clusters, _, misfit, _, score, _ in reversed(found.candidates):
                if score > _CLEAR_EIGENGAP_SCORE and misfit < eigengap.MISFIT_OF_CLEAR_CLUSTERS:
                    fit = fitting.fit(points, replace(_TRIAL, clusters=clusters), options, monitor)
                    labels = renumbered(fit.partition.assignment.labels.astype(np.intp))
                    if sample.purity(labels) > to_beat:
                        return clusters if self._is_curved(labels) else 0
        return 0

    def _is_curved(self, labels: Indices) -> bool:
        if self.apart is not None and agreement(labels, self.apart) > _ALIKE:
            return False
        return any(
            np.mean(beyond != (labels[both] != labels[both[0]])) > _CURVED
            for _, both, beyond in borders(self.sample.rows, labels, self.sample.neighbors.nodes)
        )


def agreement(first: Indices, second: Indices) -> float:
    """The adjusted Rand index (Hubert and Arabie, 1985)."""

    def together(labels: Indices) -> float:
        sizes = np.bincount(labels)
        return float(sizes @ (sizes - 1.0)) / (len(labels) * (len(labels) - 1))

    one, other = together(first), together(second)
    both, most = together(first * (second.max() + 1) + second), (one + other) / 2
    return (both - one * other) / (most - one * other) if most > one * other else 1.0
