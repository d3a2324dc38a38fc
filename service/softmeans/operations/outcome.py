"""From a fitted partition to what is stored: the result in the user's units, and the model."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from softmeans.encoding import Encoded, decode_centers
from softmeans.methods.base import Fitted, Fitter
from softmeans.methods.counting import Count
from softmeans.operations.profiles import profiles
from softmeans.operations.rows import dropped_rows, in_all_rows, row_arrays_of
from softmeans.operations.stability import Assessed
from softmeans.schemas.fit import INCLUDED_ROWS, FitRequest, FuzzifiedRequest
from softmeans.schemas.model import MODEL_FORMAT_VERSION
from softmeans.schemas.rows import RowSource
from softmeans.work import Outcome, Task
from softmeans_algorithms.analysis.validity import validity
from softmeans_algorithms.core.outliers import outlier_limits
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.core.sweep import pass_cost
from softmeans_algorithms.core.threads import map_split

_PASSES_TO_ANALYSE = 3


def outcome_of(
    task: Task, fitter: Fitter[Any], fitted: Fitted, count: Count, stability: Assessed
) -> Outcome:
    encoded, partition, rows = fitter.encoded, fitted.partition, task.table.rows
    points, centers = fitted.judged_in or (encoded.points, partition.centers)
    analyses: list[Callable[[], Any]] = [
        partial(validity, points, centers, partition.assignment, partition.fuzzifier),
        partial(profiles, task.table, fitted.profiled or encoded, partition),
    ]
    cost = _PASSES_TO_ANALYSE * pass_cost(points, len(centers))
    indices, described = map_split(operator.call, analyses, cost)
    notices = (*encoded.notices, *count.notices, *partition.notices, *stability.notices)
    summary = {
        "algorithm_reason": task.reason,
        "rows": rows,
        "features": encoded.encoding.names,
        "centers": decode_centers(encoded.encoding, partition.centers),
        "sizes": [profile["size"] for profile in described],
        **fitted.fields,
        "dropped_rows": dropped_rows(encoded.kept, rows),
        "converged": partition.converged,
        "iterations": partition.iterations,
        "objective": partition.objective,
        "trace": list(partition.trace),
        "parameters": _parameters(fitter.request, encoded, fitted, rows),
        "columns": [vars(column) for column in encoded.columns],
        "validity": vars(indices),
        "profiles": described,
        "selection": count.selection,
        "stability": stability.document,
        "warnings": [vars(notice) for notice in notices],
    }
    limits = fitted.outlier_limits
    if limits is None:
        limits = outlier_limits(partition.assignment)
    model = _model(task.algorithm, encoded, partition, limits.tolist()) | fitted.model_fields
    arrays = row_arrays_of(partition.assignment, limits) | fitted.row_arrays
    if encoded.kept is not None:
        arrays = {name: in_all_rows(each, encoded.kept, rows) for name, each in arrays.items()}
    return Outcome(summary, arrays, model)


def _parameters(request: FitRequest, encoded: Encoded, fitted: Fitted, rows: int) -> dict[str, Any]:
    partition = fitted.partition
    resolved = {
        "clusters": len(partition.centers),
        **({"fuzzifier": partition.fuzzifier} if isinstance(request, FuzzifiedRequest) else {}),
        "restarts": partition.restarts,
        "features": encoded.encoding.names,
        "id_column": encoded.id_column,
        "include_rows": (
            rows <= INCLUDED_ROWS if request.include_rows == "auto" else request.include_rows
        ),
        **fitted.parameters,
    }
    return resolved | request.model_dump(mode="json", exclude={*RowSource.model_fields, *resolved})


def _model(
    algorithm: str, encoded: Encoded, partition: Partition, limits: list[float]
) -> dict[str, Any]:
    return {
        "format_version": MODEL_FORMAT_VERSION,
        "algorithm": algorithm,
        "encoding": encoded.encoding.model_dump(),
        "fuzzifier": partition.fuzzifier,
        "scaled_centers": partition.centers.tolist(),
        "outlier_limits": limits,
    }
