"""The options particular to mixed-attribute clustering."""

from dataclasses import dataclass
from typing import Literal

from softmeans_algorithms.core.arrays import Floats

DEFAULT_EXPONENT = 2.0
# Splitting in two removes all the dispersion of a yes-or-no column but only 2/π of a bell-shaped
# number's. Numbers compete on equal terms at about π/2 : 1.
DEFAULT_BALANCE = 0.6


@dataclass(frozen=True)
class MixedOptions:
    # Given weights are the numbers', then the categories', in any proportion.
    weights: Literal["auto", "equal", "published"] | Floats = "auto"
    exponent: float = DEFAULT_EXPONENT
    balance: float | None = DEFAULT_BALANCE  # None learns it.
    attraction: float = 0.0  # The power to which learned attractors are raised.
    attractors: Floats | None = None  # Fixed ones, in any proportion.
    modes: bool = False
    # The gap between two scaled numbers that counts as much as a mismatch of levels.
    unit: float = 2.0
