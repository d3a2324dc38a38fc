"""Stability of a fit's clusters, on request."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softmeans.methods.base import Fitter
from softmeans.schemas.fit import FitRequest
from softmeans_algorithms.analysis.stability import DEFAULT_RESAMPLES, stability
from softmeans_algorithms.core.arrays import Codes, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions, aligned_with
from softmeans_algorithms.core.results import Notice, Partition


class Assessed(NamedTuple):
    document: dict[str, Any] | None = None
    notices: tuple[Notice, ...] = ()


def resamples_asked(request: FitRequest) -> int:
    return DEFAULT_RESAMPLES if request.stability is True else int(request.stability)


def assess_stability(
    fitter: Fitter[Any], partition: Partition, options: FitOptions, monitor: Monitor
) -> Assessed:
    resamples = resamples_asked(fitter.request)
    if not resamples:
        return Assessed()
    # A fit's own numbers matter where an option, such as `attractors`, goes by them.
    afresh = replace(options, initial_centers=None, numbering=aligned_with(partition.centers))
    counted = np.flatnonzero(fitter.encoded.points.row_weights())

    def refit(rows: Indices, seed: int) -> Codes:
        return fitter.refit(counted[rows], replace(afresh, seed=seed), monitor)

    labels = partition.assignment.labels[counted]
    found = stability(labels, len(partition.centers), refit, resamples, options.seed, monitor)
    document = {name: value for name, value in vars(found).items() if name != "notices"}
    return Assessed(document, found.notices)
