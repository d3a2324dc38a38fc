"""Columns that come with types: Parquet, Arrow and npy files, and frames and arrays in memory."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from softmeans.schemas.upload import ReadOptions
from softmeans.tables.budget import Budget, check_limits, check_size, damaged, not_a_table
from softmeans.tables.cells.sheet import (
    LONG_INTEGER,
    PANDAS_INDEX,
    Cells,
    Matrix,
    Sheet,
    Source,
    joined,
    word_bytes,
)
from softmeans.tables.readers.confined import confined
from softmeans.tables.text import WORD, as_arrow, as_text
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import as_columns, precision_for
from softmeans_algorithms.core.threads import map_split

_ARROW_ERRORS = (pa.ArrowException, UnicodeError, EOFError)
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
# How long each of pandas' periods is, in NumPy's words. They count from 1970 in both.
_PERIODS = {"Y-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}
_PANDAS_PERIODS = {b'{"freq": "%b"}' % name.encode(): unit for name, unit in _PERIODS.items()}
_PANDAS_INTERVALS = [pl.Struct({"left": ends, "right": ends}) for ends in (pl.Float64, pl.Int64)]
_BATCH_CELLS = 1 << 21
_FEWEST_BATCH_ROWS = 1024
# Working memory: for a batch's cell, a Parquet column's decoder, and a byte of the batch's text.
_BYTES_A_CELL, _BYTES_A_DECODER, _BYTES_A_LETTER = 24, 16 << 10, 5
_SECOND_TRY_BYTES = 128 << 20
_SECONDS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# The frames of Zstandard and LZ4, and the skippable ones that both allow, less their last digit.
_FRAME_MARKS = (0xFD2FB52, 0x184D220, 0x184D2A5)


def read_parquet(path: Path, options: ReadOptions, budget: Budget) -> Sheet:
    with pa.OSFile(str(path)) as source, _refusing_damage("Parquet"):
        try:
            footer = pq.read_metadata(source)
        except pa.ArrowNotImplementedError:
            return _read_by_polars(pl.scan_parquet(path, glob=False), budget)
        check_limits(footer.num_rows, footer.num_columns, budget.limits)
        groups = list(map(footer.row_group, range(footer.num_row_groups)))
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        cells = sum(chunk.num_values for chunk in chunks)
        unpacked = sum(max(each.total_uncompressed_size, 8 * each.num_values) for each in chunks)
        budget.check_unpacked(unpacked, source.size())
        # Text stays in its dictionary, so that a repeated long cell is measured, not copied.
        texts = [each.path for each in footer.schema if each.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(
            source,
            metadata=footer,
            read_dictionary=texts,
            pre_buffer=False,
            buffer_size=1 << 16,
            coerce_int96_timestamp_unit="ms",  # Nanoseconds reach only from 1677 to 2262.
        )
        size = max(_BATCH_CELLS * footer.num_rows // max(cells, 1), _FEWEST_BATCH_ROWS)
        letters = sum(c.total_uncompressed_size for c in chunks if c.physical_type == "BYTE_ARRAY")
        batch_letters = letters * size // max(footer.num_rows, size)
        budget.borrow(_BYTES_A_CELL * min(cells, _BATCH_CELLS))  # As much again, to decode them.
        budget.borrow(_BYTES_A_DECODER * footer.num_columns + _BYTES_A_LETTER * batch_letters)
        return _sheet(file.schema_arrow, file.iter_batches(size), footer.num_rows, budget)


def read_arrow(path: Path, options: ReadOptions, budget: Budget) -> Sheet:
    content = np.memmap(path, np.uint8, "r")
    is_file = content[:6].tobytes() == b"ARROW1"
    if not _may_be_compressed(content):
        return _read_plain_arrow(path, is_file, budget)
    with budget.scratch_file() as copy:
        _unpack_arrow(path, copy, is_file, budget)
        return _read_plain_arrow(copy, False, budget)


def _may_be_compressed(content: np.ndarray) -> bool:
    """pyarrow does not tell. Buffers start on whole words, and a false alarm costs only time."""
    starts = content[: len(content) // 8 * 8].view("<u4")[::2]
    runs = (starts[at : at + _BATCH_CELLS] for at in range(0, len(starts), _BATCH_CELLS))
    return any(np.isin(run >> 4, _FRAME_MARKS).any() for run in runs)


def _unpack_arrow(path: Path, copy: Path, is_file: bool, budget: Budget) -> None:
    """Only trying tells how much memory a batch needs, so each try has four times as much."""
    memory = size = path.stat().st_size
    while True:
        budget.borrow(memory)
        try:
            with closing(confined("Arrow", memory, str(path), str(copy), is_file)) as sizes:
                for unpacked in sizes:
                    budget.check_unpacked(unpacked, size)
            return
        except MemoryError:
            budget.check_unpacked(memory, size)
            memory = max(4 * memory, _SECOND_TRY_BYTES)


def _read_plain_arrow(path: Path, is_file: bool, budget: Budget) -> Sheet:
    with pa.memory_map(str(path)) as file, _refusing_damage("Arrow"):
        try:
            reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file)
        except (pa.ArrowNotImplementedError, TypeError):  # Once loaded, pandas balks at its bins.
            frame = (pl.read_ipc if is_file else pl.read_ipc_stream)(path)
            return _read_by_polars(frame.lazy(), budget)
        return _sheet_of(reader.read_all(), budget)


def _read_by_polars(frame: pl.LazyFrame, budget: Budget) -> Sheet:
    """pyarrow opens no file that has one of polars' 128-bit integers."""
    budget.spend(16 * frame.select(pl.len()).collect().item() * len(frame.collect_schema()))
    return _sheet_of(as_arrow(frame.collect()), budget)


def read_npy(path: Path, options: ReadOptions, budget: Budget) -> Sheet | Matrix:
    try:
        # Mapping proves the header's shape against the file's size before any memory is taken.
        array = np.load(path, mmap_mode="c", allow_pickle=False)
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError, TypeError):
        fault = "truncated, damaged, or of pickled objects, which are unsafe to load"
        raise damaged("npy", fault) from None
    return _read_array(array, budget)


def read_frame(frame: Any, budget: Budget) -> Sheet | Matrix:
    """A NumPy array, or whatever offers an Arrow stream, as pandas and polars frames do."""
    if isinstance(frame, np.ndarray):
        return _read_array(frame, budget)
    table = as_arrow(frame) if isinstance(frame, pl.DataFrame) else pa.table(frame)
    check_size(table.num_rows, table.num_columns, budget.limits)
    if not all(map(pa.types.is_floating, table.schema.types)):
        return _sheet_of(table, budget)
    numbers = np.empty(table.shape[::-1])

    def copy(at: int) -> None:
        numbers[at] = table.column(at).to_numpy()

    map_split(copy, range(len(numbers)), 16 * numbers.size)
    return Matrix(numbers, _names(table.schema), True)


def _names(schema: pa.Schema) -> list[str]:
    names = [name.strip() for name in schema.names]
    levels = [name for name in names if name.startswith(PANDAS_INDEX)]
    return ["index" if [name] == levels else name for name in names]


def _read_array(array: np.ndarray, budget: Budget) -> Sheet | Matrix:
    fields = array.dtype.names if array.ndim == 1 else None
    if array.ndim not in (1, 2):
        raise not_a_table(f"an array of shape {array.shape}, where rows × columns is needed")
    matrix = array[:, None] if array.ndim == 1 else array
    check_size(len(matrix), len(fields or matrix.T), budget.limits)
    names = list(fields or (f"x{at}" for at in range(matrix.shape[1])))
    if matrix.dtype.kind != "f":
        columns = [array[name] for name in fields] if fields else list(matrix.T)
        sheet = _sheet_of(pa.Table.from_arrays(list(map(_from_numpy, columns)), names), budget)
        return replace(sheet, named=bool(fields))
    precision = precision_for(matrix.dtype, *matrix.T.shape)
    if not isinstance(array, np.memmap):
        return Matrix(np.require(as_columns(matrix, precision), requirements="W"), names, False)
    # The file is about to go.
    numbers = budget.matrix(len(names), len(matrix), precision=precision)
    step = max(_BATCH_CELLS // len(numbers), 1)
    for first in range(0, len(matrix), step):
        numbers[:, first : first + step] = as_columns(matrix[first : first + step], precision)
    return Matrix(numbers, names, False)


def _from_numpy(cells: np.ndarray) -> pa.Array:
    kind = cells.dtype.kind
    if kind not in "biufmMUS" or cells.ndim > 2:
        raise not_a_table(f"an array of {cells.dtype} cells, not of real numbers, dates or text")
    if kind == "S":
        cells = np.strings.decode(cells, "utf-8", "replace")
    types = {"f": np.dtype(np.float64), "M": np.dtype("M8[ms]"), "m": np.dtype("m8[us]")}
    return pl.Series(cells.astype(types.get(kind, cells.dtype.newbyteorder("=")))).to_arrow()


def _sheet_of(table: pa.Table, budget: Budget) -> Sheet:
    size = max(_BATCH_CELLS // max(table.num_columns, 1), _FEWEST_BATCH_ROWS)
    return _sheet(table.schema, table.to_batches(size), table.num_rows, budget)


def _sheet(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], rows: int, budget: Budget
) -> Sheet:
    check_size(rows, len(schema), budget.limits)
    numeric = sum(_is_number(kind) or pa.types.is_temporal(kind) for kind in schema.types)
    room = budget.matrix(len(schema), rows, numeric)
    budget.borrow(_BYTES_A_CELL * min(rows * len(schema), _BATCH_CELLS))
    parts: list[list[Source]] = [[] for _ in schema]
    extensions = [(each.metadata or {}).get(b"ARROW:extension:metadata", b"") for each in schema]
    unreadable, first = {}, 0
    for batch in batches:
        batch.validate(full=True)  # polars takes the buffers on trust.
        if (end := first + batch.num_rows) > rows:
            raise damaged("Parquet")
        for at, column in enumerate(batch.columns if end > first else ()):
            try:
                part = _source(column, room[at, first:end], extensions[at])
            except (pa.ArrowException, *_POLARS_ERRORS, TypeError, ValueError):
                unreadable[at], part = str(column.type), Cells.of_numbers(room[at, first:end])
            parts[at].append(part)
        first = end
        budget.spend(sum(word_bytes(column[-1]) for column in parts if column))
    check_size(first, len(schema), budget.limits)
    for at, kind in unreadable.items():
        parts[at] = [Cells.of_numbers(np.full(first, np.nan))._replace(unreadable=kind)]
    return Sheet(_names(schema), list(map(joined, parts, room)), room=room)


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return any(
        test(kind)
        for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_duration)
    )


def _source(array: pa.Array, out: Floats, extension: bytes = b"") -> Source:
    """Numbers go into `out`. `extension` describes a type of pandas, which need not be loaded."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        is_loaded = isinstance(kind, pa.ExtensionType)
        return _source(array.storage, out, kind.__arrow_ext_serialize__() if is_loaded else b"")
    if unit := _PANDAS_PERIODS.get(extension):
        starts = array.fill_null(0).to_numpy().view(f"M8[{unit}]").astype("M8[ms]")
        return pl.Series(starts).set(pl.Series(array.is_null()), None)
    if pa.types.is_run_end_encoded(kind):
        import pyarrow.compute as pc

        return _source(pc.run_end_decode(array), out)
    if pa.types.is_dictionary(kind) and "string" in str(kind.value_type):
        # The rows then share each level's text.
        return Cells.of_words(pl.Series("", array.dictionary).gather(pl.Series(array.indices)))
    if pa.types.is_dictionary(kind) and "binary" not in str(kind.value_type):
        return _source(array.dictionary_decode(), out)
    if pa.types.is_timestamp(kind):
        return pl.Series("", array.view(pa.timestamp(kind.unit)))  # Its values are UTC in any zone.
    if _is_number(kind):
        return _numbers(array, out)
    if pa.types.is_interval(kind) or pa.types.is_union(kind):
        raise TypeError
    return _from_polars(pl.Series("", array))


def _from_polars(series: pl.Series) -> Source:
    if series.dtype in _PANDAS_INTERVALS:
        ends = pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.all()))
        series = series.struct.unnest().select(ends).to_series()
    inner = getattr(series.dtype, "inner", None)
    if inner is not None and inner.is_numeric():
        return series.cast(pl.List(pl.Float64))
    is_typed = series.dtype.is_temporal() or series.dtype == pl.Boolean
    return series if is_typed else Cells.of_words(as_text(series))


def _numbers(array: pa.Array, out: Floats) -> Cells:
    kind = array.type
    if pa.types.is_duration(kind):
        out[:] = array.view(pa.int64()).to_numpy(zero_copy_only=False) / _SECONDS[kind.unit]
        return Cells.of_numbers(out)
    # By way of its digits, a decimal becomes the float that the same cell of a CSV would.
    exact = pl.Series("", array.cast(pa.string()) if pa.types.is_decimal(kind) else array)
    out[:] = exact.cast(pl.Float64).to_numpy()
    cells = Cells.of_numbers(out)
    if pa.types.is_floating(kind) or not (long := np.abs(out) >= LONG_INTEGER).any():
        return cells
    out[long] = np.nan
    digits = exact.filter(pl.Series(long)).cast(pl.String).str.replace(r"\.0+$", "")
    return Cells(out, np.where(long, WORD, cells.places).astype(np.int8), digits)


@contextmanager
def _refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (*_ARROW_ERRORS, *_POLARS_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # The system's, such as a full disk.
            raise
        raise damaged(kind) from None
