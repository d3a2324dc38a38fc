"""A fitted model, and the memberships that it gives to rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.spectral.atlas import Atlas, Placed
from softmeans_algorithms.spectral.blocks import run_blocks
from softmeans_algorithms.spectral.memberships import solve_rows
from softmeans_algorithms.spectral.rulers import Ruler

_COST_OF_A_MEMBERSHIP = 200  # In multiply-adds.


class Solved(NamedTuple):
    """Some rows after the Λ and U steps."""

    lifted: Floats
    memberships: Floats
    scales: Floats  # The diagonal of Λ.
    terms: Floats  # 2 × rows: each row's Σ D·u², and its λ‖u − ΛFR‖².


@dataclass(frozen=True)
class Guide:
    """All that decides a row's memberships once its embedding is known."""

    ruler: Ruler
    rotation: Floats
    strength: float  # λ

    @property
    def cost_of_a_row(self) -> int:
        clusters = len(self.rotation)
        return self.ruler.cost_of_a_row + clusters * (clusters + _COST_OF_A_MEMBERSHIP)

    def solve(self, rows: Floats, embedding: Floats) -> Solved:
        lifted = self.ruler.lift(rows)
        turned = embedding @ self.rotation
        solved = Solved(
            lifted, np.empty_like(turned), np.empty(len(rows)), np.empty((2, len(rows)))
        )
        solve_rows(self.ruler.squared(lifted), turned, self.strength, *solved[1:])
        return solved

    def assign(self, placed: Placed, monitor: Monitor) -> tuple[Assignment, Floats]:
        """The rows' memberships, and each row's share of the objective."""
        memberships, costs = np.empty_like(placed.embedding), np.empty(len(placed.rows))
        labels = np.empty(len(placed.rows), np.int32)

        def assign_block(block: slice) -> None:
            solved = self.solve(placed.rows[block], placed.embedding[block])
            memberships[block], costs[block] = solved.memberships, solved.terms.sum(axis=0)
            labels[block] = solved.memberships.argmax(axis=1)

        monitor.report("assigning")
        run_blocks(assign_block, len(placed.rows), self.cost_of_a_row, monitor)
        return Assignment(memberships, labels, placed.gaps), costs


class Model(NamedTuple):
    atlas: Atlas
    guide: Guide

    def predict(self, points: Points, monitor: Monitor) -> Assignment:
        return self.guide.assign(self.atlas.place(points, monitor), monitor)[0]
