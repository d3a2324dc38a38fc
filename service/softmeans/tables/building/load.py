"""Tables from files."""

from pathlib import Path

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.building.build import table_from_columns
from softmeans.tables.building.inline import table_from_rows
from softmeans.tables.checks import check_size
from softmeans.tables.reading import Records, read_file
from softmeans.tables.table import Table


def load_file(path: Path, filename: str, options: ReadOptions, limits: Limits) -> Table:
    read = read_file(path, filename, options, limits)
    if isinstance(read, Records):
        return table_from_rows(read.data, read.columns, limits, options)
    check_size(read.frame.height, read.frame.width, limits)
    return table_from_columns(
        read.frame.to_dict(),
        limits,
        named=read.named,
        strays=read.strays,
        written=read.written,
        notices=read.notices,
    )
