"""Runs a whole spectral fit: nodes, embedding, alternating updates, numbering and assignment.

The updates are those of Zhou et al. (2024). A pass makes the Λ and U steps, and sums what the V and
R steps need.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.blocks import map_blocks
from softmeans_algorithms.core.loop import Anderson, Run, Step, iterate
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.spectral.embedding import (
    Embedding,
    embed,
    embed_vectors,
    procrustes,
    unit_rows,
)
from softmeans_algorithms.spectral.model import Guide, Model, OutOfSampleExtension
from softmeans_algorithms.spectral.nodes import Nodes, choose_nodes, distinct_rows
from softmeans_algorithms.spectral.variants import VARIANTS, Setting, SpectralOptions, Variant

FUZZIFIER = 2.0
_USUAL_GUIDANCE = 30.0
_GUIDANCE_FOR_IMBALANCE = 10.0
_MOST_GUIDANCE = 1e6


@dataclass(frozen=True)
class SpectralFit:
    partition: Partition
    model: Model
    nodes: Nodes
    embedding: Embedding
    row_embedding: Floats
    guidance: float


def fit(
    points: Points, options: FitOptions, spectral: SpectralOptions, monitor: Monitor
) -> SpectralFit:
    rng = np.random.default_rng(options.seed)
    nodes, embedding = _embed_nodes(points, options, spectral, rng, monitor)
    extension = OutOfSampleExtension(nodes.positions, embedding.vectors)
    extended = extension.extend(points, monitor)
    if spectral.embedding is not None:
        extended = extended._replace(embedding=unit_rows(spectral.embedding))

    weights = points.row_weights()
    setting = Setting(extended.rows, weights, nodes, options.clusters, spectral, rng, monitor)
    variant = VARIANTS[spectral.variant](setting)
    guidance = spectral.guidance or _guidance_for(embedding.alignment.masses)
    strength = guidance * variant.variance
    alternation = Alternation(
        extended.rows, weights, extended.embedding, variant, strength, monitor
    )
    run = alternation.run(embedding.alignment.rotation, options)

    state = alternation.renumbered(run.state, options.numbering(run.state.centers))
    assignment, costs = state.guide.assign(extended, monitor)
    partition = Partition(
        centers=state.centers,
        assignment=assignment,
        fuzzifier=FUZZIFIER,
        objective=float(costs @ weights),
        converged=run.converged,
        iterations=run.iterations,
        restarts=embedding.restarts,
        trace=run.trace,
        notices=(*embedding.notices, *run.notices),
    )
    model = Model(extension, state.guide)
    return SpectralFit(partition, model, nodes, embedding, extended.embedding, guidance)


def _guidance_for(masses: Floats) -> float:
    """A large cluster lowers its Σ D·u² by turning towards a small one's axis and sharing itself
    between the two. The angle is about the ratio of their masses over the guidance."""
    smallest = masses[masses > 0].min()
    needed = _GUIDANCE_FOR_IMBALANCE * masses.max() / smallest
    return float(np.clip(needed.round(), _USUAL_GUIDANCE, _MOST_GUIDANCE))


def _embed_nodes(
    points: Points,
    options: FitOptions,
    spectral: SpectralOptions,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[Nodes, Embedding]:
    if spectral.embedding is not None:
        nodes, rows = distinct_rows(points, rng, monitor)
        nodes.require(options.clusters)
        return nodes, embed_vectors(nodes, spectral.embedding[rows], options, monitor)
    nodes = choose_nodes(points, options.clusters, spectral.landmarks, rng, monitor)
    nodes.require(options.clusters)
    return nodes, embed(nodes, spectral, options, rng, monitor)


class Sums(NamedTuple):
    """Over some rows, each weighted."""

    masses: Floats  # Σ u²
    rows: Floats  # Σ u²·x
    variant: Floats
    agreement: Floats  # FᵀΛU
    terms: Floats  # The two parts of the objective.

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, self, other))


class State(NamedTuple):
    sums: Sums  # What the rest was made from.
    centers: Floats
    guide: Guide


@dataclass(frozen=True)
class Alternation:
    rows: Floats
    weights: Floats
    embedding: Floats
    variant: Variant
    strength: float
    monitor: Monitor

    def run(self, rotation: Floats, options: FitOptions) -> Run[State]:
        start = self.start(rotation)
        return iterate(self.step, start, options, self.monitor, _Accelerator(self, start))

    def start(self, rotation: Floats) -> State:
        """The state after V and R steps from the hard labels that this rotation gives."""
        clusters = len(rotation)

        def gather(block: slice) -> Sums:
            hard = np.eye(clusters)[(self.embedding[block] @ rotation).argmax(axis=1)]
            features = self.variant.transform(self.rows[block])
            return self._sums(block, features, hard, np.ones(len(hard)), np.zeros((2, len(hard))))

        cost = self.variant.cost_of_a_row + clusters * (clusters + self.rows.shape[1])
        parts = map_blocks(gather, len(self.rows), cost, self.monitor)
        return self.state_from(functools.reduce(Sums.plus, parts))

    def step(self, state: State) -> Step[State]:
        def gather(block: slice) -> Sums:
            return self._sums(block, *state.guide.solve(self.rows[block], self.embedding[block]))

        cost = self.variant.cost_of_a_row + 2 * state.guide.cost_of_a_row
        sums = functools.reduce(Sums.plus, map_blocks(gather, len(self.rows), cost, self.monitor))
        following = self.state_from(sums)
        move = ((following.centers - state.centers) ** 2).sum(axis=1).max()
        turn = ((following.guide.rotation - state.guide.rotation) ** 2).sum(axis=0).max()
        distance, guidance = sums.terms.tolist()
        return Step(
            distance + guidance,
            following,
            max(math.sqrt(move) / self.variant.spread, math.sqrt(turn)),
            {"distance_term": distance, "guidance_term": guidance},
        )

    def renumbered(self, state: State, order: Indices) -> State:
        guide = state.guide
        rotation = guide.rotation.take(order, axis=1)
        renumbered = Guide(guide.metric.renumbered(order), rotation, self.strength)
        return State(state.sums, state.centers[order], renumbered)

    def state_from(self, sums: Sums) -> State:
        """The V and R steps. A cluster with no weight sits at the mean."""
        masses = sums.masses[:, None]
        centers = np.where(
            masses > 0, sums.rows / np.where(masses > 0, masses, 1), self.variant.mean
        )
        metric = self.variant.metric(centers, sums.masses, sums.variant)
        return State(sums, centers, Guide(metric, procrustes(sums.agreement), self.strength))

    def _sums(
        self, block: slice, features: Floats, memberships: Floats, scales: Floats, terms: Floats
    ) -> Sums:
        weights = self.weights[block]
        weighted = memberships * weights[:, None]
        fuzzy_weights = weighted * memberships
        return Sums(
            np.ones(len(fuzzy_weights)) @ fuzzy_weights,
            fuzzy_weights.T @ self.rows[block],
            self.variant.gather(features, fuzzy_weights),
            (self.embedding[block].T * scales) @ weighted,
            terms @ weights,
        )


class _Accelerator:
    """Extrapolates the sums, since any sums give a true rotation and a valid metric."""

    def __init__(self, alternation: Alternation, start: State) -> None:
        self._alternation = alternation
        self._ends = np.cumsum([part.size for part in start.sums[:-1]])
        self._anderson = Anderson(self._ends[-1])

    def forget(self) -> None:
        self._anderson.forget()

    def extrapolate(self, state: State, following: State) -> State | None:
        guess = self._anderson.extrapolate(self._flat(state.sums), self._flat(following.sums))
        if guess is None or not np.isfinite(guess).all():
            return None
        masses, rows, variant, agreement = np.split(guess, self._ends[:-1])
        like = following.sums
        sums = Sums(
            masses,
            rows.reshape(like.rows.shape) * self._alternation.variant.spread,
            variant.reshape(like.variant.shape),
            agreement.reshape(like.agreement.shape),
            like.terms,
        )
        return self._alternation.state_from(sums)

    def _flat(self, sums: Sums) -> Floats:
        rows = sums.rows / self._alternation.variant.spread
        return np.concatenate((sums.masses, rows, sums.variant, sums.agreement), axis=None)
