"""Stability of a fit's clusters, on request."""

from dataclasses import replace
from typing import Any, NamedTuple

from algorithms.analysis.stability import DEFAULT_RESAMPLES, stability
from algorithms.core.arrays import Codes, Indices
from algorithms.core.monitor import Monitor
from algorithms.core.options import FitOptions, as_fitted
from algorithms.core.results import Notice, Partition
from service.methods.base import Fitter
from service.schemas.fit import FitRequest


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
    afresh = replace(options, initial_centers=None, numbering=as_fitted)

    def refit(rows: Indices, seed: int) -> Codes:
        return fitter.refit(rows, replace(afresh, seed=seed), monitor)

    found = stability(partition.assignment, refit, resamples, options.seed, monitor)
    document = {name: value for name, value in vars(found).items() if name != "notices"}
    return Assessed(document, found.notices)
