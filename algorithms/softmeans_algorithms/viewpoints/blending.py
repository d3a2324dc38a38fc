"""The lower- and upper-distance runs' memberships, as bounds and as their mean."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.threads import run_split

_COST_A_MEMBERSHIP = 30


class Ends(NamedTuple):
    """The same thing from the lower-distance run and from the upper-distance run."""

    lower: Floats
    upper: Floats

    def bounds(self) -> "Ends":
        return Ends(np.minimum(*self), np.maximum(*self))


def blend(lower: Assignment, upper: Assignment) -> tuple[Assignment, Ends]:
    """The mean assignment and the memberships' bounds, in the memory of the two given."""
    mean = lower._replace(memberships=np.empty_like(lower.memberships))
    run_split(
        lambda first, last: _blend_rows(lower, upper, mean, first, last),
        len(mean.labels),
        _COST_A_MEMBERSHIP * mean.memberships.size,
    )
    return mean, Ends(lower.memberships, upper.memberships)


@kernel
def _blend_rows(
    lower: Assignment, upper: Assignment, mean: Assignment, first: int, last: int
) -> None:
    least, most, middle = lower.memberships, upper.memberships, mean.memberships
    for i in range(first, last):
        label, strongest = 0, 0.0
        for k in range(middle.shape[1]):
            a, b = least[i, k], most[i, k]
            least[i, k], most[i, k], middle[i, k] = min(a, b), max(a, b), (a + b) / 2
            label = k if a + b > strongest else label
            strongest = max(strongest, a + b)
        mean.labels[i] = label
        mean.distances[i] = (lower.distances[i] + upper.distances[i]) / 2
