"""Tables as files, written a batch of rows at a time."""

import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import orjson
import polars as pl

from softmeans.schemas.downloads import DownloadFormat

MEDIA_TYPES: dict[DownloadFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "npy": "application/octet-stream",
}

# Where a spreadsheet may start a cell: some split at semicolons and tabs, whatever the quotes.
_FORMULA = r"(^|[;\t\r\n])([\s\"]*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = r"^[-+][0-9]+(\.[0-9]+)?$"


def csv_chunks(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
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


def json_chunks(frames: Iterable[pl.DataFrame], page: dict[str, Any]) -> Iterator[bytes]:
    """The fields of `page`, and the rows as its `items`."""
    yield orjson.dumps(page | {"items": []}).removesuffix(b"]}")
    for number, frame in enumerate(frame for frame in frames if frame.height):
        items = frame.with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict")).write_json()
        yield ("," * bool(number) + items[1:-1]).encode()
    yield b"]}"


def npy_chunks(matrix: np.ndarray, batch_rows: int) -> Iterator[bytes]:
    header = io.BytesIO()
    description = {"descr": matrix.dtype.str, "fortran_order": False, "shape": matrix.shape}
    np.lib.format.write_array_header_1_0(header, description)
    yield header.getvalue()
    for first in range(0, len(matrix), batch_rows):
        yield matrix[first : first + batch_rows].tobytes()


def parquet_chunks(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    def writer(sink: io.RawIOBase, schema: Any) -> Any:
        # Memberships all differ, so a dictionary of them would only cost time.
        repeating = [field.name for field in schema if field.type != "double"]
        return pq.ParquetWriter(sink, schema, use_dictionary=repeating)

    return _arrow_chunks(frames, writer)


def arrow_chunks(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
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
) -> Iterator[bytes]:
    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first, outbox = next(tables), _Outbox()
    with open_writer(outbox, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield outbox.take()
    yield outbox.take()
