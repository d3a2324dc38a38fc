"""A user's rows, typed and held a column at a time."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import ColumnReport, ColumnType
from softmeans.tables.dates import dates_from_days
from softmeans.tables.statistics import Statistics
from softmeans.tables.text import as_text
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.results import Notice

Storage: TypeAlias = Literal["numbers", "days", "codes", "text"]

LARGEST_EXACT_INTEGER = 2**53


class Column(NamedTuple):
    name: str
    type: ColumnType
    missing: int
    storage: Storage
    slot: int = -1  # Its place in the table's `numbers` (for days too) or `codes`.
    reason: str | None = None  # Why a fit leaves it out unless told otherwise.
    levels: tuple[str, ...] = ()  # What its codes stand for.
    names_rows: bool = False  # An id with a different value in every row.
    note: str | None = None  # The stray words that were read as blanks.

    @property
    def used(self) -> bool:
        return self.reason is None

    @property
    def is_numeric(self) -> bool:
        return self.storage in ("numbers", "days")

    def report(self) -> ColumnReport:
        return ColumnReport(
            name=self.name,
            type=self.type,
            missing=self.missing,
            used=self.used,
            reason=self.reason,
            note=self.note,
        )


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    numbers: Floats  # number and date columns × rows; NaN is a blank
    statistics: Statistics  # of `numbers`
    codes: Codes  # category columns × rows
    # The columns stored as text; and for a number column, any cells that were sent as text.
    texts: Mapping[str, pl.Series]
    fuzzy_groups: dict[str, tuple[str, ...]]  # Such as {"age": ("age_lo", "age_hi")}.
    named: bool  # False when the names are ours: x0, x1, …
    notices: tuple[Notice, ...] = ()

    @property
    def rows(self) -> int:
        return int(self.numbers.shape[1])

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def column(self, name: str, field: str | None = None) -> Column:
        """Look a column up. `field` is the request field to blame if there is none."""
        if name not in self._by_name:
            raise unknown_column(name, self._by_name, field)
        return self._by_name[name]

    def values(self, name: str) -> Floats:
        """A view of a number column, or of a date column as days since 1970."""
        column = self.column(name)
        if not column.is_numeric:
            raise InvalidInputError.at(
                "not_a_number", f"Column {quoted(name)} must hold numbers.", column=name
            )
        values: Floats = self.numbers[column.slot]
        return values

    def series(self, name: str, rows: slice = slice(None)) -> pl.Series:
        """A column as integers, floats, dates, lists of numbers or text. A blank is null."""
        column = self.column(name)
        if column.storage == "text":
            return self.texts[name][rows].alias(name)
        if column.storage == "codes":
            codes = pl.Series(self.codes[column.slot, rows]).replace(BLANK_CODE, None)
            return pl.Series(name, column.levels, pl.String).gather(codes)
        values = pl.Series(name, self.numbers[column.slot, rows], nan_to_null=True)
        whole = not self.statistics.fractions[column.slot]
        if column.storage == "days":
            return dates_from_days(values, with_time=not whole)
        reach = max(-self.statistics.low[column.slot], self.statistics.high[column.slot])
        return values.cast(pl.Int64) if whole and reach <= LARGEST_EXACT_INTEGER else values

    def text(self, name: str, rows: slice = slice(None)) -> pl.Series:
        """Any column as text: words as they were written, and lists and objects as JSON."""
        text = as_text(self.series(name, rows))
        if not (self.column(name).is_numeric and name in self.texts):
            return text
        written = self.texts[name][rows]
        return text.zip_with(written.is_null(), written)

    def cell(self, name: str, row: int) -> str | None:
        cell: str | None = self.text(name, slice(row, row + 1))[0]
        return cell


def unknown_column(name: str, known: Iterable[str], field: str | None) -> InvalidInputError:
    names = list(known)
    closest = difflib.get_close_matches(name[:100], [each[:100] for each in names[:2000]], n=1)
    advice = f"Did you mean {quoted(closest[0])}? " if closest else ""
    subject = f"`{field}` names {quoted(name)}, but there" if field else "There"
    target = "such column" if field else f"column {quoted(name)}"
    return InvalidInputError.at(
        "unknown_column",
        f"{subject} is no {target}. {advice}The columns are {listed(names)}.",
        field=field,
        column=name,
    )
