"""The one path from a request to a result: name the task, prepare it, run it."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from softmeans.encoding import Encoded, encode_centers
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Count, Fitter, search_size
from softmeans.methods.references import shared_centers
from softmeans.methods.registry import METHODS, load_model
from softmeans.operations.choice import with_geometry
from softmeans.operations.results import outcome_of
from softmeans.operations.slivers import fit_without_slivers
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.fit import ClusterRange, FitRequest, FuzzifiedRequest
from softmeans.schemas.model import ModelDocument, ModelJson
from softmeans.schemas.validation import validated
from softmeans.tables.table import Table
from softmeans.wording import counted
from softmeans.work import FORMAT_1_DEFAULTS, Outcome, Plan, StoredTask, Task
from softmeans_algorithms.analysis.stability import DEFAULT_RESAMPLES, Stability, stability
from softmeans_algorithms.core.arrays import Codes, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import (
    DEFAULT_TOLERANCE,
    FitOptions,
    Numbering,
    aligned_with,
    as_fitted,
    ascending,
)
from softmeans_algorithms.core.results import FitError, Notice, Partition


def task_for(
    algorithm: str,
    request: FitRequest,
    table: Table,
    find_model: Callable[[str], ModelJson],
    reason: str | None = None,
) -> Task:
    references = {job: load_model(find_model(job)) for job in request.referenced_jobs()}
    return Task(algorithm, request, references, table, reason)


def prepare_stored(stored: StoredTask, table: Table, limits: Limits) -> Plan:
    """Validate a task that is read back from the queue, and prepare it."""
    algorithm, models = stored["algorithm"], stored["references"]
    options = {**FORMAT_1_DEFAULTS, **stored["options"]}
    if algorithm == "fcm":  # Its geometry was chosen when it was accepted.
        options.setdefault("shape", "sphere")
    request = validated(METHODS[algorithm].request_type, options)
    task = task_for(algorithm, request, table, models.__getitem__, stored["reason"])
    return prepare(task, limits)


def prepare(task: Task, limits: Limits) -> Plan:
    """Check the task against its table, and say what running it will take."""
    began = time.monotonic()
    with _as_input_errors():
        fitter = METHODS[task.algorithm].fitter(task, limits)
        counts = cluster_counts(task.request, fitter.encoded, limits)
        if task.chooses_geometry:
            task, fitter = with_geometry(task, fitter, counts, limits)
            counts = cluster_counts(task.request, fitter.encoded, limits)
    clusters = counts if isinstance(counts, int) else search_size(counts)
    options = _fit_options(task.request, clusters, fitter.encoded.encoding, task.references)
    seconds, memory = fitter.cost(clusters)
    seconds *= 1 + _resamples_asked(task.request) / 2
    spent = time.monotonic() - began
    return Plan(task, seconds, memory, partial(_run, task, fitter, counts, options, spent))


def _run(
    task: Task,
    fitter: Fitter[Any],
    counts: int | range | None,
    options: FitOptions,
    seconds_preparing: float,
    monitor: Monitor,
) -> Outcome:
    deadline = time.monotonic() + (fitter.request.time_limit or math.inf) - seconds_preparing
    monitor.limit_time((deadline - time.monotonic()) / 2)  # The rest is kept for the fit itself.
    with monitor.timing("fit"), _as_input_errors():
        count = (
            Count(counts)
            if isinstance(counts, int)
            else fitter.choose_count(counts, options, monitor)
        )
        if count.clusters > options.clusters:  # More than the plan allowed for.
            monitor.reserve(
                fitter.cost(count.clusters).memory - fitter.cost(options.clusters).memory
            )
        clear = fitter.search(monitor).is_clear(count.clusters)
        tested = not monitor.out_of_time
        monitor.limit_time(deadline - time.monotonic())
        options = replace(options, clusters=count.clusters, structureless=not clear)
        if task.request.tolerance == "auto":
            tolerance = fitter.tolerance(count.clusters)
            options = replace(options, tolerance=tolerance)
            task = replace(task, request=task.request.model_copy(update={"tolerance": tolerance}))
        all_rows = task.all_rows and partial(task.all_rows, fitter.encoded)
        fitted = fit_without_slivers(fitter, replace(options, all_rows=all_rows), monitor)
        count = _judged(count, (clear and tested) or fitted.is_clean_cut, tested)
    with monitor.timing("analyse"):
        stable = _assess_stability(fitter, fitted.partition, options, monitor)
        monitor.report("analysing")
        return outcome_of(task, fitter.encoded, fitted, count, stable)


def _judged(count: Count, clear: bool, tested: bool) -> Count:
    if count.selection:
        count.selection["clear_structure"] = clear
    finding = (
        "The data has no clear cluster structure: random data of the same spread divides about "
        "as well."
        if tested
        else "Time ran out before the data could be compared with random data."
    )
    message = (
        f"{finding} Treat the {count.clusters} clusters as a convenient split, not as natural "
        "groups."
    )
    doubts = () if clear else (Notice("no_clear_structure", message),)
    return count._replace(notices=(*count.notices, *doubts))


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except FitError as error:
        raise InvalidInputError(error.code, str(error)) from None


def cluster_counts(request: FitRequest, encoded: Encoded, limits: Limits) -> int | range | None:
    """The number of clusters, or the numbers to choose from; None leaves that open."""
    asked, rows = request.clusters, encoded.points.rows
    if request.initial_centers is not None:
        given = len(request.initial_centers)
        if asked not in ("auto", given):
            detail = (
                f"`initial_centers` has {given} centers: set `clusters` to {given}, or omit it."
            )
            raise InvalidInputError.at("wrong_center_count", detail, field="initial_centers")
        asked = given
    if isinstance(asked, ClusterRange):
        fewest, most = asked.min, asked.max
    else:
        fewest = most = 2 if asked == "auto" else asked
    if fewest > rows:
        columns, advice = len(encoded.columns), "Ask for fewer clusters."
        if columns >= fewest or rows < 2:
            advice = "Rows are observations: if yours are the columns, transpose the data."
        raise InvalidInputError.at(
            "too_many_clusters",
            f"`clusters` needs at least {fewest} distinct rows, but the data has "
            f"{counted(rows, 'row')} of {counted(columns, 'column')}. {advice}",
            field="clusters",
        )
    if most > limits.max_clusters:
        detail = f"`clusters` is {most}; this server's limit is {limits.max_clusters}."
        raise InvalidInputError.at("too_many_clusters", detail, field="clusters")
    if isinstance(asked, ClusterRange):
        return range(fewest, min(most, rows) + 1)
    return None if asked == "auto" else asked


def _fit_options(
    request: FitRequest, clusters: int, encoding: Encoding, references: Mapping[str, ModelDocument]
) -> FitOptions:
    fuzzifier = request.fuzzifier if isinstance(request, FuzzifiedRequest) else "auto"
    initial = request.initial_centers
    return FitOptions(
        clusters=clusters,
        fuzzifier=None if fuzzifier == "auto" else fuzzifier,
        initial_centers=None if initial is None else encode_centers(encoding, initial),
        restarts=None if request.restarts == "auto" else request.restarts,
        seed=request.seed,
        max_iterations=request.max_iterations,
        tolerance=DEFAULT_TOLERANCE if request.tolerance == "auto" else request.tolerance,
        numbering=_numbering(request, encoding, references),
    )


def _numbering(
    request: FitRequest, encoding: Encoding, references: Mapping[str, ModelDocument]
) -> Numbering:
    if request.align_with is None:
        return ascending if request.initial_centers is None else as_fitted
    reference = shared_centers(references[request.align_with], encoding, "align_with")
    return aligned_with(reference)


def _resamples_asked(request: FitRequest) -> int:
    return DEFAULT_RESAMPLES if request.stability is True else int(request.stability)


def _assess_stability(
    fitter: Fitter[Any], partition: Partition, options: FitOptions, monitor: Monitor
) -> Stability | None:
    resamples = _resamples_asked(fitter.request)
    if not resamples:
        return None
    # A fit's own numbers matter where an option, such as `attractors`, goes by them.
    afresh = replace(options, initial_centers=None, numbering=aligned_with(partition.centers))
    counted = np.flatnonzero(fitter.encoded.points.row_weights())

    def refit(rows: Indices, seed: int) -> Codes:
        return fitter.refit(counted[rows], replace(afresh, seed=seed), monitor)

    labels = partition.assignment.labels[counted]
    return stability(labels, len(partition.centers), refit, resamples, options.seed, monitor)
