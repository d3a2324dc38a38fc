"""The one path from a request to a result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Brief, Fitter
from softmeans.methods.counting import Count, search_size
from softmeans.methods.registry import METHODS
from softmeans.operations.models import load_model
from softmeans.operations.options import cluster_counts, fit_options
from softmeans.operations.outcome import outcome_of
from softmeans.operations.stability import assess_stability, resamples_asked
from softmeans.schemas.fit import FitRequest
from softmeans.schemas.rows import RowSource
from softmeans.schemas.validation import validated
from softmeans.tables.table import Table
from softmeans.work import Outcome, Plan, Task
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import FitError


def task_for(
    algorithm: str,
    request: FitRequest,
    table: Table,
    find_model: Callable[[str], dict[str, Any]],
    reason: str | None = None,
) -> Task:
    options = request.model_dump(mode="json", exclude_unset=True, exclude={*RowSource.model_fields})
    references = {job: find_model(job) for job in request.referenced_jobs()}
    return Task(algorithm, options, references, table, reason)


def prepare(task: Task, limits: Limits) -> Plan:
    """Check the task against its table, and say what running it will take."""
    method = METHODS[task.algorithm]
    request = validated(method.request_type, {**task.options, "data": []})
    references = {job: load_model(document) for job, document in task.references.items()}
    with _blaming_the_input():
        fitter = method.fitter(Brief(request, task.table, references, limits))
    counts = cluster_counts(request, fitter.encoded, limits)
    clusters = counts if isinstance(counts, int) else search_size(counts)
    options = fit_options(request, clusters, fitter.encoded.encoding, references)
    seconds, memory = fitter.cost(clusters)
    seconds *= 1 + resamples_asked(request) / 2
    return Plan(
        task, seconds, memory, lambda monitor: _run(task, fitter, counts, options, limits, monitor)
    )


def _run(
    task: Task,
    fitter: Fitter[Any],
    counts: int | range | None,
    options: FitOptions,
    limits: Limits,
    monitor: Monitor,
) -> Outcome:
    if fitter.request.time_limit is not None:
        monitor.limit_time(fitter.request.time_limit)
    with monitor.timing("fit"), _blaming_the_input():
        if isinstance(counts, int):
            count = Count(counts)
        else:
            count = fitter.choose_count(counts, options, monitor)
            if count.clusters > limits.max_clusters:  # A method's open search may look further.
                count = fitter.choose_count(range(2, limits.max_clusters + 1), options, monitor)
            start = None if options.restarts else count.centers
            options = replace(options, clusters=count.clusters, initial_centers=start)
        fitted = fitter.fit(options, monitor)
    with monitor.timing("analyse"):
        stability = assess_stability(fitter, fitted.partition, options, monitor)
        monitor.report("analysing")
        return outcome_of(task, fitter, fitted, count, stability)


@contextmanager
def _blaming_the_input() -> Iterator[None]:
    try:
        yield
    except FitError as error:
        raise InvalidInputError(error.code, str(error)) from None
