"""What a linguistic fit returns, in the scaled space of its rows."""

from dataclasses import dataclass

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.linguistic.bounds import Bounds
from softmeans_algorithms.linguistic.cuts import Cuts


@dataclass(frozen=True)
class FuzzyPartition:
    partition: Partition  # The crisp answer, in the coordinates of `points`.
    points: Points
    positions: Floats  # clusters × columns: the crisp centers
    centers: Cuts
    bounds: Bounds


def objective_details(bounds: Bounds) -> dict[str, float]:
    """The trace follows the objective's widest bounds: those of the lowest level."""
    lower, upper = bounds.objective[0].tolist()
    return {"objective_lower": lower, "objective_upper": upper}
