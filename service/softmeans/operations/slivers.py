"""Keeps a few far rows from winning a cluster, by trimming (Cuesta-Albertos and others, 1997)."""

from dataclasses import replace
from typing import Any

import numpy as np

from softmeans.methods.base import Fitted, Fitter
from softmeans.operations.results import row_arrays_of
from softmeans_algorithms.core.arrays import Flags
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import NOISE_LABEL, FitError, Notice

_MOST_REFITS = 4


def fit_without_slivers(fitter: Fitter[Any], options: FitOptions, monitor: Monitor) -> Fitted:
    """Set the rows of any sliver aside and fit again, unless the count leaves no choice."""
    share = fitter.request.least_share(fitter.encoded.points.rows).among(options.clusters)
    try:
        first = fitter.fit(options, monitor)
    except TooFewRowsError:
        if fitter.encoded.set_aside is None:
            raise
        fitter.use_rows(fitter.encoded.with_all_rows())
        first = fitter.fit(options, monitor)
    encoded, fitted = fitter.encoded, first
    for refits in range(_MOST_REFITS + 1):
        rows = _rows_of_slivers(fitter, fitted, share)
        if rows is None and (fitted.is_clean_cut or not first.is_clean_cut):
            return fitted
        if rows is None or refits == _MOST_REFITS or monitor.out_of_time:
            break
        # Where a few far rows have won a cluster, the next farthest would win it next.
        rows |= row_arrays_of(fitted.partition.assignment, fitted.model)["outliers"]
        if not fitter.encoded.points.row_weights()[~rows].any():
            break
        fitter.use_rows(fitter.encoded.setting_aside(rows))
        try:
            fitted = fitter.fit(options, monitor)
        except FitError:
            break
    fitter.use_rows(encoded)
    notices = first.partition.notices
    if all(notice.code != "small_cluster" for notice in notices):
        message = (
            f"A cluster has under {share:.1%} of the rows, and no fit of {options.clusters} "
            "clusters was found without one. Ask for fewer clusters."
        )
        notices += (Notice("small_cluster", message),)
    return replace(first, partition=replace(first.partition, notices=notices))


def _rows_of_slivers(fitter: Fitter[Any], fitted: Fitted, share: float) -> Flags | None:
    labels, weights = fitted.partition.assignment.labels, fitter.encoded.points.weights
    if labels.min() == NOISE_LABEL:  # The noise cluster is there for such rows.
        return None
    masses = np.bincount(labels, weights if len(weights) else None)
    slivers = (masses > 0) & (masses < share * masses.sum() * (1 - 1e-9))
    slivers[: fitter.fixed_clusters] = False
    return slivers[labels] if slivers.any() else None
