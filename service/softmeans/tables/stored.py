"""A table as a JSON header and plain arrays, which can be saved and memory-mapped back."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import Any

import numpy as np
import polars as pl

from softmeans.tables.statistics import Statistics
from softmeans.tables.table import Column, ColumnNotice, Table
from softmeans_algorithms.core.results import Notice


def pack(table: Table) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    header = {
        "columns": [column._asdict() for column in table.columns],
        "texts": list(table.texts),
        "fuzzy_groups": table.fuzzy_groups,
        "named": table.named,
        "notices": [astuple(notice) for notice in table.notices],
        "places": list(table.places),
        "reading": table.reading,
    }
    arrays: dict[str, np.ndarray] = {
        "numbers": table.numbers,
        "statistics": np.array(table.statistics),
        "codes": table.codes,
    }
    if table.places:
        arrays["places"] = np.array(list(table.places.values()))
    for position, text in enumerate(table.texts.values()):
        buffer = io.BytesIO()
        text.to_frame("text").write_ipc_stream(buffer)
        arrays[f"text_{position}"] = np.frombuffer(buffer.getbuffer(), np.uint8)
    return header, arrays


def unpack(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Table:
    """Copies no array. Map them writable (copy on write), or each fit must copy `numbers`."""
    texts = {name: arrays[f"text_{position}"] for position, name in enumerate(header["texts"])}
    return Table(
        tuple(map(_column, header["columns"])),
        np.asarray(arrays["numbers"]),
        Statistics(*np.asarray(arrays["statistics"])),
        np.asarray(arrays["codes"]),
        _PackedTexts(texts),
        {stem: tuple(names) for stem, names in header["fuzzy_groups"].items()},
        header["named"],
        tuple((Notice if len(each) == 2 else ColumnNotice)(*each) for each in header["notices"]),
        dict(zip(header.get("places", ()), arrays.get("places", ()), strict=True)),
        header.get("reading", {}),
    )


def _column(fields: Mapping[str, Any]) -> Column:
    lists = {name: tuple(each) for name, each in fields.items() if isinstance(each, list)}
    return Column(**{**fields, **lists})


class _PackedTexts(Mapping[str, pl.Series]):
    """Decodes a text column when it is first asked for: most fits read none."""

    def __init__(self, packed: dict[str, np.ndarray]) -> None:
        self._packed = packed
        self._decoded: dict[str, pl.Series] = {}

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._decoded:
            self._decoded[name] = pl.read_ipc_stream(self._packed[name].tobytes()).to_series()
        return self._decoded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)
