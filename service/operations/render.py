"""A stored outcome as a job's `result`."""

from typing import Any

import numpy as np

from service.operations.rows import nested
from service.work import Outcome


def result_document(outcome: Outcome) -> dict[str, Any]:
    """JSON once orjson has turned its arrays into lists."""
    summary, arrays = outcome.summary, outcome.row_arrays
    if not summary["parameters"]["include_rows"]:
        return summary | dict.fromkeys(nested(arrays))
    dropped = summary["dropped_rows"]
    return summary | nested({path: _with_nulls(array, dropped) for path, array in arrays.items()})


def _with_nulls(array: np.ndarray, dropped: list[int]) -> Any:
    if not dropped:
        return np.ascontiguousarray(array)
    if array.ndim > 2:
        return [_with_nulls(matrix, dropped) for matrix in array]
    rows = array.tolist()
    for row in dropped:
        rows[row] = None
    return rows
