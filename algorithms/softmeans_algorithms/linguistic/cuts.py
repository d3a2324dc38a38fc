"""Fuzzy numbers, and their α-cuts: the nested intervals that the method computes with."""

import math
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.points import Points

# A fuzzy number has five parts: the corners a ≤ b ≤ c ≤ d of a trapezoid, and the deviation of
# Gaussian flanks. Numbers, intervals, triangles and Gaussians are all cases of it.
PARTS = 5
DEVIATION = 4
NO_DEVIATION = -1

# A Gaussian never reaches 0, so its lowest cuts stop this many deviations from its mean.
_GAUSSIAN_HALF_WIDTH = 3.0


class Cuts(NamedTuple):
    """The two ends of some intervals, with a matrix for each level, lowest level first."""

    lower: Floats
    upper: Floats

    def nested(self) -> "Cuts":
        """Undo any rounding that has put a cut outside the one below it, or its ends in reverse."""
        lower, upper = np.maximum.accumulate(self.lower), np.minimum.accumulate(self.upper)
        core = (lower[-1] + upper[-1]) / 2
        return Cuts(np.minimum(lower, core), np.maximum(upper, core))

    def positions(self) -> Floats:
        """The crisp numbers nearest to these fuzzy ones: their midpoints, averaged over levels."""
        middles: Floats = (self.lower + self.upper).sum(axis=0) / (2 * len(self.lower))
        return middles

    @classmethod
    def crisp(cls, values: Floats, levels: int) -> "Cuts":
        stacked = values[None].repeat(levels, axis=0)
        return cls(stacked, stacked)


class FuzzyCenters(NamedTuple):
    cuts: Cuts  # levels × clusters × columns
    shares: Floats  # clusters × the categories' levels


class FuzzyRows(NamedTuple):
    """Rows of fuzzy numbers, stored a part of a column at a time.

    Part p of column j is the line `values[parts[j, p]]`. Equal corners share a line, so an interval
    takes two lines and a number one. A cell with NaN in any part is blank. Kernels read each end of
    a cut as `(end - offset[j]) * factor[j]`. Plain categories are held as `Points` holds them.
    """

    values: Floats
    parts: Indices
    offset: Floats
    factor: Floats
    has_blanks: bool
    weights: Floats  # Empty when every row counts once.
    codes: Codes
    level_starts: Indices
    code_weights: Floats

    @classmethod
    def of(cls, points: Points, parts: Indices) -> "FuzzyRows":
        """Unscaled rows from the points' lines, with their categories and weights."""
        return cls(
            points.values,
            parts,
            np.zeros(len(parts)),
            np.ones(len(parts)),
            points.has_blanks,
            points.weights,
            points.codes,
            points.level_starts,
            points.code_weights,
        )

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def dimensions(self) -> int:
        return len(self.parts)

    @property
    def has_slopes(self) -> bool:
        """False for numbers and intervals alone, whose cuts are the same at every level."""
        return any(a != b or c != d or sd != NO_DEVIATION for a, b, c, d, sd in self.parts.tolist())

    def take(self, rows: Indices) -> "FuzzyRows":
        """A copy of the given rows."""
        return self._replace(
            values=self.values.take(rows, axis=1),
            codes=self.codes.take(rows, axis=1),
            weights=self.weights[rows] if len(self.weights) else self.weights,
        )

    def ranges(self) -> Floats:
        """Each column's scaled range. Infinite for a constant one, to make shares of it 0."""
        ranges = np.empty(self.dimensions)
        for j, (a, _, _, d, deviation) in enumerate(self.parts.tolist()):
            lowest, highest = self.values[a], self.values[d]
            if deviation != NO_DEVIATION:
                flank = _GAUSSIAN_HALF_WIDTH * self.values[deviation]
                lowest, highest = lowest - flank, highest + flank
            ranges[j] = (np.fmax.reduce(highest) - np.fmin.reduce(lowest)) or math.inf
        return ranges * self.factor


def gaussian_half_width(level: float) -> float:
    """How many deviations a Gaussian's cut extends to either side of its mean."""
    return (
        min(_GAUSSIAN_HALF_WIDTH, math.sqrt(-2 * math.log(level)))
        if level
        else _GAUSSIAN_HALF_WIDTH
    )


def cut(numbers: Floats, levels: tuple[float, ...]) -> Cuts:
    """Cut a matrix of fuzzy numbers whose last axis holds their parts."""
    a, b, c, d, deviation = np.moveaxis(numbers, -1, 0)
    depth = 1 - np.array(levels)[:, None, None]
    flank = np.array([gaussian_half_width(level) for level in levels])[:, None, None] * deviation
    return Cuts(b - depth * (b - a) - flank, c + depth * (d - c) + flank)
