"""Loads a worksheet within a limit on memory, as a program of its own.

calamine holds a sheet as a dense grid, tells its size only afterwards, and ends the process if
memory runs out. A stray cell in a far corner would so cost the server gigabytes, or its life.

It writes JSON lines: what the workbook holds, then batches of the chosen sheet's rows.
"""

import datetime as dt
import sys
from contextlib import suppress
from itertools import islice

import orjson
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum
from python_calamine import SheetVisibleEnum as Visibility

TOO_LARGE = 3  # An exit status.

_BATCH_CELLS = 200_000
_HEAD_ROWS = 200
_FEWEST_TABLE_ROWS = 12
_INTERPRETER_BYTES = 64 << 20


def main(path: str, wanted: str | None, memory: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # Elsewhere, calamine's own limit holds.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory + _INTERPRETER_BYTES,) * 2)
    with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as book:  # noqa: PTH123
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in sheets if wanted or each.visible == Visibility.Visible]
        by_key = {str(number): name for number, name in enumerate(names, 1)}
        by_key |= {name.strip().casefold(): name for name in names}
        asked = by_key.get((wanted or "").strip().casefold())
        sheet = _first_table(book, names if wanted is None else [asked] if asked else [])
    if sheet is None or sheet.start is None or sheet.end is None:
        _write([names, asked, 0, 0, []])
        return
    left = sheet.start[1]  # The rows begin at the top of the sheet, but at its first column in use.
    merged = [(top, last, at - left) for (top, at), (last, _) in sheet.merged_cell_ranges]
    _write([names, sheet.name, sheet.end[0] + 1, sheet.width, merged])
    rows = sheet.iter_rows(empty_as_none=True)
    while batch := list(islice(rows, _BATCH_CELLS // sheet.width + 1)):
        _write(batch)


def _first_table(book: CalamineWorkbook, names: list[str]) -> CalamineSheet | None:
    """The first sheet that looks like a table and not like a cover page, or else the fullest."""
    fullest, most = None, 0
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        filled = [len(row) - row.count("") for row in sheet.to_python(nrows=_HEAD_ROWS)]
        if sum(count > 1 for count in filled) >= _FEWEST_TABLE_ROWS:
            return sheet
        if sum(filled) > most:
            fullest, most = sheet, sum(filled)
    return fullest


def _write(value: object) -> None:
    line = orjson.dumps(value, dt.timedelta.total_seconds, orjson.OPT_APPEND_NEWLINE)
    sys.stdout.buffer.write(line)


if __name__ == "__main__":
    try:
        main(*orjson.loads(sys.stdin.buffer.read()))
    except (CalamineError, MemoryError) as error:
        if isinstance(error, MemoryError) or "limit exceeded" in str(error):
            sys.exit(TOO_LARGE)
        raise
