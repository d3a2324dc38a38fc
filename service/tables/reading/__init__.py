"""Files, as people save them, into typed columns."""

import importlib
from pathlib import Path

from service.limits import Limits
from service.schemas.upload import ReadOptions
from service.tables.reading.formats import Format, format_of
from service.tables.reading.sheet import Records, Sheet
from service.tables.reading.unpacking import unpacked

__all__ = ["Records", "Sheet", "read_file", "warm_up"]

# Each module has a `read`. They load on first use, as their libraries take half a second.
_READERS: dict[Format, str] = {
    "delimited": "delimited",
    "xlsx": "workbook",
    "parquet": "parquet",
    "arrow": "arrow",
    "npy": "npy",
    "json": "records",
}


def read_file(path: Path, filename: str, options: ReadOptions, limits: Limits) -> Sheet | Records:
    """Read the file at `path`, which its user knows as `filename`."""
    with unpacked(path, filename, limits) as (plain_path, plain_name):
        reader = importlib.import_module(
            f"{__name__}.{_READERS[format_of(plain_path, plain_name)]}"
        )
        read: Sheet | Records = reader.read(plain_path, options, limits)
        return read


def warm_up() -> None:
    """Load now what the first upload of each format would otherwise wait for."""
    for module in _READERS.values():
        importlib.import_module(f"{__name__}.{module}")
