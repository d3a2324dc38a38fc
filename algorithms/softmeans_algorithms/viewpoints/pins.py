"""Viewpoints as bounds on the first centers, and how far rows and centers lie from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.points import BLANK_CODE, Points


@dataclass(frozen=True)
class Pins:
    """Each end is viewpoints × a center's width, and infinite where open. Viewpoint i is cluster i.

    A number has equal ends, and so has a level: shares of 1 and 0. An interval holds its center at
    its middle. A range that is open at one end only keeps its center inside.
    """

    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def pinned(self) -> Flags:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @cached_property
    def radii(self) -> Floats:
        """0 but for an interval."""
        return np.nan_to_num(self.upper - self.lower, posinf=0) / 2

    @property
    def has_intervals(self) -> bool:
        return bool(self.radii.any())

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        floors = self.lower + self.radii
        return floors, np.where(self.radii > 0, floors, self.upper)

    def without(self, viewpoint: int) -> "Pins":
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[viewpoint], upper[viewpoint] = -np.inf, np.inf
        return Pins(lower, upper)

    def constrain(self, centers: Floats) -> Floats:
        allowed = centers.copy()
        allowed[: len(self)] = centers[: len(self)].clip(*self._limits)
        return allowed

    def columns(self, points: Points, viewpoint: int) -> Indices:
        """The columns that it pins, among the points' numbers and then their categories."""
        firsts = np.append(range(points.dimensions), points.dimensions + points.level_starts[:-1])
        return np.flatnonzero(self.pinned[viewpoint, firsts.astype(np.intp)])

    def gaps(self, points: Points, viewpoint: int) -> Floats:
        """For each of those columns, how far each row lies above (+) or below (−) the viewpoint.

        A row with another level is at 1, and a blank at NaN.
        """
        columns, lower, upper = self.columns(points, viewpoint), self.lower, self.upper
        numbers = columns[columns < points.dimensions]
        values = points.values[points.columns[numbers]].T - points.offset[numbers]
        values *= points.factor[numbers]
        values -= values.clip(lower[viewpoint, numbers], upper[viewpoint, numbers])
        categories = columns[len(numbers) :] - points.dimensions
        codes, firsts = points.codes[categories], points.level_starts[categories, None]
        mismatches = 1 - lower[viewpoint, points.dimensions + firsts + codes]
        return np.vstack([values.T, np.where(codes > BLANK_CODE, mismatches, np.nan)])

    def matched(self, points: Points, centers: Floats) -> Floats:
        """The centers, reordered so that the viewpoints move theirs as little as they can."""
        # Imported here because scipy.optimize would slow every start of the server.
        from scipy.optimize import linear_sum_assignment

        weights = np.ones(points.width)
        weights[points.dimensions :] = points.code_weights.repeat(np.diff(points.level_starts)) / 2
        limits = zip(*self._limits, strict=True)
        costs = np.array([(centers - centers.clip(*each)) ** 2 @ weights for each in limits])
        # Of several centers inside an open range, the one furthest in has the most rows there.
        inwards = np.isfinite(self.lower).astype(float) - np.isfinite(self.upper)
        _, taken = linear_sum_assignment(costs - 1e-9 * np.abs(centers).max() * inwards @ centers.T)
        return centers[np.append(taken, np.setdiff1d(range(len(centers)), taken)).astype(np.intp)]
