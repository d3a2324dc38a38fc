"""One column's JSON cells, collected a batch at a time. Where the batches are cut never shows."""

from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import level_text
from softmeans.tables.table import LARGEST_EXACT_INTEGER
from softmeans.tables.text import as_text
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats

_NUMBERS = {int, float}
_NESTED = {list, dict}
# Beyond these, Python and polars write a number differently.
_WRITTEN_ALIKE = (1e-4, 1e15)


class _Texts(NamedTuple):
    cells: pl.Series
    were_floats: pl.Series | None  # None if none was.


class Collected(NamedTuple):
    cells: Floats | pl.Series  # Numbers if all are numbers, and otherwise text.
    were_floats: pl.Series | None = None  # Which cells of the text were sent as floats.
    is_nested: bool = False


def kinds_of(cells: Iterable[object]) -> set[type]:
    return set(map(type, cells)) - {NoneType}


def exact_floats(cells: Sequence[Any], kinds: set[type]) -> Floats | None:
    """None unless all are numbers or null, and no integer would lose its last digits."""
    if not kinds <= _NUMBERS:
        return None
    numbers = np.array(cells, np.float64)
    if int in kinds and np.fmax.reduce(np.abs(numbers), axis=None) >= LARGEST_EXACT_INTEGER:
        return None
    return numbers


class Collector:
    def __init__(self, name: str) -> None:
        self._name = name
        self._kinds: set[type] = set()
        self._parts: list[Floats | _Texts] = []
        self._rows = 0
        self._first_boolean: int | None = None

    def add(self, cells: Sequence[Any] | Floats, first_row: int) -> None:
        self._pad_to(first_row)
        self._parts.append(cells if isinstance(cells, np.ndarray) else self._part(cells, first_row))
        self._rows += len(cells)

    def finish(self, rows: int) -> Collected:
        if self._first_boolean is not None and self._kinds & _NUMBERS:
            raise InvalidInputError.at(
                "boolean_among_numbers",
                f"Row {self._first_boolean}, column {quoted(self._name)}: true or false stands "
                "among numbers. Send a number, or null for a blank.",
                field="data",
                row=self._first_boolean,
                column=self._name,
            )
        self._pad_to(rows)
        # Beside floats, a long integer is a measurement rather than a key.
        if self._kinds == _NUMBERS or all(isinstance(part, np.ndarray) for part in self._parts):
            return Collected(np.concatenate(list(map(_as_numbers, self._parts))))
        parts = list(map(_as_texts, self._parts))
        were_floats = None
        if any(part.were_floats is not None for part in parts):
            were_floats = pl.concat(
                pl.Series(np.zeros(len(cells), bool)) if flags is None else flags
                for cells, flags in parts
            )
        cells = pl.concat(part.cells for part in parts) if parts[1:] else parts[0].cells
        return Collected(cells.alias(self._name), were_floats, bool(self._kinds & _NESTED))

    def _part(self, cells: Sequence[Any], first_row: int) -> Floats | _Texts:
        kinds = kinds_of(cells)
        self._kinds |= kinds
        if bool in kinds and self._first_boolean is None:
            self._first_boolean = first_row + list(map(type, cells)).index(bool)
        numbers = exact_floats(cells, kinds)
        if numbers is not None:
            return numbers
        texts = cells if kinds == {str} else list(map(_cell_text, cells))
        were_floats = pl.Series([type(cell) is float for cell in cells]) if float in kinds else None
        return _Texts(pl.Series("", texts, pl.String), were_floats)

    def _pad_to(self, rows: int) -> None:
        if rows > self._rows:
            self._parts.append(np.full(rows - self._rows, np.nan))
            self._rows = rows


def _as_numbers(part: Floats | _Texts) -> Floats:
    return part if isinstance(part, np.ndarray) else part.cells.cast(pl.Float64).to_numpy()


def _as_texts(part: Floats | _Texts) -> _Texts:
    if not isinstance(part, np.ndarray):
        return part
    numbers, sizes = pl.Series(part, nan_to_null=True), np.abs(part)
    texts = as_text(numbers)
    unlike = np.flatnonzero((sizes < _WRITTEN_ALIKE[0]) & (sizes > 0) | (sizes > _WRITTEN_ALIKE[1]))
    if len(unlike):
        texts = texts.scatter(unlike, [str(level_text(each)) for each in part[unlike].tolist()])
    return _Texts(texts, numbers.is_not_null())


def _cell_text(cell: object) -> object:
    return orjson.dumps(cell).decode() if type(cell) in _NESTED else level_text(cell)
