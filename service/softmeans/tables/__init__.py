"""From files, JSON rows and frames to typed tables.

A reader turns bytes into columns of cells. One stage, `build`, then decides what each column is.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from softmeans.limits import Limits
from softmeans.schemas.rows import Rows
from softmeans.schemas.upload import NO_OPTIONS, ReadOptions
from softmeans.tables.budget import Budget
from softmeans.tables.build import build_table
from softmeans.tables.cells.sheet import NO_PRECEDENT, Precedent
from softmeans.tables.readers.files import inheriting, load_readers, read_file
from softmeans.tables.readers.records import read_rows
from softmeans.tables.table import Table

__all__ = [
    "NO_PRECEDENT",
    "Precedent",
    "load_file",
    "load_readers",
    "table_from_frame",
    "table_from_rows",
]


def load_file(
    path: Path,
    filename: str,
    options: ReadOptions,
    limits: Limits,
    *,
    like: Precedent = NO_PRECEDENT,
    reserve: Callable[[int], object] | None = None,
    folder: Path | None = None,
) -> Table:
    """Read the file at `path`, which its user knows as `filename`.

    `reserve` is told how much memory the reading will have taken in all, whenever that rises, and
    may raise to stop it. Unpacked copies go in `folder`, as does a matrix too large for memory.
    """
    budget = Budget(limits, reserve, folder)
    return build_table(*read_file(path, filename, options, budget, like), budget, like)


def table_from_rows(
    data: Rows,
    columns: Sequence[str] | None,
    limits: Limits,
    like: Precedent = NO_PRECEDENT,
    reserve: Callable[[int], object] | None = None,
) -> Table:
    """From a request's `data` and `columns`. `reserve` is told what their size does not show."""
    budget = Budget(limits, reserve)
    return build_table(read_rows(data, columns, budget), inheriting(NO_OPTIONS, like), budget, like)


def table_from_frame(
    frame: object, limits: Limits, options: ReadOptions = NO_OPTIONS, like: Precedent = NO_PRECEDENT
) -> Table:
    """From a pandas, polars or Arrow frame, or a NumPy array."""
    from softmeans.tables.readers.columnar import read_frame  # Parquet's library is slow to load.

    budget = Budget(limits)
    return build_table(read_frame(frame, budget), inheriting(options, like), budget, like)
