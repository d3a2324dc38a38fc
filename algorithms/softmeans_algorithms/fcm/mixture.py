"""Fuzzy clusters that are Gaussians: of one shared covariance, or each of its own size and share.

Memberships are those of Gath and Geva (1989), in proportion to (share × density)^(1/(m−1)). The
updates are those of KL-regularised fuzzy c-means (Ichihashi, Miyagishi and Honda, 2001), which at
m = 2 is EM for a Gaussian mixture, so the objective never rises.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.blocks import map_blocks
from softmeans_algorithms.core.loop import Anderson, Run, Step, iterate
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Notice, Partition
from softmeans_algorithms.core.sampling import unweighted_sample
from softmeans_algorithms.core.space import mean_center

FUZZIFIER = 2.0
_PRIOR_ROWS_A_COLUMN = 2
_MOST_ROWS, _MOST_CELLS = 20_000, 1 << 24
_NEGLIGIBLE = 1e-14
_COST_OF_A_GAP = 800  # More than it is, which keeps a block's arrays in cache.
_FARTHEST = 1e100


class Gaussians(NamedTuple):
    means: Floats
    covariances: Floats  # One for each cluster, or one for all.
    shares: Floats
    # Of a wide table, its leading principal axes: the coordinates that the covariances are in.
    basis: Floats | None = None

    def packed(self) -> Floats:
        return np.concatenate([self.means.ravel(), self.covariances.ravel(), self.shares])

    def holding(self, packed: Floats) -> "Gaussians":
        means, covariances, shares = np.split(packed, [self.means.size, -len(self.shares)])
        return Gaussians(
            means.reshape(self.means.shape), covariances.reshape(self.covariances.shape), shares
        )

    def only(self, clusters: Indices) -> "Gaussians":
        """These clusters, in this order."""
        covariances = self.covariances if len(self.covariances) == 1 else self.covariances[clusters]
        return Gaussians(self.means[clusters], covariances, self.shares[clusters], self.basis)


class _Scores(NamedTuple):
    """Of some rows. Each array has a line a cluster."""

    gaps: Floats  # From the mean to each row, whose blanks take their most likely values.
    squared: Floats  # Mahalanobis distances.
    memberships: Floats
    costs: Floats  # One line: each row's part of the objective.
    doubts: Floats | None  # The covariances of those most likely values, summed by membership.


class _Scorer:
    def __init__(self, gaussians: Gaussians, fuzzifier: float) -> None:
        """Raises LinAlgError unless the covariances are positive definite."""
        roots = np.linalg.cholesky(gaussians.covariances)
        self.whitening = np.linalg.inv(roots).mT
        self.precisions = self.whitening @ self.whitening.mT
        self.log_volumes = 2 * np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        self._gaussians, self._softness = gaussians, 2 * (fuzzifier - 1)

    def score(self, rows: Floats, shares: Floats) -> _Scores:
        gaps = rows - self._gaussians.means[:, None]
        costs = np.zeros(gaps.shape[:2]) + (self.log_volumes - 2 * np.log(shares))[:, None]
        gapped, doubts = np.flatnonzero(np.isnan(rows).any(axis=1)), None
        if len(gapped):
            gaps[:, gapped], log_precisions, doubts = self._complete(gaps[:, gapped])
            costs[:, gapped] += log_precisions
        whitened = gaps @ self.whitening
        squared = np.einsum("kij,kij->ki", whitened, whitened)
        costs += squared
        least = costs.min(axis=0)
        affinities = np.exp(np.maximum((least - costs) / self._softness, -600))
        totals = affinities.sum(axis=0)
        memberships = affinities / totals
        if doubts is not None:
            doubts = (memberships[:, gapped, None, None] * doubts).sum(axis=1)
        return _Scores(gaps, squared, memberships, least - self._softness * np.log(totals), doubts)

    def _complete(self, gaps: Floats) -> tuple[Floats, Floats, Floats]:
        """Integrate the blanks out: their likeliest gaps, its cost, and their covariance."""
        blank = np.isnan(gaps[0])
        places = np.argsort(~blank, axis=1, kind="stable")[:, : blank.sum(axis=1).max()]
        used = np.take_along_axis(blank, places, axis=1)
        picks = np.eye(blank.shape[1])[places] * used[..., None]  # rows × blanks × columns
        among = (
            picks @ self.precisions[:, None] @ picks.mT + np.eye(used.shape[1]) * ~used[..., None]
        )
        doubts = picks.mT @ np.linalg.inv(among) @ picks
        known = np.nan_to_num(gaps)
        filled = known - (doubts @ (known @ self.precisions)[..., None])[..., 0]
        return filled, np.linalg.slogdet(among).logabsdet, doubts


@dataclass(frozen=True)
class Mixture:
    """Gaussians in the coordinates of a basis, and what keeps their covariances from collapsing."""

    gaussians: Gaussians
    basis: Floats | None  # Of a wide table: its leading principal axes.
    ridge: Floats  # Added to every covariance.
    prior: Floats  # A cluster of its own covariance also holds some imaginary rows of this one.

    @classmethod
    def of_groups(
        cls, rows: Floats, labels: Indices, basis: Floats | None, ridge: Floats, *, shared: bool
    ) -> Self:
        members = np.eye(labels.max() + 1)[labels].T
        masses = np.maximum(members.sum(axis=1), 1e-9)
        means = members @ rows / masses[:, None]
        residuals = rows - means[labels]
        pooled = residuals.T @ residuals / len(rows)
        covariances = np.repeat((pooled + ridge)[None], 1 if shared else len(means), axis=0)
        begun = cls(Gaussians(means, covariances, masses), basis, ridge, pooled + ridge)
        scatters = np.array([each.T @ each for each in (residuals[own > 0] for own in members)])
        return replace(begun, gaussians=begun._updated(means, masses, scatters))

    @property
    def _is_shared(self) -> bool:
        return len(self.gaussians.covariances) == 1

    @property
    def _prior_rows(self) -> int:
        return 0 if self._is_shared else _PRIOR_ROWS_A_COLUMN * len(self.prior)

    def converged(
        self, rows: Floats, options: FitOptions, monitor: Monitor, stage: str
    ) -> tuple[Self, Run[Floats]]:
        def step(state: Floats) -> Step[Floats]:
            try:
                return self._step(rows, self.gaussians.holding(state), options, monitor)
            except np.linalg.LinAlgError:  # Only an extrapolated state can be that wrong.
                return Step(np.inf, state, np.inf)

        state = self.gaussians.packed()
        run = iterate(step, state, options, monitor, Anderson(state.size), stage)
        return replace(self, gaussians=self.gaussians.holding(run.state)), run

    def scoring(self) -> Gaussians:
        """The Gaussians that give memberships: one whose ridge is much of its width counts less."""
        precisions = np.linalg.inv(self.gaussians.covariances)
        charges = (precisions * self.ridge).sum(axis=(1, 2))
        shares = self.gaussians.shares * np.exp((charges.min() - charges) / 2)
        return self.gaussians._replace(shares=shares / shares.sum())

    def _step(
        self, rows: Floats, gaussians: Gaussians, options: FitOptions, monitor: Monitor
    ) -> Step[Floats]:
        if gaussians.shares.min() <= 0:
            raise np.linalg.LinAlgError
        scorer = _Scorer(gaussians, options.fuzzifier or FUZZIFIER)
        shares = gaussians.shares / gaussians.shares.sum()
        charged = shares * np.exp(-(scorer.precisions * self.ridge).sum(axis=(1, 2)) / 2)

        def sums(block: slice) -> tuple[Floats, Floats, Floats, float]:
            gaps, _, memberships, costs, doubts = scorer.score(rows[block], charged)
            moves, products = (
                np.empty_like(gaussians.means),
                np.empty((len(gaps), *self.prior.shape)),
            )
            for k, own in enumerate(memberships):
                members = own > _NEGLIGIBLE * own.max()  # In many columns, few of the rows.
                near = gaps[k, members]
                pulled = near.T * own[members]
                moves[k], products[k] = pulled.sum(axis=1), pulled @ near
            return (
                memberships.sum(axis=1),
                moves,
                products + (0 if doubts is None else doubts),
                costs.sum(),
            )

        parts = map_blocks(sums, len(rows), _COST_OF_A_GAP * gaussians.means.size, monitor)
        masses, moves, products, cost = (reduce(np.add, each) for each in zip(*parts, strict=True))
        moves /= masses[:, None]
        scatters = products - masses[:, None, None] * moves[:, None] * moves[..., None]
        following = self._updated(gaussians.means + moves, masses, scatters)

        shapes = scorer.log_volumes + (scorer.precisions * self.prior).sum(axis=(1, 2))
        objective = cost + self._prior_rows * shapes.sum() - 2 * np.log(shares).sum()
        move = ((moves[:, None] @ scorer.whitening) ** 2).mean(axis=2).max()
        change = ((following.covariances - gaussians.covariances) @ scorer.precisions).diagonal(
            0, 1, 2
        )
        return Step(float(objective), following.packed(), max(np.sqrt(move), np.abs(change).max()))

    def _updated(self, means: Floats, masses: Floats, scatters: Floats) -> Gaussians:
        scatters = (scatters + scatters.mT) / 2 + masses[:, None, None] * self.ridge
        if self._is_shared:
            pooled = scatters.sum(axis=0, keepdims=True) / masses.sum()
            return Gaussians(means, pooled, np.full(len(means), 1 / len(means)))
        imaginary = self._prior_rows
        covariances = (scatters + imaginary * self.prior) / (masses + imaginary)[:, None, None]
        return Gaussians(means, covariances, (masses + 1) / (masses + 1).sum())


def fit(
    points: Points, start: Mixture, options: FitOptions, monitor: Monitor
) -> tuple[Partition, Gaussians]:
    """Converge on a large sample, and assign every row."""
    sample = unweighted_sample(points, min(_MOST_ROWS, _MOST_CELLS // points.dimensions))
    rows, basis, fuzzifier = sample.numbers(), start.basis, options.fuzzifier or FUZZIFIER
    if basis is not None and points.has_blanks:
        rows = np.where(np.isnan(rows), mean_center(sample), rows)
    projected = rows if basis is None else rows @ basis
    mixture, run = start.converged(projected, options, monitor, "iterating")
    gaussians = mixture.scoring()
    if basis is not None:
        shares = assign(Points.from_rows(projected), gaussians, fuzzifier, monitor)[0].memberships
        centers = shares.T @ rows / shares.sum(axis=0)[:, None]
        gaussians = gaussians._replace(means=centers, basis=basis)
    gaussians = gaussians.only(options.numbering(gaussians.means))

    monitor.report("assigning")
    assignment, notices = assign(points, gaussians, fuzzifier, monitor)[0], run.notices
    if not np.bincount(assignment.labels, minlength=len(gaussians.means)).all():
        message = "A cluster merged into another, and has no rows. Ask for fewer clusters."
        notices += (Notice("centers_merged", message),)
    partition = Partition(
        centers=gaussians.means,
        assignment=assignment,
        fuzzifier=fuzzifier,
        objective=run.trace[-1]["objective"],
        converged=run.converged,
        iterations=run.iterations,
        restarts=options.restarts or 1,
        trace=run.trace,
        notices=notices,
    )
    return partition, gaussians


def assign(
    points: Points, gaussians: Gaussians, fuzzifier: float, monitor: Monitor
) -> tuple[Assignment, float]:
    """Every row's memberships, and their deviance: −2 × the log-likelihood, less a constant.

    Blanks are integrated out; under a basis, they take the mean of the centers.
    """
    centers, _, shares, basis = gaussians
    scorer = _Scorer(
        gaussians if basis is None else gaussians._replace(means=centers @ basis), fuzzifier
    )
    rows, clusters = points.rows, len(centers)
    found = Assignment.empty(rows, clusters)

    def assign_block(block: slice) -> float:
        numbers = points._replace(values=points.values[:, block]).numbers()
        numbers, blank = numbers.clip(-_FARTHEST, _FARTHEST), np.isnan(numbers)
        if basis is not None:
            numbers = np.where(blank, centers.mean(axis=0), numbers) @ basis
        scores = scorer.score(numbers, shares)
        found.memberships[block] = scores.memberships.T
        found.labels[block] = labels = scores.memberships.argmax(axis=0)
        squared = scores.squared[labels, np.arange(len(labels))]
        squared /= np.maximum(1 - blank.mean(axis=1), 1e-9)  # Or blanks would make a row look near.
        found.distances[block] = np.sqrt(squared).clip(max=np.finfo(np.float32).max)
        return float(scores.costs.sum())

    cost = _COST_OF_A_GAP * clusters * gaussians.covariances.shape[-1]
    return found, sum(map_blocks(assign_block, rows, cost, monitor))
