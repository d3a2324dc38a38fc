"""JSON rows as columns: a request's `data`, and JSON and JSON Lines files."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from softmeans.errors import InvalidInputError, TooLargeError
from softmeans.limits import Limits
from softmeans.schemas.rows import RowBatches, Rows
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.budget import Budget, check_limits, check_size, empty_file, not_a_table
from softmeans.tables.cells.lists import MOST_FUZZY_POINTS
from softmeans.tables.cells.sheet import (
    Cells,
    Matrix,
    Sheet,
    Source,
    exact_floats,
    joined,
    kinds_of,
)
from softmeans.tables.readers.json_body import FEWEST_BATCH_ROWS, parse_body
from softmeans.tables.table import unknown_column
from softmeans.tables.text import scattered
from softmeans.wording import counted, quoted

_CELLS_A_BATCH = 1 << 15
# Objects that each bring their own keys would make a huge, almost empty table from a small body.
_MOST_BLANKS_A_CELL = 200
_CELLS_ALWAYS_ALLOWED = 1 << 22
# Inside one JSON value, a line never ends one item and starts the next without a comma.
_BETWEEN_LINES = re.compile(rb"[\]}](?=[ \t]*[\r\n]\s*[\[{])")
_FIRST_LINES = 4 << 20
# The file, a copy of it, its columns and the table are in memory together.
_BYTES_A_BYTE = 6
_BYTES_AN_OBJECT = 180  # A cell in Python, with its key, and its like in the next batch.


class _Batch(NamedTuple):
    first_row: int
    rows: int
    cells: dict[str, Sequence[Any]]  # A key that none of these rows has is absent.
    has_keys: bool


def read_rows(data: Rows, names: Sequence[str] | None, budget: Budget) -> Sheet | Matrix:
    """`data` holds arrays or objects, or is a (rows × columns) matrix with NaN for null.

    A matrix with a third axis has a list of numbers in each cell.
    """
    if isinstance(data, np.ndarray):
        check_size(len(data), data.shape[1], budget.limits)
        titles, named = list(_column_names(names, data.shape[1])), names is not None
        if data.ndim == 2:
            return Matrix(np.require(data.T, np.float64, ["C", "W"]), titles, named)
        lists = (np.ascontiguousarray(data[:, at]) for at in range(len(titles)))
        return Sheet(titles, [pl.Series(each, nan_to_null=True) for each in lists], named)

    batches = _batches(data, names, budget.limits)
    first = next(batches)
    columns = [cells for cells in first.cells.values() if isinstance(cells, list)]
    budget.borrow(_BYTES_AN_OBJECT * first.rows * len(columns))
    second = next(batches, None)
    named = first.has_keys or names is not None
    if second is None and len(columns) == len(first.cells):
        numbers = exact_floats(columns, kinds_of(chain.from_iterable(columns)))
        if numbers is not None:
            return Matrix(numbers, list(first.cells), named)
    collected: defaultdict[str, _Column] = defaultdict(_Column)
    for batch in chain([first], [second] if second else [], batches):
        for name, cells in batch.cells.items():
            collected[name].add(cells, batch.first_row)
    titles, rows = list(collected), batch.first_row + batch.rows
    return Sheet(titles, [collected.pop(name).finish(name, rows) for name in titles], named)


class _Column:
    """One column's cells, collected a batch at a time."""

    def __init__(self) -> None:
        self._parts: list[Source] = []
        self._rows = 0
        self._has_numbers = False
        self._first_boolean: int | None = None

    def add(self, cells: Sequence[Any] | np.ndarray | pl.Series, first_row: int) -> None:
        self._pad_to(first_row)
        self._rows += len(cells)
        if isinstance(cells, np.ndarray):
            self._parts.append(Cells.of_numbers(cells))
            return
        if isinstance(cells, pl.Series):
            self._parts.append(Cells.of_words(cells))
            return
        kinds = kinds_of(cells)
        self._has_numbers |= int in kinds or float in kinds
        if bool in kinds and self._first_boolean is None:
            self._first_boolean = first_row + list(map(type, cells)).index(bool)
        vectors = _vectors(cells) if kinds == {list} else None
        self._parts.append(Cells.of_objects(cells, kinds) if vectors is None else vectors)

    def finish(self, name: str, rows: int) -> Source:
        if self._first_boolean is not None and self._has_numbers:
            raise InvalidInputError.at(
                "boolean_among_numbers",
                f"Row {self._first_boolean}, column {quoted(name)}: true or false stands among "
                "numbers. Send a number, or null for a blank.",
                field="data",
                row=self._first_boolean,
                column=name,
            )
        self._pad_to(rows)
        return joined(self._parts)

    def _pad_to(self, rows: int) -> None:
        if rows > self._rows:
            self._parts.append(Cells.of_numbers(np.full(rows - self._rows, np.nan)))
            self._rows = rows


def _vectors(cells: Sequence[list[Any] | None]) -> pl.Series | None:
    """Long lists of numbers, which would be slow to spell and read again."""
    filled = [cell for cell in cells if cell]
    if len(set(map(len, filled))) != 1 or len(filled[0]) <= MOST_FUZZY_POINTS:
        return None
    matrix = exact_floats(filled, kinds_of(chain.from_iterable(filled)))
    if matrix is None:
        return None
    lists = pl.Series(matrix).cast(pl.List(pl.Float64))
    return scattered(lists, np.flatnonzero(list(map(bool, cells))), len(cells))


def _batches(
    data: list[Any] | RowBatches, names: Sequence[str] | None, limits: Limits
) -> Iterator[_Batch]:
    if isinstance(data, list):
        width = len(data[0]) if data and isinstance(data[0], list | dict) else 0
        size = max(_CELLS_A_BATCH // max(width, 1), FEWEST_BATCH_ROWS)
        runs: Iterator[list[Any]] = (data[at : at + size] for at in range(0, len(data), size))
    elif data.lists_columns:
        return _columns(data, names, limits)
    else:
        runs = _at_least(data, FEWEST_BATCH_ROWS)
    first = next(runs, [])
    check_size(len(first), 1, limits)
    read = _objects if isinstance(first[0], dict) else _arrays
    return read(chain([first], runs), names, limits)


def _at_least(batches: Iterable[list[Any]], count: int) -> Iterator[list[Any]]:
    rows: list[Any] = []
    for batch in batches:
        rows += batch
        if len(rows) >= count:
            yield rows
            rows = []
    if rows:
        yield rows


def _column_names(columns: Sequence[str] | None, width: int) -> Sequence[str]:
    if columns is None:
        return [f"x{position}" for position in range(width)]
    if len(columns) != width:
        raise InvalidInputError.at(
            "wrong_column_count",
            f"`columns` has {counted(len(columns), 'name')}, but a row has "
            f"{counted(width, 'cell')}. Rows are observations: give one name for each cell.",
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


def _columns(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[_Batch]:
    first_row = 0
    names: Sequence[str] = ()
    for cells in batches:
        rows = len(cells[0])
        check_size(first_row + rows, len(cells), limits)
        names = names or _column_names(columns, len(cells))
        yield _Batch(first_row, rows, dict(zip(names, cells, strict=True)), False)
        first_row += rows


def _arrays(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[_Batch]:
    first_row = 0
    names: Sequence[str] = ()
    for rows in batches:
        _check_kind(rows, list, first_row)
        widths = set(map(len, rows))
        width = len(names) if first_row else _intended_width(rows, widths, columns)
        if widths != {width}:
            row = next(row for row, cells in enumerate(rows) if len(cells) != width)
            raise InvalidInputError.at(
                "ragged_rows",
                f"Row {first_row + row} has {counted(len(rows[row]), 'cell')} where others have "
                f"{width:,}. Give every row the same number of cells, with null for a blank.",
                field="data",
                row=first_row + row,
            )
        check_size(first_row + len(rows), width, limits)
        names = names or _column_names(columns, width)
        cells = list(chain.from_iterable(rows))
        yield _Batch(first_row, len(rows), {n: cells[i::width] for i, n in enumerate(names)}, False)
        first_row += len(rows)


def _intended_width(rows: list[list[Any]], widths: set[int], columns: Sequence[str] | None) -> int:
    if len(widths) == 1:
        return len(rows[0])
    if columns and len(columns) in widths:
        return len(columns)
    return Counter(map(len, rows)).most_common(1)[0][0]


def _objects(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[_Batch]:
    wanted = None if columns is None else _column_names(columns, len(columns))
    first_row = given = 0
    seen: dict[str, None] = {}
    for rows in batches:
        _check_kind(rows, dict, first_row)
        keys = dict.fromkeys(chain.from_iterable(rows))
        seen |= keys
        given += sum(map(len, rows))
        height, width = first_row + len(rows), len(seen if wanted is None else wanted)
        check_size(height, width, limits)
        if height * width > max(_CELLS_ALWAYS_ALLOWED, _MOST_BLANKS_A_CELL * given):
            raise InvalidInputError.at(
                "sparse_rows",
                f"The first {height:,} rows make {width:,} columns, nearly all blank. Use the "
                "same keys in every row.",
                field="data",
            )
        names = keys if wanted is None else wanted
        cells: dict[str, Sequence[Any]] = {name: [row.get(name) for row in rows] for name in names}
        yield _Batch(first_row, len(rows), cells, True)
        first_row = height
    for name in wanted or ():
        if name not in seen:
            raise unknown_column(name, seen, "columns")


def _check_kind(rows: list[Any], kind: type, first_row: int) -> None:
    if set(map(type, rows)) == {kind}:
        return
    row = first_row + next(row for row, cells in enumerate(rows) if type(cells) is not kind)
    raise InvalidInputError.at(
        "bad_row",
        f"Row {row} is not an {'object' if kind is dict else 'array'}. Send every row as an array "
        "or every row as an object; a single column is [[1], [2], [3]].",
        field="data",
        row=row,
    )


def read(path: Path, options: ReadOptions, budget: Budget) -> Sheet | Matrix:
    limits, size = budget.limits, path.stat().st_size
    if size > limits.max_body_size:
        raise TooLargeError(
            "file_too_large",
            f"JSON is read in memory, up to {limits.max_body_size.human_readable()}. Send CSV or "
            "Parquet, or raise SOFTMEANS_MAX_BODY_SIZE.",
        )
    budget.spend(size * _BYTES_A_BYTE)
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if not content or content.isspace():
        raise empty_file()
    if _BETWEEN_LINES.search(content, 0, _FIRST_LINES):
        check_limits(content.count(b"\n" + content[:1]) if content[:1] in b"[{" else 0, 0, limits)
        content = b"[%b]" % _BETWEEN_LINES.sub(lambda end: end[0] + b",", content)
    if content[:1024].lstrip().startswith(b"["):
        content = b'{"data":%b}' % content
    elif not content[:1024].lstrip().startswith(b"{"):
        raise not_a_table("named as JSON, but holds no array or object")
    return read_rows(*_rows_in(parse_body(content, limits)), budget)


def _rows_in(document: dict[str, Any]) -> tuple[Rows, list[str] | None]:
    """Find the rows, and any names, in the shapes that pandas, R and web APIs write."""
    if isinstance(document.get("data"), Rows):
        names = document.get("columns")
        return document["data"], list(map(str, names)) if isinstance(names, list) else None
    values = list(document.values())
    lists = [each for each in values if isinstance(each, list) and each]
    if len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1:
        return list(map(list, zip(*lists, strict=True))), list(document)
    tables = [each for each in lists if isinstance(each[0], list | dict)]
    if len(tables) == 1:
        return tables[0], None
    if not values or not all(isinstance(each, dict) and each for each in values):
        raise not_a_table("a JSON object with no list of rows, or with several")
    # Objects by column, as pandas writes by default, or by row. Rows are the numbered keys.
    inner = list(dict.fromkeys(chain.from_iterable(values)))
    if all(map(str.isdecimal, inner)):
        return [[each.get(key) for each in values] for key in inner], list(document)
    if len(inner) > len(document):
        labels = "id" if "id" not in document else "index"
        return [[key, *(each.get(key) for each in values)] for key in inner], [labels, *document]
    return [{"id": key, **row} for key, row in document.items()], None
