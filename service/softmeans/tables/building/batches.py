"""Turning batches of JSON rows into columns, and checking that the rows agree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.tables.checks import check_size
from softmeans.tables.table import unknown_column
from softmeans.wording import counted, quoted

# Objects that each bring their own keys would make a huge, almost empty table from a small body.
_MOST_BLANKS_A_CELL = 200
_CELLS_ALWAYS_ALLOWED = 1 << 22


class Batch(NamedTuple):
    first_row: int
    rows: int
    cells: dict[str, Sequence[Any]]  # A key that none of these rows has is absent.
    has_keys: bool


def column_names(columns: Sequence[str] | None, width: int) -> Sequence[str]:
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


def from_rows(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[Batch]:
    remaining = iter(batches)
    first = next(remaining, [])
    check_size(len(first), 1, limits)
    split = _objects if isinstance(first[0], dict) else _arrays
    return split(chain([first], remaining), columns, limits)


def from_columns(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[Batch]:
    first_row = 0
    names: Sequence[str] = ()
    for cells in batches:
        rows = len(cells[0])
        check_size(first_row + rows, len(cells), limits)
        names = names or column_names(columns, len(cells))
        yield Batch(first_row, rows, dict(zip(names, cells, strict=True)), False)
        first_row += rows


def _arrays(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[Batch]:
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
        names = names or column_names(columns, width)
        cells = list(chain.from_iterable(rows))
        yield Batch(first_row, len(rows), {n: cells[i::width] for i, n in enumerate(names)}, False)
        first_row += len(rows)


def _intended_width(rows: list[list[Any]], widths: set[int], columns: Sequence[str] | None) -> int:
    if len(widths) == 1:
        return len(rows[0])
    if columns and len(columns) in widths:
        return len(columns)
    return Counter(map(len, rows)).most_common(1)[0][0]


def _objects(
    batches: Iterable[list[Any]], columns: Sequence[str] | None, limits: Limits
) -> Iterator[Batch]:
    wanted = None if columns is None else column_names(columns, len(columns))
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
        yield Batch(first_row, len(rows), cells, True)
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
