"""The automatic fuzzifier: as fuzzy as the data bears without the clusters melting together."""

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.space import Space

# 1 / (m − 1) is whole on every rung, which turns powers into multiplications.
_EXPONENTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
LADDER = tuple(1 + 1 / exponent for exponent in _EXPONENTS)
LEAST_CRISPNESS_AT_START = 0.5
LEAST_CRISPNESS_IN_FIT = 0.4


def crispness(partition_coefficient: float, clusters: int) -> float:
    """0 when every membership is 1/c, 1 when every one is 0 or 1."""
    return (clusters * partition_coefficient - 1) / (clusters - 1) if clusters > 1 else 1.0


def rungs_to_try(space: Space, start: Floats) -> tuple[float, ...]:
    """The ladder, from the largest fuzzifier that is crisp enough at the starting centers."""
    for rung, fuzzifier in enumerate(LADDER[:-1]):
        if fuzzifier > space.largest_fuzzifier:
            continue
        coefficient = space.step(start, fuzzifier).partition_coefficient
        if crispness(coefficient, len(start)) >= LEAST_CRISPNESS_AT_START:
            return LADDER[rung:]
    return LADDER[-1:]
