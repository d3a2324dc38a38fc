"""Excel workbooks."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from softmeans.errors import InvalidInputError, TooLargeError
from softmeans.schemas.columns import level_text
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.budget import Budget, check_limits, empty_file
from softmeans.tables.cells.sheet import BYTES_A_NUMBER, Cells, Sheet, joined, kinds_of, word_bytes
from softmeans.tables.readers.confined import confined
from softmeans.tables.readers.layout import HEAD_ROWS, find_layout
from softmeans.tables.readers.trimming import sheet_from_grid
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.results import Notice

_BATCH_CELLS = 200_000
# Loaded, a sheet takes about three times its XML. Only a sparse one takes much more.
_BYTES_A_BYTE = 4


def read(path: Path, options: ReadOptions, budget: Budget) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        loaded = _BYTES_A_BYTE * sum(member.file_size for member in archive.infolist())
    budget.borrow(loaded)
    try:
        with closing(confined("xlsx", 2 * loaded, str(path), options.sheet)) as lines:
            return _sheet(lines, options, budget)
    except MemoryError:  # calamine holds a sheet as a dense grid.
        raise TooLargeError(
            "unpacks_too_large",
            "The sheet unpacks to a grid far larger than its cells. Delete any stray cells far "
            "below or beside the table, or save it as CSV.",
        ) from None


def _sheet(lines: Iterator[Any], options: ReadOptions, budget: Budget) -> Sheet:
    names, name, height, width, merged = next(lines)
    if options.sheet is not None and name is None:
        detail = (
            f"The workbook has no sheet {quoted(options.sheet)}. Its sheets are {listed(names)}."
        )
        raise InvalidInputError.at("unknown_sheet", detail, field="sheet")
    if not height:
        raise empty_file()
    # As in a text file, titles and margins get the benefit of the doubt here.
    check_limits(height - HEAD_ROWS, width - HEAD_ROWS, budget.limits)
    budget.spend(2 * BYTES_A_NUMBER * height * width)
    rows: Iterator[list[Any]] = chain.from_iterable(lines)
    head = list(islice(rows, (options.skip_rows or 0) + HEAD_ROWS))
    texts = [["" if cell is None else str(level_text(cell)) for cell in row] for row in head]
    layout = find_layout(texts, options)
    rows = _filled_down(chain(head[layout.first_row :], rows), layout.first_row, merged)
    parts: list[list[Cells]] = [[Cells.of_objects([], set())] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        for column, cells in zip(parts, zip(*batch, strict=True), strict=True):
            column.append(Cells.of_objects(cells, kinds_of(cells)))
        budget.spend(sum(word_bytes(column[-1]) for column in parts))
    sheet = sheet_from_grid([joined(column[1:] or column) for column in parts], layout, options)
    if len(names) > 1 and options.sheet is None:
        chosen = f"Read sheet {quoted(name)} of {listed(names)}."
        notice = Notice("sheet_chosen", f"{chosen} The upload option `sheet` picks another.")
        sheet.notices.insert(0, notice)
    return sheet


def _filled_down(
    rows: Iterable[list[Any]], first_row: int, merged: Iterable[Sequence[int]]
) -> Iterator[list[Any]]:
    """A cell that is merged down several rows is each one's, though only the first holds it."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for top, last, column in merged:
        starts.setdefault(top, []).append((column, last))
    open_cells: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(rows, first_row):
        for column, (last, cell) in open_cells.items():
            if number <= last:
                row[column] = cell
        for column, last in starts.get(number, ()):
            if 0 <= column < len(row):
                open_cells[column] = last, row[column]
        yield row
