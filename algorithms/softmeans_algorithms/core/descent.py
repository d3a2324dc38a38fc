"""One run of the center iteration, from given centers at a given fuzzifier."""

import math
from typing import NamedTuple

from softmeans_algorithms.core.anderson import Anderson
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fuzzifier import LEAST_CRISPNESS_IN_FIT, crispness
from softmeans_algorithms.core.loop import Run, Step, iterate
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.space import Space

# Two centers have merged when their squared gap is under this share of the clusters' mean squared
# radius, and under this share of the least gap at the start, which a user may have made small.
_MERGED_BY_RADIUS = 1e-2
_MERGED_BY_START = 0.25
# Keeps rounding error from counting as movement when every row sits on a center.
_ROUNDING = 1e-16


class Descent(NamedTuple):
    run: Run[Floats]
    merged: bool


def descend(
    space: Space,
    start: Floats,
    fuzzifier: float,
    options: FitOptions,
    monitor: Monitor,
    *,
    give_up_on_collapse: bool = False,
    stage: str = "iterating",
) -> Descent:
    """Iterate until no center moves by more than the tolerance, in mean cluster radii."""
    _, start_gap, _ = space.survey(start, start)
    merged = False

    def step(centers: Floats) -> Step[Floats]:
        nonlocal merged
        found = space.step(centers, fuzzifier)
        move, gap, norm = space.survey(centers, found.following)
        radius = (found.objective / found.mass if found.mass else 0.0) + _ROUNDING * norm
        merged = gap <= min(_MERGED_BY_RADIUS * radius, _MERGED_BY_START * start_gap)
        melting = crispness(found.partition_coefficient, len(start)) < LEAST_CRISPNESS_IN_FIT
        return Step(
            found.objective,
            found.following,
            math.sqrt(move / radius) if radius else 0.0,
            space.describe(found.following),
            hopeless=give_up_on_collapse and (merged or melting),
        )

    run = iterate(step, start, options, monitor, Anderson(start.size), stage)
    return Descent(run, merged)
