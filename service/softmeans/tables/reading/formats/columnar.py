"""What Parquet and Arrow files share: typed batches of rows, to be made into a Sheet."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl
import pyarrow as pa

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits
from softmeans.tables.reading.cells.columns import parse_columns
from softmeans.tables.reading.names import distinct_names
from softmeans.tables.reading.refusals import check_unpacked
from softmeans.tables.reading.sheet import Sheet
from softmeans.wording import quoted

BYTES_A_CELL = 8
ARROW_ERRORS = (pa.ArrowException, OSError, UnicodeError)

# Up to this many numbers in a list are a fuzzy value; more are a vector, such as an embedding.
_MOST_FUZZY_POINTS = 4
_PANDAS_NAMES = {"__index_level_0__": "index"}


def sheet_from_batches(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    packed_size: int,
    options: ReadOptions,
    limits: Limits,
) -> Sheet:
    kept = []
    rows = size = 0
    for batch in batches:
        rows += batch.num_rows
        size += max(batch.nbytes, batch.num_rows * batch.num_columns * BYTES_A_CELL)
        check_limits(rows, batch.num_columns, limits)
        check_unpacked(size, packed_size, limits)
        batch.validate(full=True)  # polars takes the buffers on trust.
        kept.append(batch)
    table = pa.Table.from_batches(kept, schema)

    columns = [
        column
        for name, cells in zip(table.column_names, table.columns, strict=True)
        for column in _spread(_series(_PANDAS_NAMES.get(name, name.strip()), cells), limits)
    ]
    # A dictionary holds a long text once, however many rows repeat it.
    size += sum(
        int(each.str.len_bytes().cast(pl.Int64).sum())
        for each in columns
        if each.dtype == pl.String
    )
    check_unpacked(size, packed_size, limits)
    names, notices = distinct_names([column.name for column in columns])
    sheet = parse_columns(pl.DataFrame(dict(zip(names, columns, strict=True))), options)
    return replace(sheet, notices=(*notices, *sheet.notices))


def _series(name: str, cells: pa.ChunkedArray) -> pl.Series:
    try:
        series = pl.Series(name, cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InvalidInputError.at(
            "unsupported_column",
            f"Column {quoted(name)} has the type {quoted(cells.type)}, which cannot be read. "
            "Save it as numbers, dates or text.",
            column=name,
        ) from None
    return series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum) else series


def _spread(column: pl.Series, limits: Limits) -> list[pl.Series]:
    """A column of equally long vectors becomes a column for each of their positions."""
    if not isinstance(column.dtype, pl.List | pl.Array) or not column.dtype.inner.is_numeric():
        return [column]
    vectors = column.cast(pl.List(pl.Float64))
    lengths = vectors.list.len().drop_nulls().unique()
    if len(lengths) != 1 or lengths[0] <= _MOST_FUZZY_POINTS:
        return [column]
    check_limits(0, lengths[0], limits)
    matrix = vectors.list.to_array(lengths[0]).to_numpy()
    return [pl.Series(f"{column.name}_{at}", values) for at, values in enumerate(matrix.T)]
