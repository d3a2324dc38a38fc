"""The rows to cluster, stored a column at a time as the kernels read them."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.threads import run_split

BLANK_CODE = -1

_ROWS_AT_A_TIME = 256
_MULTIPLY_ADDS_A_CELL = 16


class Points(NamedTuple):
    """Rows of numbers and category codes, stored a column at a time.

    Numbers are picked and scaled as they are read, so a memory-mapped table is never copied:
    coordinate j of row i is `(values[columns[j], i] - offset[j]) * factor[j]`, NaN if blank.

    A center is `width` long: its coordinates, then its share of each level of each category.
    The squared distance is Σ (x − v)² + Σ code_weight · ½‖one-hot − shares‖², skipping blanks.
    """

    values: Floats
    columns: Indices
    offset: Floats
    factor: Floats
    has_blanks: bool
    codes: Codes
    level_starts: Indices
    code_weights: Floats
    weights: Floats  # Empty when every row counts once.

    @classmethod
    def from_columns(
        cls,
        values: Floats,
        *,
        has_blanks: bool,
        columns: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        factor: ArrayLike | None = None,
        codes: ArrayLike | None = None,
        level_counts: Iterable[int] = (),
        code_weights: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> "Points":
        """Wrap (columns × rows) arrays; `has_blanks` says whether a picked number is NaN."""
        picked = _native(np.arange(len(values)) if columns is None else columns, np.intp)
        codes = _native(np.empty((0, values.shape[1])) if codes is None else codes, np.int32)
        level_starts = np.array([0, *accumulate(level_counts)], np.intp)
        return cls(
            _native(values, np.float64),
            picked,
            np.zeros(len(picked)) if offset is None else _native(offset, np.float64),
            np.ones(len(picked)) if factor is None else _native(factor, np.float64),
            bool(has_blanks),
            codes,
            level_starts,
            np.ones(len(codes)) if code_weights is None else _native(code_weights, np.float64),
            np.empty(0) if weights is None else _native(weights, np.float64),
        )

    @classmethod
    def from_rows(cls, rows: ArrayLike, weights: ArrayLike | None = None) -> "Points":
        """From a (rows × columns) matrix of numbers, which is copied only if need be."""
        values = as_columns(rows)
        return cls.from_columns(values, has_blanks=np.isnan(values.min(initial=0)), weights=weights)

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def dimensions(self) -> int:
        """How many coordinates are numbers."""
        return len(self.columns)

    @property
    def width(self) -> int:
        """The length of a center."""
        return self.dimensions + int(self.level_starts[-1])

    def row_weights(self) -> Floats:
        """A weight for every row, even when `weights` is empty."""
        return self.weights if len(self.weights) else np.ones(self.rows)

    def numbers(self) -> Floats:
        """A scaled (rows × dimensions) copy of the numbers."""
        scaled: Floats = np.subtract(self.values[self.columns].T, self.offset, order="C")
        scaled *= self.factor
        return scaled

    def take(self, rows: Indices) -> "Points":
        """A copy of the given rows."""
        return self._replace(
            values=self.values.take(self.columns[:, None] * self.rows + rows),
            columns=np.arange(self.dimensions),
            codes=self.codes.take(rows, axis=1),
            weights=self.weights[rows] if len(self.weights) else self.weights,
        )

    def sample(self, size: int, rng: np.random.Generator) -> "Points":
        """At most `size` rows, in their order."""
        return self if self.rows <= size else self.take(sample_rows(self.rows, size, rng))


def sample_rows(rows: int, size: int, rng: np.random.Generator) -> Indices:
    """The ascending positions of at most `size` distinct rows."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(rng.choice(rows, size, replace=False, shuffle=False))


def rows_by_weight(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """One row from each of `count` equal strata of the cumulative weight."""
    running = weights.cumsum()
    marks = (np.arange(count) + rng.random(count)) * (running[-1] / count)
    rows: Indices = np.minimum(running.searchsorted(marks, side="right"), len(weights) - 1)
    return rows


def _native(array: ArrayLike, dtype: type[np.generic]) -> np.ndarray:
    # numba compiles a kernel anew for read-only or strided arrays.
    native = np.asarray(array, dtype, order="C")
    return native if native.flags.writeable else native.copy()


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
