"""NumPy's .npy files. Pickles are never loaded."""

from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np
import polars as pl

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits, check_names, check_size
from softmeans.tables.reading.cells.columns import parse_columns
from softmeans.tables.reading.refusals import damaged, not_a_table
from softmeans.tables.reading.sheet import Records, Sheet
from softmeans_algorithms.core.points import as_columns


def read(path: Path, options: ReadOptions, limits: Limits) -> Sheet | Records:
    array = _mapped(path)
    if array.ndim == 1 and array.dtype.names:
        check_names(array.dtype.names)
        columns = {name: array[name] for name in array.dtype.names}
        check_limits(len(array), len(columns), limits)
        return parse_columns(_frame(columns), options)
    if array.ndim not in (1, 2):
        raise not_a_table(f"an array of shape {array.shape}, where rows × columns is needed")
    matrix = array[:, None] if array.ndim == 1 else array
    check_size(len(matrix), matrix.shape[1], limits)
    if matrix.dtype.kind == "f" and not options.blanks:
        # A copy, laid out as a table is, because the file is about to go.
        return Records(np.require(as_columns(matrix), requirements="O").T)
    sheet = parse_columns(_frame({f"x{at}": cells for at, cells in enumerate(matrix.T)}), options)
    return replace(sheet, named=False)


def _mapped(path: Path) -> np.ndarray:
    """Mapping proves the header's shape against the file's size before any memory is taken.

    It is copy-on-write, since kernels take only writable arrays.
    """
    try:
        array: np.ndarray = np.load(path, mmap_mode="c", allow_pickle=False)
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError, TypeError):
        raise damaged(
            "npy", "truncated, damaged, or of pickled objects, which are unsafe to load"
        ) from None
    return array


def _frame(columns: dict[str, np.ndarray]) -> pl.DataFrame:
    return pl.DataFrame({name: _native(cells) for name, cells in columns.items()})


def _native(cells: np.ndarray) -> np.ndarray:
    kind = cells.dtype.kind
    if kind not in "biufMUS" or cells.ndim > 1:
        raise not_a_table(f"an array of {cells.dtype} cells, not of real numbers, dates or text")
    if kind == "S":
        return np.strings.decode(cells, "utf-8", "replace")
    types = {"f": np.dtype(np.float64), "M": np.dtype("datetime64[ms]")}
    return cells.astype(types.get(kind, cells.dtype.newbyteorder("=")))
