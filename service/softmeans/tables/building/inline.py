"""Tables from the rows of a JSON request."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from softmeans.limits import Limits
from softmeans.schemas.rows import RowBatches, Rows
from softmeans.schemas.upload import NO_OPTIONS, ReadOptions
from softmeans.tables.building.batches import Batch, column_names, from_columns, from_rows
from softmeans.tables.building.build import table_from_columns, table_from_numbers
from softmeans.tables.building.cells import Collected, Collector, exact_floats, kinds_of
from softmeans.tables.checks import check_names, check_size
from softmeans.tables.reading.cells.columns import parse_columns
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Floats

_CELLS_A_BATCH = 1 << 15


def table_from_rows(
    data: Rows, columns: Sequence[str] | None, limits: Limits, options: ReadOptions = NO_OPTIONS
) -> Table:
    """`data` holds arrays or objects, or is a (rows × columns) matrix with NaN for null.

    A matrix with a third axis has a list of numbers in each cell.
    """
    if isinstance(data, np.ndarray):
        return _table_from_matrix(data, columns, limits)
    lists_columns = isinstance(data, RowBatches) and data.lists_columns
    read = from_columns if lists_columns else from_rows
    batches = read(_batched(data) if isinstance(data, list) else data, columns, limits)
    first, second = next(batches), next(batches, None)
    named = first.has_keys or columns is not None
    if not lists_columns and second is None and (numbers := _all_numbers(first)) is not None:
        return table_from_numbers(numbers, list(first.cells), named=named)

    collectors: dict[str, Collector] = {}
    for batch in chain([first], [second] if second else [], batches):
        for name, cells in batch.cells.items():
            collectors.setdefault(name, Collector(name)).add(cells, batch.first_row)
    check_names(collectors)
    rows = batch.first_row + batch.rows
    collected = {name: collectors.pop(name).finish(rows) for name in list(collectors)}
    return _table_from_cells(collected, limits, options, named=named)


def _table_from_cells(
    collected: dict[str, Collected], limits: Limits, options: ReadOptions, *, named: bool
) -> Table:
    cells = {name: column.cells for name, column in collected.items()}
    nested = {name for name, column in collected.items() if column.is_nested}
    strings = {
        name: column
        for name, column in cells.items()
        if isinstance(column, pl.Series) and name not in nested
    }
    # Strings are typed as a file's are, so that a table reads the same through every door.
    were_floats = {name: column.were_floats for name, column in collected.items()}
    sheet = parse_columns(pl.DataFrame(strings), options, were_floats=were_floats)
    typed = sheet.frame.to_dict()
    written = {
        name: _as_written(strings[name], column, sheet.strays.get(name))
        for name, column in typed.items()
        if column.dtype != pl.String
    }
    return table_from_columns(
        cells | typed,
        limits,
        named=named,
        strays=sheet.strays,
        written=written,
        nested=nested,
        notices=sheet.notices,
    )


def _as_written(strings: pl.Series, values: pl.Series, strays: pl.Series | None) -> pl.Series:
    """An id such as `1.10` or `1e5` must come back as it was sent, though it reads as a number."""
    if strays is None:
        return strings.set(values.is_null(), None)
    return strings.zip_with(values.is_not_null(), strays)


def _table_from_matrix(data: Floats, columns: Sequence[str] | None, limits: Limits) -> Table:
    check_size(len(data), data.shape[1], limits)
    names, named = column_names(columns, data.shape[1]), columns is not None
    if data.ndim == 2:
        return table_from_numbers(np.require(data.T, np.float64, ["C", "W"]), names, named=named)
    lists = {
        name: pl.Series(name, np.ascontiguousarray(data[:, position]), nan_to_null=True)
        for position, name in enumerate(names)
    }
    return table_from_columns(lists, limits, named=named, strays={}, written={})


def _batched(rows: list[Any]) -> Iterator[list[Any]]:
    width = len(rows[0]) if rows and isinstance(rows[0], list | dict) else 0
    size = -(-_CELLS_A_BATCH // max(width, 1))
    return (rows[first : first + size] for first in range(0, len(rows), size))


def _all_numbers(batch: Batch) -> Floats | None:
    columns = list(batch.cells.values())
    return exact_floats(columns, kinds_of(chain.from_iterable(columns)))
