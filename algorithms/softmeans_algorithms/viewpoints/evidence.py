"""How far the data bear each viewpoint out."""

from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.descent import descend
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.viewpoints.fitting import ViewpointFit
from softmeans_algorithms.viewpoints.spaces import Pins, pinned_space

_TOLERANCE = 1e-3
_ITERATIONS = 60
# A viewpoint is unsupported when it costs this much, or costs anything to speak of while it is
# nearest to under this part of an even share of the rows. A small true segment costs nothing.
_HIGH_COST = 0.25
_NOTABLE_COST = 0.02
_FEW_ROWS = 0.05


@dataclass(frozen=True)
class Evidence:
    rows: int  # Those that belong to it most.
    membership: float  # Its share of all membership.
    cost: float  # How much higher the objective is than with it set free: 0.1 is 10%.
    freed_center: Floats
    supported: bool


def weigh_evidence(
    points: Points, pins: Pins, fitted: ViewpointFit, options: FitOptions, monitor: Monitor
) -> list[Evidence]:
    """Set each viewpoint free in turn, on a sample, and see how much better the fit gets.

    Intervals are judged by the lower distance, which gives them the benefit of the doubt.
    """
    memberships, labels, _ = fitted.partition.assignment
    centers, fuzzifier = fitted.centers.lower, fitted.partition.fuzzifier
    sample = Space(points).sampled(len(centers), np.random.default_rng(options.seed)).points
    rough = replace(options, tolerance=_TOLERANCE, max_iterations=_ITERATIONS)

    def settle(kept: Pins) -> tuple[float, Floats]:
        space = pinned_space(sample, kept, upper=False)
        run = descend(space, centers, fuzzifier, rough, monitor, stage="weighing evidence").run
        return run.trace[-1]["objective"], run.state

    objective, _ = settle(pins)
    weights = points.row_weights()
    shares = weights @ memberships / weights.sum()
    sizes = np.bincount(labels, minlength=len(centers))
    evidence = []
    for viewpoint in range(len(pins.middles)):
        free_objective, free_centers = settle(pins.without(viewpoint))
        gain = max(objective - free_objective, 0.0)
        cost = gain / max(free_objective, 1e-9 * objective) if gain else 0.0
        rows = int(sizes[viewpoint])
        deserted = rows < _FEW_ROWS * points.rows / len(centers) and cost > _NOTABLE_COST
        supported = rows > 0 and cost <= _HIGH_COST and not deserted
        share = float(shares[viewpoint])
        evidence.append(Evidence(rows, share, cost, free_centers[viewpoint], supported))
    return evidence
