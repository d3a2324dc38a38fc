"""Excel workbooks."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import level_text
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.reading.cells.numbers import beyond_doubt
from softmeans.tables.reading.cells.spellings import kind_of
from softmeans.tables.reading.formats.extents import check_sheet, sheet_parts
from softmeans.tables.reading.grids.grid import sheet_from_grid
from softmeans.tables.reading.grids.layout import HEAD_ROWS, find_layout
from softmeans.tables.reading.refusals import damaged, empty_file
from softmeans.tables.reading.sheet import Sheet
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.results import Notice

_Rows = Iterator[list[Any]]

_BATCH_CELLS = 200_000
_FEWEST_TABLE_ROWS = 12


def read(path: Path, options: ReadOptions, limits: Limits) -> Sheet:
    parts = sheet_parts(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:

            def rows_of(name: str) -> _Rows:
                check_sheet(path, parts.get(name), limits)
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                return sheet.iter_rows() if sheet.start else iter(())

            names = _candidates(workbook, options.sheet)
            name, head, rest = _first_table(names, rows_of, options.skip_rows or 0)
            sheet = _read_rows(head, rest, options)
    except CalamineError:
        raise damaged("xlsx") from None
    if len(names) == 1:
        return sheet
    notice = Notice(
        "sheet_chosen",
        f"Read sheet {quoted(name)} of {listed(names)}. The upload option `sheet` picks another.",
    )
    return replace(sheet, notices=(notice, *sheet.notices))


def _candidates(workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    names = [each.name for each in sheets]
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    if name := (by_number | by_name).get(wanted.strip().casefold()):
        return [name]
    raise InvalidInputError.at(
        "unknown_sheet",
        f"The workbook has no sheet {quoted(wanted)}. Its sheets are {listed(names)}.",
        field="sheet",
    )


def _first_table(
    names: Sequence[str], rows_of: Callable[[str], _Rows], skipped: int
) -> tuple[str, list[list[Any]], _Rows]:
    """The first sheet that looks like a table and not like a cover page, or else the fullest."""
    sheets = []
    for name in names:
        rows = rows_of(name)
        head = list(islice(rows, skipped + HEAD_ROWS))
        filled = [len(row) - row.count("") for row in head]
        if sum(count > 1 for count in filled) >= _FEWEST_TABLE_ROWS:
            return name, head, rows
        if any(filled):
            sheets.append((sum(filled), (name, head, rows)))
    if not sheets:
        raise empty_file()
    return max(sheets, key=lambda each: each[0])[1]


def _read_rows(head: list[list[Any]], rest: _Rows, options: ReadOptions) -> Sheet:
    layout = find_layout([[_text(cell) for cell in row] for row in head], options)
    rows = chain(head[layout.first_row :], rest)
    columns: list[list[Any]] = [[] for _ in layout.header]
    while batch := list(islice(rows, _BATCH_CELLS // len(columns) + 1)):
        for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
            column += cells
    grid = pl.DataFrame({str(at): _typed(column) for at, column in enumerate(columns)})
    return sheet_from_grid(grid, layout, options)


def _typed(cells: list[Any]) -> pl.Series:
    """A column of the type that its cells have in the sheet, or text if they differ."""
    values = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types <= {float, int}:
        return pl.Series(values, dtype=pl.Float64)
    if types in ({str}, {dt.date}, {dt.time}, {dt.timedelta}):
        return pl.Series(values)
    if types <= {dt.date, dt.datetime}:
        return pl.Series(values, dtype=pl.Datetime, strict=False)
    texts = pl.Series(
        [None if value is None else _text(value) for value in values], dtype=pl.String
    )
    words = sum(isinstance(value, str) and kind_of(value) == "word" for value in values)
    if 2 * words < len(values) - values.count(None):
        return beyond_doubt(texts, pl.Series([type(value) is float for value in values]))
    return texts


def _text(cell: object) -> str:
    return str(level_text(cell))
