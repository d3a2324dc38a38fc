"""The program that `confined` runs. It reads its order, and writes what it finds, as JSON lines."""

import datetime as dt
import errno
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import orjson
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum
from python_calamine import SheetVisibleEnum as Visibility

_BATCH_CELLS = 200_000
_HEAD_ROWS = 200
_FEWEST_TABLE_ROWS = 12


def load_workbook(path: str, wanted: str | None) -> Iterator[object]:
    """What the workbook holds, then batches of the chosen sheet's rows."""
    with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as book:  # noqa: PTH123
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in sheets if wanted or each.visible == Visibility.Visible]
        by_key = {str(number): name for number, name in enumerate(names, 1)}
        by_key |= {name.strip().casefold(): name for name in names}
        asked = by_key.get((wanted or "").strip().casefold())
        sheet = _first_table(book, names if wanted is None else [asked] if asked else [])
    if sheet is None or sheet.start is None or sheet.end is None:
        yield [names, asked, 0, 0, []]
        return
    left = sheet.start[1]  # The rows begin at the top of the sheet, but at its first column in use.
    merged = [(top, last, at - left) for (top, at), (last, _) in sheet.merged_cell_ranges]
    yield [names, sheet.name, sheet.end[0] + 1, sheet.width, merged]
    rows = sheet.iter_rows(empty_as_none=True)
    while batch := list(islice(rows, _BATCH_CELLS // sheet.width + 1)):
        yield batch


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


def unpack_arrow(path: str, target: str, is_file: bool) -> Iterator[int]:
    """Copy a file to an uncompressed stream. Yields the size so far, before each batch is kept."""
    import pyarrow as pa

    source, options = pa.memory_map(path), pa.ipc.IpcReadOptions(use_threads=False)
    try:
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source, options=options)
    except pa.ArrowNotImplementedError:  # It has polars' 128-bit integers.
        import polars as pl

        frame = (pl.read_ipc if is_file else pl.read_ipc_stream)(path)
        yield int(frame.estimated_size())
        frame.write_ipc_stream(target, compression="uncompressed")
        return
    batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
    with pa.OSFile(target, "wb") as sink, pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in batches:
            batch.validate(full=True)
            yield sink.tell() + batch.nbytes
            writer.write_batch(batch)


def main() -> None:
    kind, memory, *arguments = orjson.loads(sys.stdin.buffer.read())
    with suppress(ImportError, ValueError, OSError):  # Not every system has such limits.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    try:
        for found in (load_workbook if kind == "xlsx" else unpack_arrow)(*arguments):
            line = orjson.dumps(found, dt.timedelta.total_seconds, orjson.OPT_APPEND_NEWLINE)
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    except Exception as error:
        is_memory = isinstance(error, MemoryError) or "limit exceeded" in str(error)  # calamine's
        sys.exit(errno.ENOMEM if is_memory else getattr(error, "errno", None) or 1)


if __name__ == "__main__":
    main()
