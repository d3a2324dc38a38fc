"""The alternating updates. A pass makes the Λ and U steps, and sums what the V and R steps need."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.anderson import Anderson
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.loop import Run, Step, iterate
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.spectral.blocks import map_blocks
from softmeans_algorithms.spectral.model import Guide
from softmeans_algorithms.spectral.rotation import nearest_rotation
from softmeans_algorithms.spectral.variants import Variant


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
            lifted = self.variant.lift(self.rows[block])
            return self._sums(block, lifted, hard, np.ones(len(hard)), np.zeros((2, len(hard))))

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
        renumbered = Guide(guide.ruler.renumbered(order), rotation, self.strength)
        return State(state.sums, state.centers[order], renumbered)

    def state_from(self, sums: Sums) -> State:
        """The V and R steps. A cluster that nothing pulls on sits at the mean."""
        masses = sums.masses[:, None]
        centers = np.where(
            masses > 0, sums.rows / np.where(masses > 0, masses, 1), self.variant.mean
        )
        ruler = self.variant.ruler(centers, sums.masses, sums.variant)
        return State(sums, centers, Guide(ruler, nearest_rotation(sums.agreement), self.strength))

    def _sums(
        self, block: slice, lifted: Floats, memberships: Floats, scales: Floats, terms: Floats
    ) -> Sums:
        weights = self.weights[block]
        weighted = memberships * weights[:, None]
        pulls = weighted * memberships
        return Sums(
            np.ones(len(pulls)) @ pulls,
            pulls.T @ self.rows[block],
            self.variant.gather(lifted, pulls),
            (self.embedding[block].T * scales) @ weighted,
            terms @ weights,
        )


class _Accelerator:
    """Extrapolates the sums, since any sums give a true rotation and a valid ruler."""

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
