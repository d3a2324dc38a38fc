"""Parquet files."""

from pathlib import Path

import pyarrow.parquet as pq

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits
from softmeans.tables.reading.formats.columnar import ARROW_ERRORS, BYTES_A_CELL, sheet_from_batches
from softmeans.tables.reading.refusals import check_unpacked, damaged
from softmeans.tables.reading.sheet import Sheet


def read(path: Path, options: ReadOptions, limits: Limits) -> Sheet:
    packed_size = path.stat().st_size
    try:
        footer = pq.read_metadata(path)
        check_limits(footer.num_rows, footer.num_columns, limits)
        check_unpacked(_unpacked_size(footer), packed_size, limits)
        # Text stays in its dictionary, so that a repeated long cell is measured, not copied.
        texts = [each.path for each in footer.schema if each.physical_type == "BYTE_ARRAY"]
        with pq.ParquetFile(path, metadata=footer, read_dictionary=texts) as file:
            table = file.read()
        return sheet_from_batches(table.schema, table.to_batches(), packed_size, options, limits)
    except ARROW_ERRORS:
        raise damaged("Parquet") from None


def _unpacked_size(footer: pq.FileMetaData) -> int:
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(each.total_uncompressed_size, each.num_values * BYTES_A_CELL) for each in chunks)
