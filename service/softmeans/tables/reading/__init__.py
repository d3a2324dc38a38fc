"""Files, as people save them, into typed columns."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.reading.sheet import Records, Sheet
from softmeans.tables.reading.signatures import Format, format_of
from softmeans.tables.reading.unpacking import unpacked

__all__ = ["Records", "Sheet", "read_file", "warm_up"]


class _Reader(NamedTuple):
    module: str  # It has a `read`, and loads on first use: some of the libraries are slow to.
    options: frozenset[str]


_OF_CELLS = frozenset({"decimal", "date_order", "blank"})
_OF_GRIDS = _OF_CELLS | {"header", "skip_rows", "skip_footer"}
_READERS: dict[Format, _Reader] = {
    "delimited": _Reader("delimited", _OF_GRIDS | {"separator", "encoding", "pad_rows"}),
    "xlsx": _Reader("workbook", _OF_GRIDS | {"sheet"}),
    "parquet": _Reader("parquet", _OF_CELLS),
    "arrow": _Reader("arrow", _OF_CELLS),
    "npy": _Reader("npy", _OF_CELLS),
    "json": _Reader("records", _OF_CELLS - {"blank"} | {"encoding"}),
}


def read_file(path: Path, filename: str, options: ReadOptions, limits: Limits) -> Sheet | Records:
    """Read the file at `path`, which its user knows as `filename`."""
    with unpacked(path, filename, limits) as (plain_path, plain_name):
        found = format_of(plain_path, plain_name)
        for name in ReadOptions.model_fields:
            if getattr(options, name) is not None and name not in _READERS[found].options:
                detail = f"The upload option `{name}` has no use with {found} files. Remove it."
                raise InvalidInputError.at("invalid_request", detail, field=name)
        read: Sheet | Records = _module(_READERS[found]).read(plain_path, options, limits)
        return read


def warm_up() -> None:
    """Load now what the first upload of each format would otherwise wait for."""
    for reader in _READERS.values():
        _module(reader)


def _module(reader: _Reader) -> ModuleType:
    return importlib.import_module(f"{__name__}.formats.{reader.module}")
