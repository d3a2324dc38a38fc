"""From numbers held a row at a time to numbers held a column at a time."""

import numpy as np
from numpy.typing import ArrayLike

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.threads import run_split

_ROWS_AT_A_TIME = 256
_MULTIPLY_ADDS_A_CELL = 16


def as_columns(matrix: ArrayLike) -> Floats:
    """A (rows × columns) matrix as a C-contiguous (columns × rows) one, copied only if need be."""
    rows = np.asarray(matrix)
    if rows.dtype != np.float64 or rows.flags.f_contiguous or not rows.flags.carray:
        return np.asarray(rows.T, np.float64, order="C")
    columns = np.empty(rows.shape[::-1])
    run_split(
        lambda first, last: place_rows(rows[first:last], columns, first),
        len(rows),
        _MULTIPLY_ADDS_A_CELL * rows.size,
    )
    return columns


@kernel
def place_rows(rows: Floats, columns: Floats, start: int) -> None:
    """`columns[:, start:] = rows.T`, in patches that stay in cache, as NumPy's copy does not."""
    for top in range(0, len(rows), _ROWS_AT_A_TIME):
        patch = rows[top : top + _ROWS_AT_A_TIME]
        for j in range(len(columns)):
            column = columns[j, start + top :]
            for i in range(len(patch)):
                column[i] = patch[i, j]
