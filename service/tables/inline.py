"""Tables from the rows of a JSON request."""

from collections import Counter
from collections.abc import Sequence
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
from service.schemas.rows import Rows
from service.tables.build import check_size, table_from_columns, table_from_numbers
from service.tables.table import LARGEST_EXACT_INTEGER, Table, unknown_column
from service.tables.wording import counted, quoted

_NUMBER_TYPES = {int, float}


def table_from_rows(data: Rows, columns: Sequence[str] | None, limits: Limits) -> Table:
    """`data` is a list of arrays or of objects, or a (rows × columns) matrix with NaN for null."""
    if isinstance(data, np.ndarray):
        check_size(len(data), data.shape[1], limits)
        names = _names(columns, data.shape[1])
        numbers = np.require(data.T, np.float64, ["C", "W"])
        return table_from_numbers(numbers, names, named=columns is not None)

    check_size(len(data), 1, limits)
    _check_row_kinds(data)
    as_objects = isinstance(data[0], dict)
    split = _split_objects if as_objects else _split_arrays
    raw = split(data, columns, limits)
    kinds = {name: set(map(type, cells)) - {NoneType} for name, cells in raw.items()}
    cells = {name: _typed(name, raw[name], kinds[name]) for name in raw}
    return table_from_columns(
        cells,
        limits,
        named=as_objects or columns is not None,
        strays={},
        nested={name for name in raw if kinds[name] & {list, dict}},
    )


def _names(columns: Sequence[str] | None, width: int) -> Sequence[str]:
    if columns is None:
        return [f"x{position}" for position in range(width)]
    if len(columns) != width:
        raise InvalidInputError.at(
            "wrong_column_count",
            f"`columns` has {counted(len(columns), 'name')}, but a row has "
            f"{counted(width, 'cell')}. Each row is one observation; give a name for each cell.",
            field="columns",
        )
    if len(set(columns)) < width:
        [(repeated, _)] = Counter(columns).most_common(1)
        raise InvalidInputError.at(
            "repeated_column",
            f"`columns` names {quoted(repeated)} more than once. Give each column its own name.",
            field="columns",
            column=repeated,
        )
    return columns


def _check_row_kinds(data: list[Any]) -> None:
    kind = dict if isinstance(data[0], dict) else list
    if set(map(type, data)) == {kind}:
        return
    row = next(row for row, cells in enumerate(data) if type(cells) is not kind)
    raise InvalidInputError.at(
        "bad_row",
        f"Row {row} is not an {'object' if kind is dict else 'array'}. Send every row as an array "
        "or every row as an object; a single column is [[1], [2], [3]].",
        field="data",
        row=row,
    )


def _split_arrays(
    data: list[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> dict[str, list[Any]]:
    widths = Counter(map(len, data))
    width = len(columns) if columns and len(columns) in widths else widths.most_common(1)[0][0]
    if len(widths) > 1:
        row = next(row for row, cells in enumerate(data) if len(cells) != width)
        raise InvalidInputError.at(
            "ragged_rows",
            f"Row {row} has {counted(len(data[row]), 'cell')} where others have {width:,}. Give "
            "every row the same number of cells, with null for a blank.",
            field="data",
            row=row,
        )
    check_size(len(data), width, limits)
    names = _names(columns, width)
    return {name: [cells[position] for cells in data] for position, name in enumerate(names)}


def _split_objects(
    data: list[dict[str, Any]], columns: Sequence[str] | None, limits: Limits
) -> dict[str, list[Any]]:
    keys = dict.fromkeys(chain.from_iterable(data))
    names = list(keys) if columns is None else _names(columns, len(columns))
    check_size(len(data), len(names), limits)
    for name in names:
        if name not in keys:
            raise unknown_column(name, keys, "columns")
    return {name: [cells.get(name) for cells in data] for name in names}


def _typed(name: str, cells: list[Any], kinds: set[type]) -> pl.Series | Floats:
    if kinds <= _NUMBER_TYPES:
        numbers = np.array(cells, np.float64)
        if kinds != {int} or not np.fmax.reduce(np.abs(numbers)) >= LARGEST_EXACT_INTEGER:
            return numbers
    if bool in kinds and kinds & _NUMBER_TYPES:
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, bool))
        raise InvalidInputError.at(
            "boolean_among_numbers",
            f"Row {row}, column {quoted(name)}: {level_text(cells[row])} stands among numbers. "
            "Send a number, or null for a blank.",
            field="data",
            row=row,
            column=name,
        )
    return pl.Series(name, cells if kinds == {str} else list(map(_cell_text, cells)), pl.String)


def _cell_text(cell: object) -> object:
    return orjson.dumps(cell).decode() if isinstance(cell, list | dict) else level_text(cell)
