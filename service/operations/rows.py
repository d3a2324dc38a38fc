"""The per-row fields of fits and predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from algorithms.core.arrays import Floats
from algorithms.core.results import NOISE_LABEL, Assignment


def row_arrays_of(assignment: Assignment, outlier_limits: Floats) -> dict[str, np.ndarray]:
    memberships, labels, distances = assignment
    # Written so that a distance which overflowed to NaN counts as far.
    near = distances <= outlier_limits.astype(np.float32)[labels]
    outliers = ~near | (labels == NOISE_LABEL)
    return {"labels": labels, "memberships": memberships, "outliers": outliers}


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
