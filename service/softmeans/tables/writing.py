"""Tables as files, written a batch of rows at a time."""

import io
import tempfile
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import orjson
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.schemas.downloads import DownloadFormat
from softmeans.wording import quoted

Chunks: TypeAlias = Generator[bytes, None, None]

MEDIA_TYPES: dict[DownloadFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "npy": "application/octet-stream",
}

# Where a spreadsheet may start a cell: some split at semicolons and tabs, whatever the quotes.
_FORMULA = r"(^|[;\t\r\n])([\s\"]*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = r"^[-+][0-9]+(\.[0-9]+)?$"

# Excel's limits. The header takes one of its 2**20 rows.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 2**20 - 1, 2**14, 2**15 - 1
_SHEET_INTEGERS = 10**15
_FIRST_SHEET_YEAR = 1901  # Excel has no earlier dates, and miscounts the days of 1900.
_CELLS_BETWEEN_PAUSES = 20_000
_CHUNK_BYTES = 1 << 20


def csv_chunks(frames: Iterable[pl.DataFrame]) -> Chunks:
    for number, frame in enumerate(frames):
        buffer = io.BytesIO()
        if not number:
            names = _inert(pl.Series(frame.columns))
            pl.DataFrame([names.to_list()], orient="row").write_csv(buffer, include_header=False)
        inert = [_inert(column) for column in frame if column.dtype == pl.String]
        frame.with_columns(inert).write_csv(buffer, include_header=False)
        yield buffer.getvalue()


def _inert(cells: pl.Series) -> pl.Series:
    """An apostrophe before anything that a spreadsheet would run as a formula."""
    if not cells.str.contains(_FORMULA).any():
        return cells
    is_number = cells.str.contains(_SIGNED_NUMBER).fill_null(False)
    return cells.zip_with(is_number, cells.str.replace_all(_FORMULA, "${1}'${2}"))


def json_chunks(frames: Iterable[pl.DataFrame], page: Mapping[str, object]) -> Chunks:
    """The fields of `page`, and the rows as its `items`."""
    yield orjson.dumps({**page, "items": []}).removesuffix(b"]}")
    for number, frame in enumerate(frame for frame in frames if frame.height):
        items = frame.with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict")).write_json()
        yield ("," * bool(number) + items[1:-1]).encode()
    yield b"]}"


def npy_chunks(blocks: Iterable[np.ndarray], shape: tuple[int, int]) -> Chunks:
    header = io.BytesIO()
    description = {"descr": np.dtype(float).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, description)
    yield header.getvalue()
    yield from (block.tobytes() for block in blocks)


def check_sheet(rows: int, header: Sequence[str], texts: Iterable[pl.Series]) -> None:
    """Refuse what a spreadsheet would cut short."""

    def refusal(fact: str) -> InvalidInputError:
        detail = f"{fact} Choose `format=csv` or `format=parquet`."
        return InvalidInputError.at("too_large_for_xlsx", detail, field="format")

    if rows > _SHEET_ROWS or len(header) > _SHEET_COLUMNS:
        raise refusal(
            f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, and this file "
            f"would have {rows:,} of {len(header):,}."
        )
    for cells in chain([pl.Series("the header", header)], texts):
        # Excel counts in UTF-16, where a character beyond U+FFFF takes two units.
        long = cells.filter(cells.str.len_bytes() > _CELL_LENGTH)
        if any(len(cell.encode("utf-16-le")) > 2 * _CELL_LENGTH for cell in long):
            raise refusal(
                f"A sheet's cell holds {_CELL_LENGTH:,} characters, and {quoted(cells.name)} has "
                "a longer one."
            )


def xlsx_chunks(frames: Iterable[pl.DataFrame], folder: Path | None) -> Chunks:
    """Built on disk. Meanwhile the chunks are empty, so that a reader can stop the work."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="xlsx-", dir=folder) as scratch:
        path = Path(scratch, "rows.xlsx")
        book = xlsxwriter.Workbook(
            path,
            {
                "constant_memory": True,
                "tmpdir": scratch,
                "use_zip64": True,
                "nan_inf_to_errors": True,
            },
        )
        sheet, row = book.add_worksheet("Memberships"), 0
        with sheet.row_data_fh:
            for frame in frames:
                if not row:
                    _begin_sheet(book, sheet, frame)
                writers = [_cell_writer(sheet, dtype) for dtype in frame.dtypes]
                for part in frame.iter_slices(1 + _CELLS_BETWEEN_PAUSES // frame.width):
                    for cells in part.rows():
                        row += 1
                        for column, cell in enumerate(cells):
                            if cell is not None:
                                writers[column](row, column, cell)
                    yield b""
            book.close()
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk


def _begin_sheet(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    bold = book.add_format({"bold": True})
    day, moment = (
        book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss")
    )
    for column, (name, dtype) in enumerate(frame.schema.items()):
        shown = day if dtype == pl.Date else moment if dtype == pl.Datetime else None
        least = 20 if dtype in (pl.String, pl.Datetime) else 12
        sheet.set_column(column, column, min(max(len(name) + 2, least), 40), shown)
        sheet.write_string(0, column, name, bold)
    sheet.freeze_panes(1, 1)


def _cell_writer(sheet: Any, dtype: pl.DataType) -> Callable[[int, int, Any], object]:
    """By the column's type alone, so that no text becomes a formula, a link or a number.

    A whole number or a date that a sheet would change is written as text.
    """

    def write_integer(row: int, column: int, cell: int) -> None:
        if abs(cell) < _SHEET_INTEGERS:
            sheet.write_number(row, column, cell)
        else:
            sheet.write_string(row, column, str(cell))

    def write_date(row: int, column: int, cell: date) -> None:
        if cell.year >= _FIRST_SHEET_YEAR:
            sheet.write_datetime(row, column, cell)
        else:
            sheet.write_string(row, column, cell.isoformat())

    if dtype.is_integer():
        return write_integer
    if dtype in (pl.Date, pl.Datetime):
        return write_date
    if dtype.is_float() or dtype == pl.Boolean:
        write: Callable[..., object] = (
            sheet.write_number if dtype.is_float() else sheet.write_boolean
        )
        return write
    return lambda row, column, cell: sheet.write_string(row, column, str(cell))


def parquet_chunks(frames: Iterable[pl.DataFrame]) -> Chunks:
    import pyarrow.parquet as pq

    def writer(sink: io.RawIOBase, schema: Any) -> Any:
        # Memberships all differ, so a dictionary of them would only cost time.
        repeating = [field.name for field in schema if field.type != "double"]
        return pq.ParquetWriter(sink, schema, use_dictionary=repeating)

    return _arrow_chunks(frames, writer)


def arrow_chunks(frames: Iterable[pl.DataFrame]) -> Chunks:
    import pyarrow as pa

    return _arrow_chunks(frames, pa.ipc.new_file)


class _Outbox(io.RawIOBase):
    """A file that hands over what has been written to it so far."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._parts.append(bytes(content))
        return len(self._parts[-1])

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _arrow_chunks(
    frames: Iterable[pl.DataFrame], open_writer: Callable[[io.RawIOBase, Any], Any]
) -> Chunks:
    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first, outbox = next(tables), _Outbox()
    with open_writer(outbox, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield outbox.take()
    yield outbox.take()
