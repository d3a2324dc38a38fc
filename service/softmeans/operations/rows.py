"""The per-row fields of fits and predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softmeans.work import DROPPED_LABEL
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.results import NOISE_LABEL, Assignment


def row_arrays_of(assignment: Assignment, outlier_limits: Floats) -> dict[str, np.ndarray]:
    memberships, labels, distances = assignment
    # Written so that a distance which overflowed to NaN counts as far.
    near = distances <= outlier_limits.astype(np.float32)[labels]
    outliers = ~near | (labels == NOISE_LABEL)
    return {"labels": labels, "memberships": memberships, "outliers": outliers}


def dropped_rows(kept: Indices | None, rows: int) -> list[int]:
    return [] if kept is None else np.delete(np.arange(rows), kept).tolist()


def in_all_rows(array: np.ndarray, kept: Indices, rows: int) -> np.ndarray:
    """Put back the dropped rows, as blanks. Rows run along the only axis, or the last but one."""
    axis = max(array.ndim - 2, 0)
    blank = {"f": np.nan, "i": DROPPED_LABEL, "b": False}[array.dtype.kind]
    whole = np.full((*array.shape[:axis], rows, *array.shape[axis + 1 :]), blank, array.dtype)
    np.moveaxis(whole, axis, 0)[kept] = np.moveaxis(array, axis, 0)
    return whole


def nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Turn paths such as "membership_bounds.lower" into objects."""
    document: dict[str, Any] = {}
    for path, value in fields.items():
        name, _, part = path.partition(".")
        document[name] = {**document.get(name, {}), part: value} if part else value
    return document


def row_fields(arrays: Mapping[str, np.ndarray], dropped: list[int]) -> dict[str, Any]:
    """The arrays as an answer's fields, with null for each dropped row."""
    return nested({path: _with_nulls(array, dropped) for path, array in arrays.items()})


def _with_nulls(array: np.ndarray, dropped: list[int]) -> Any:
    if not dropped:
        return np.ascontiguousarray(array)
    if array.ndim > 2:
        return [_with_nulls(matrix, dropped) for matrix in array]
    rows = array.tolist()
    for row in dropped:
        rows[row] = None
    return rows
