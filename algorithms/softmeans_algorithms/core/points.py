"""The rows to cluster, stored a column at a time as the kernels read them."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from softmeans_algorithms.core.arrays import Codes, Floats, Indices, Reals
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.threads import run_split

BLANK_CODE = -1

_ROWS_AT_A_TIME = 256
_MULTIPLY_ADDS_A_CELL = 16

_SINGLE_COLUMNS = 32
_SINGLE_CELLS = 1 << 21


class Points(NamedTuple):
    """Rows of numbers and category codes, stored a column at a time.

    Numbers are picked and scaled as they are read, so a memory-mapped table is never copied:
    coordinate j of row i is `(values[columns[j], i] - offset[j]) * factor[j]`, NaN if blank.

    A center is `width` long: its coordinates, then its share of each level of each category.
    The squared distance is Σ (x − v)² + Σ code_weight · ½‖one-hot − shares‖², skipping blanks.
    """

    values: Floats  # Or float32, from a large, wide table that came so. Copies are in double.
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
        values: Reals,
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
            _native(values, precision_for(values.dtype, len(picked), values.shape[1])),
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
        rows = np.asarray(rows)
        values = as_columns(rows, precision_for(rows.dtype, *rows.shape[::-1]))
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

    @property
    def is_single(self) -> bool:
        return self.values.itemsize == 4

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
        rows, values = _native(rows, np.intp), np.empty((self.dimensions, len(rows)))
        if len(rows) and not -self.rows <= rows.min() <= rows.max() < self.rows:
            raise IndexError("No such row.")
        run_split(
            lambda a, b: _take(self.values, self.columns[a:b], rows, values[a:b]),
            self.dimensions,
            _MULTIPLY_ADDS_A_CELL * values.size,
        )
        return self._replace(
            values=values,
            columns=np.arange(self.dimensions),
            codes=self.codes.take(rows, axis=1),
            weights=self.weights[rows] if len(self.weights) else self.weights,
        )

    def sample(self, size: int, rng: np.random.Generator) -> "Points":
        """At most `size` rows, in their order."""
        if self.rows <= size:
            return self.in_double()
        return self.take(sample_rows(self.rows, size, rng))

    def in_double(self) -> "Points":
        return self.take(np.arange(self.rows)) if self.is_single else self


def precision_for(given: DTypeLike, columns: int, rows: int) -> np.dtype:
    """The type in which to hold numbers that came as `given`.

    Each kernel is compiled anew for float32, which is worth it only for embeddings and the like.
    """
    large = columns >= _SINGLE_COLUMNS and columns * rows >= _SINGLE_CELLS
    is_single = np.dtype(given).kind == "f" and np.dtype(given).itemsize <= 4
    return np.dtype(np.float32 if large and is_single else np.float64)


@kernel
def _take(values: Reals, columns: Indices, rows: Indices, taken: Floats) -> None:
    for j in range(len(columns)):
        for i in range(len(rows)):
            taken[j, i] = values[columns[j], rows[i]]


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


def _native(array: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    # numba compiles a kernel anew for read-only or strided arrays.
    native = np.asarray(array, dtype, order="C")
    return native if native.flags.writeable else native.copy()


def as_columns(matrix: ArrayLike, precision: DTypeLike = np.float64) -> Floats:
    """A (rows × columns) matrix as a C-contiguous (columns × rows) one, copied only if need be."""
    rows = np.asarray(matrix)
    if rows.dtype != precision or rows.flags.f_contiguous or not rows.flags.carray:
        return np.asarray(rows.T, precision, order="C")
    columns = np.empty(rows.shape[::-1], precision)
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
