"""Groups of rows reduced to their means and masses, from which any scatter between them follows."""

from typing import NamedTuple, Self

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points


class Groups(NamedTuple):
    """A line a group, laid out as centers are."""

    means: Floats
    # The weight of the rows that are not blank on each coordinate, times its axis weight.
    masses: Floats

    @classmethod
    def from_sums(cls, points: Points, sums: Floats, means: Floats) -> Self:
        """From the sums that a pass gathered, and the means that they give."""
        dimensions, starts = points.dimensions, points.level_starts
        masses = sums[:, -1:].repeat(points.width, axis=1)
        if points.has_blanks:
            masses[:, :dimensions] = sums[:, dimensions : 2 * dimensions]
        if len(points.codes):
            observed = np.add.reduceat(sums[:, -1 - starts[-1] : -1], starts[:-1], axis=1)
            masses[:, dimensions:] = observed.repeat(np.diff(starts), axis=1)
            masses *= axis_weights(points)
        return cls(means, masses)

    def mean(self) -> Floats:
        """The mean of all the rows."""
        total = self.masses.sum(axis=0)
        mean: Floats = (self.masses * self.means).sum(axis=0) / np.where(total > 0, total, 1)
        return mean

    def scatter(self, centers: Floats) -> float:
        """How much farther, squared and summed, the rows are from these than from their means."""
        return float(np.vdot(self.masses, (self.means - centers) ** 2))


def axis_weights(points: Points) -> Floats:
    """What a squared gap along each coordinate of a center adds to the squared distance."""
    weights = np.ones(points.width)
    if len(points.codes):
        weights[points.dimensions :] = (points.code_weights / 2).repeat(
            np.diff(points.level_starts)
        )
    return weights
