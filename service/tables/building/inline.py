"""Tables from the rows of a JSON request."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import orjson
import polars as pl

from algorithms.core.arrays import Floats
from service.errors import InvalidInputError
from service.limits import Limits
from service.schemas.columns import level_text
from service.schemas.rows import RowBatches, Rows
from service.schemas.upload import NO_OPTIONS, ReadOptions
from service.tables.building.batches import Batch, by_column, column_names, named_columns
from service.tables.building.build import table_from_columns, table_from_numbers
from service.tables.checks import check_names, check_size
from service.tables.reading.cells.columns import parse_columns
from service.tables.table import LARGEST_EXACT_INTEGER, Table
from service.tables.text import as_text
from service.wording import quoted

_CELLS_A_BATCH = 1 << 15
_NUMBERS = {int, float}
_NESTED = {list, dict}


def table_from_rows(
    data: Rows, columns: Sequence[str] | None, limits: Limits, options: ReadOptions = NO_OPTIONS
) -> Table:
    """`data` holds arrays or objects, or is a (rows × columns) matrix with NaN for null.

    A matrix with a third axis has a list of numbers in each cell.
    """
    if isinstance(data, np.ndarray):
        return _table_from_matrix(data, columns, limits)
    split = named_columns if isinstance(data, RowBatches) and data.by_column else by_column
    batches = split(_batched(data) if isinstance(data, list) else data, columns, limits)
    first, second = next(batches), next(batches, None)
    named = first.has_keys or columns is not None
    if split is by_column and second is None and (numbers := _all_numbers(first)) is not None:
        return table_from_numbers(numbers, list(first.cells), named=named)

    builders: dict[str, _ColumnBuilder] = {}
    for batch in chain([first], [second] if second else [], batches):
        for name, cells in batch.cells.items():
            builders.setdefault(name, _ColumnBuilder(name)).add(cells, batch.first_row)
    rows = batch.first_row + batch.rows
    return _table_from_builders(builders, rows, limits, options, named=named)


def _table_from_builders(
    builders: dict[str, "_ColumnBuilder"],
    rows: int,
    limits: Limits,
    options: ReadOptions,
    *,
    named: bool,
) -> Table:
    check_names(builders)
    cells = {name: builder.finish(rows) for name, builder in builders.items()}
    nested = {name for name, builder in builders.items() if builder.kinds & _NESTED}
    strings = {
        name: column
        for name, column in cells.items()
        if isinstance(column, pl.Series) and name not in nested
    }
    # Strings are typed as a file's are, so that a table reads the same through every door.
    sheet = parse_columns(pl.DataFrame(strings), options)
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


def _kinds(cells: Iterable[object]) -> set[type]:
    return set(map(type, cells)) - {NoneType}


def _all_numbers(batch: Batch) -> Floats | None:
    columns = list(batch.cells.values())
    return _exact_floats(columns, _kinds(chain.from_iterable(columns)))


def _exact_floats(cells: Sequence[Any], kinds: set[type]) -> Floats | None:
    """None unless all are numbers or null, and no integer would lose its last digits."""
    if not kinds <= _NUMBERS:
        return None
    numbers = np.array(cells, np.float64)
    if int in kinds and np.fmax.reduce(np.abs(numbers), axis=None) >= LARGEST_EXACT_INTEGER:
        return None
    return numbers


class _ColumnBuilder:
    """Collects one column's batches, as numbers if all are numbers and otherwise as text."""

    def __init__(self, name: str) -> None:
        self.kinds: set[type] = set()
        self._name = name
        self._parts: list[Floats | pl.Series] = []
        self._rows = 0
        self._first_boolean: int | None = None

    def add(self, cells: Sequence[Any] | Floats, first_row: int) -> None:
        self._pad_to(first_row)
        self._parts.append(cells if isinstance(cells, np.ndarray) else self._part(cells, first_row))
        self._rows += len(cells)

    def _part(self, cells: Sequence[Any], first_row: int) -> Floats | pl.Series:
        kinds = _kinds(cells)
        self.kinds |= kinds
        if bool in kinds and self._first_boolean is None:
            self._first_boolean = first_row + list(map(type, cells)).index(bool)
        numbers = _exact_floats(cells, kinds if kinds != _NUMBERS else {float})
        if numbers is not None:
            return numbers
        texts = cells if kinds == {str} else list(map(_cell_text, cells))
        return pl.Series(self._name, texts, pl.String)

    def finish(self, rows: int) -> Floats | pl.Series:
        if self._first_boolean is not None and self.kinds & _NUMBERS:
            raise InvalidInputError.at(
                "boolean_among_numbers",
                f"Row {self._first_boolean}, column {quoted(self._name)}: true or false stands "
                "among numbers. Send a number, or null for a blank.",
                field="data",
                row=self._first_boolean,
                column=self._name,
            )
        self._pad_to(rows)
        if len(self._parts) == 1:
            return self._parts[0]
        if all(isinstance(part, np.ndarray) for part in self._parts):
            return np.concatenate(self._parts)
        return pl.concat(as_text(pl.Series(self._name, p, nan_to_null=True)) for p in self._parts)

    def _pad_to(self, rows: int) -> None:
        if rows > self._rows:
            self._parts.append(np.full(rows - self._rows, np.nan))
            self._rows = rows


def _cell_text(cell: object) -> object:
    return orjson.dumps(cell).decode() if type(cell) in _NESTED else level_text(cell)
