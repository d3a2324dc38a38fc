"""From a fitted partition to its result, in the user's units."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from softmeans.encoding import Encoded, decode_centers, rows_that_have
from softmeans.methods.base import Count, Fitted, validity_of
from softmeans.operations.drift import baseline_of
from softmeans.operations.profiles import profiles
from softmeans.schemas.fit import INCLUDED_NUMBERS, INCLUDED_ROWS, FitRequest, FuzzifiedRequest
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.predict import PredictedRows
from softmeans.schemas.result import (
    Parameters,
    Result,
    Selection,
    Stability,
    Summary,
    TraceEntry,
    WarningEntry,
)
from softmeans.schemas.viewpoints import ViewpointsFields
from softmeans.work import Clustering, Outcome, Task, in_all_rows, in_double
from softmeans_algorithms.analysis import stability
from softmeans_algorithms.analysis.validity import validity
from softmeans_algorithms.core.arrays import Indices
from softmeans_algorithms.core.results import NOISE_LABEL, Assignment, Notice
from softmeans_algorithms.core.sweep import pass_cost
from softmeans_algorithms.core.threads import map_split

_PASSES_TO_ANALYSE = 3
_BYTES_A_LISTED_NUMBER = 48


def outcome_of(
    task: Task, encoded: Encoded, fitted: Fitted, count: Count, stable: stability.Stability | None
) -> Outcome:
    partition, rows = fitted.partition, task.table.rows
    points, centers = fitted.judged_in or (encoded.points, partition.centers)
    viewpoints = cast(ViewpointsFields, fitted.fields).get("viewpoints", ())
    given_names = {each["cluster"]: name for each in viewpoints if (name := each.get("name"))}
    analyses: list[Callable[[], Any]] = [
        partial(validity, points, centers, partition.assignment, partition.fuzzifier),
        partial(
            profiles, task.table, fitted.profiled or encoded.without_logs(), partition, given_names
        ),
    ]
    cost = _PASSES_TO_ANALYSE * pass_cost(points, len(centers))
    indices, described = map_split(operator.call, analyses, cost)
    notices = (*encoded.notices, *_set_aside(encoded), *count.notices, *partition.notices)
    arrays = row_arrays_of(partition.assignment, fitted.model) | fitted.row_arrays
    if encoded.kept is not None:
        arrays = {name: in_all_rows(each, encoded.kept, rows) for name, each in arrays.items()}
    is_small = rows <= INCLUDED_ROWS and _numbers_in(arrays) <= INCLUDED_NUMBERS
    for_scoring = {
        "cluster_names": cluster_names(described),
        "id_column": encoded.id_column,
        "baseline": baseline_of(fitted.model, encoded.points, partition.assignment, rows),
    }
    model = fitted.model.model_copy(update=for_scoring)
    summary: Summary = {
        "algorithm_reason": task.reason,
        "rows": rows,
        "features": encoded.encoding.names,
        "centers": fitted.centers or decode_centers(encoded.encoding, partition.centers),
        "sizes": [profile["size"] for profile in described],
        **fitted.fields,
        "dropped_rows": dropped_rows(encoded.kept, rows),
        "converged": partition.converged,
        "iterations": partition.iterations,
        "objective": partition.objective,
        "trace": cast(list[TraceEntry], list(partition.trace)),
        "parameters": _parameters(task.request, encoded, fitted, is_small),
        "columns": [vars(column) for column in encoded.columns],
        "validity": validity_of(indices),
        "profiles": described,
        "selection": cast(Selection | None, count.selection),  # As the method's result has it.
        "stability": _stability(stable) if stable else None,
        "model": model.as_json() if task.request.include_model else None,
        "warnings": warnings_of(notices + (stable.notices if stable else ())),
    }
    return Outcome(summary, arrays, model)


def cluster_names(described: Iterable[Mapping[str, object]]) -> list[str]:
    """From the profiles. A result that was stored before clusters had names gives none."""
    return [str(profile["name"]) for profile in described if "name" in profile]


def _set_aside(encoded: Encoded) -> tuple[Notice, ...]:
    if encoded.set_aside is None:
        return ()
    message = (
        f"{rows_that_have(encoded.set_aside.rows, encoded.kept)} values far from the rest. Such "
        "rows are too few for a cluster, so they are labelled but pull on no center. To let them "
        "form one, lower `min_share`."
    )
    return (Notice("far_rows", message),)


def _parameters(
    request: FitRequest, encoded: Encoded, fitted: Fitted, is_small: bool
) -> Parameters:
    partition = fitted.partition
    resolved: Parameters = {
        "clusters": len(partition.centers),
        "fuzzifier": partition.fuzzifier,
        "restarts": partition.restarts,
        "features": encoded.chosen,
        "id_column": encoded.id_column,
        "include_rows": is_small if request.include_rows == "auto" else request.include_rows,
        **fitted.parameters,
    }
    if not isinstance(request, FuzzifiedRequest):
        del resolved["fuzzifier"]
    return cast(Parameters, {**resolved, **request.options_json(without=resolved)})


def _stability(found: stability.Stability) -> Stability:
    return Stability(
        resamples=found.resamples,
        rows=found.rows,
        jaccard=found.jaccard.tolist(),
        recovered=found.recovered.tolist(),
        dissolved=found.dissolved.tolist(),
    )


def warnings_of(notices: Iterable[Notice]) -> list[WarningEntry]:
    return [cast(WarningEntry, vars(notice)) for notice in notices]  # Some have a column.


def result_document(clustering: Clustering) -> Result:
    """A job's `result`. Arrays stand in for the per-row lists, since orjson writes both."""
    summary, arrays = clustering.summary, clustering.row_arrays
    if summary["parameters"]["include_rows"]:
        return cast(Result, {**summary, **row_fields(in_double(arrays), summary["dropped_rows"])})
    return cast(Result, {**summary, **{path.partition(".")[0]: None for path in arrays}})


def result_bytes(clustering: Clustering) -> int:
    """The memory that `result_document` takes."""
    summary, arrays = clustering.summary, clustering.row_arrays
    included = arrays if summary["parameters"]["include_rows"] else {}
    widened = sum(2 * each.nbytes for each in included.values() if each.dtype == np.float32)
    return widened + row_fields_bytes(included, summary["dropped_rows"])


def row_arrays_of(assignment: Assignment, model: ModelDocument) -> dict[str, np.ndarray]:
    memberships, labels, distances = assignment
    # Written so that a distance which overflowed to NaN counts as far.
    near = distances <= np.array(model.outlier_limits, np.float32)[labels]
    outliers = ~near | (labels == NOISE_LABEL)
    return {"labels": labels, "memberships": memberships, "outliers": outliers}


def dropped_rows(kept: Indices | None, rows: int) -> list[int]:
    return [] if kept is None else np.delete(np.arange(rows), kept).tolist()


def row_fields(arrays: Mapping[str, np.ndarray], dropped: list[int]) -> PredictedRows:
    """The arrays as fields, with null for each dropped row. A dotted path makes an object."""
    fields: dict[str, Any] = {}
    for path, array in arrays.items():
        (name, _, part), rows = path.partition("."), _with_nulls(array, dropped)
        fields[name] = {**fields.get(name, {}), part: rows} if part else rows
    return cast(PredictedRows, fields)


def row_fields_bytes(arrays: Mapping[str, np.ndarray], dropped: list[int]) -> int:
    """With dropped rows, `row_fields` makes a Python object of every number."""
    return _BYTES_A_LISTED_NUMBER * _numbers_in(arrays) if dropped else 0


def _numbers_in(arrays: Mapping[str, np.ndarray]) -> int:
    return sum(array.size for array in arrays.values())


def _with_nulls(array: np.ndarray, dropped: list[int]) -> Any:
    if not dropped:
        return np.ascontiguousarray(array)
    if array.ndim > 2:
        return [_with_nulls(matrix, dropped) for matrix in array]
    rows = array.tolist()
    for row in dropped:
        rows[row] = None
    return rows
