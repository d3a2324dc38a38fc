"""The weighted distance, as a stretching of the points.

Stretching each column by its weight turns the method's distance into the core's own, so that the
core's starts, passes and validity indices all apply as they are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points

# A column of no weight keeps this much, so that its center can be stretched back and reported.
_NEGLIGIBLE = 1e-100
# Fainter distances than this would underflow as single-precision roots.
_FAINTEST = 1e-60


@dataclass(frozen=True)
class Stretch:
    """Multiplies each column's squared distance: the numbers', then the categories'."""

    multipliers: Floats
    numbers: int

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self.multipliers[: self.numbers])

    def points(self, points: Points) -> Points:
        return points._replace(
            factor=points.factor * self._roots,
            code_weights=points.code_weights * self.multipliers[self.numbers :],
        )

    def centers(self, centers: Floats) -> Floats:
        stretched = np.array(centers, np.float64, order="C")
        stretched[:, : self.numbers] *= self._roots
        return stretched

    def undo(self, centers: Floats) -> Floats:
        original = centers.copy()
        original[:, : self.numbers] /= self._roots
        return original


@dataclass(frozen=True)
class Metric:
    """d = balance · Σ w^exponent · ((x − v) / unit)² + (1 − balance) · Σ w^exponent · δ."""

    weights: Floats  # The numbers', then the categories'. They sum to 1.
    numbers: int
    exponent: float
    balance: float
    unit: float

    @property
    def group_factors(self) -> Floats:
        """What multiplies each column's squared distance, apart from its weight."""
        factors = np.full(len(self.weights), 1 - self.balance)
        factors[: self.numbers] = self.balance / self.unit**2
        return factors

    @property
    def multipliers(self) -> Floats:
        multipliers = self.group_factors * self.weights**self.exponent
        floored: Floats = np.maximum(multipliers, _NEGLIGIBLE * multipliers.max())
        return floored

    @property
    def is_blind(self) -> bool:
        """Whether the weights and the balance between them switch every column off."""
        return not self.multipliers.max() > _FAINTEST

    def stretch(self, clusters: int = 1) -> Stretch:
        """The stretch for α·d with α = 1 / clusters. A space applies unequal attractors itself."""
        return Stretch(self.multipliers / clusters, self.numbers)
