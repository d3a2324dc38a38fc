"""A user's rows, typed and held a column at a time."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import ColumnReport, ColumnType
from softmeans.tables.statistics import Statistics
from softmeans.tables.text import Places, as_text, dates_from_days, spelled
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.results import Notice

Storage: TypeAlias = Literal["numbers", "days", "codes", "text"]

LARGEST_EXACT_INTEGER = 2**53
_WORDED_GUESSES = ("detection_limits", "labelled_steps", "durations")


@dataclass(frozen=True)
class ColumnNotice(Notice):
    """About the cells of one column."""

    column: str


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
    guess: str | None = None  # The code of a reading that could be wrong: see `kinds`.
    blanks: tuple[str, ...] = ()  # The cells that stand for no answer, such as -999.
    unanswered: int = 0  # How many such cells there are.
    order: tuple[str, ...] = ()  # The steps of a rating, lowest first.
    vector: str | None = None  # The column of lists that this is one position of.

    @property
    def used(self) -> bool:
        return self.reason is None

    @property
    def is_numeric(self) -> bool:
        return self.storage in ("numbers", "days")

    @property
    def is_worded(self) -> bool:
        """Whether its numbers alone would not tell what its cells say."""
        return bool(self.note) or self.type == "time" or self.guess in _WORDED_GUESSES

    def report(self) -> ColumnReport:
        return ColumnReport(
            name=self.name,
            type=self.type,
            missing=0 if self.type == "flag" else self.missing + self.unanswered,
            used=self.used,
            reason=self.reason,
            note=self.note,
        )


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    numbers: Floats  # number and date columns × rows; NaN is a blank; float32 for embeddings
    statistics: Statistics  # of `numbers`
    codes: Codes  # category columns × rows
    # The columns stored as text; and for a number or date column, the cells that are not plain.
    texts: Mapping[str, pl.Series]
    fuzzy_groups: dict[str, tuple[str, ...]]  # Such as {"age": ("age_lo", "age_hi")}.
    named: bool  # False when the names are ours: x0, x1, …
    notices: tuple[Notice, ...] = ()
    # For the number columns whose spelling, such as `1.10`, their values do not tell.
    places: Mapping[str, Places] = field(default_factory=dict)
    # The upload options that bear on other files too, and what the cells settled by themselves.
    reading: Mapping[str, str | bool] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return int(self.numbers.shape[1])

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def vectors(self) -> dict[str, dict[str, int]]:
        """The columns that each vector was spread over, with their positions in it."""
        vectors: dict[str, dict[str, int]] = {}
        for column in self.columns:
            if column.vector is not None:
                members = vectors.setdefault(column.vector, {})
                members[column.name] = len(members)
        return vectors

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def column(self, name: str, field: str | None = None) -> Column:
        """Look a column up. `field` is the request field to blame if there is none."""
        if name not in self._by_name:
            raise unknown_column(name, self._by_name, field)
        return self._by_name[name]

    def values(self, name: str) -> Floats:
        """A number column, or a date column as days since 1970."""
        column = self.column(name)
        if not column.is_numeric:
            raise InvalidInputError.at(
                "not_a_number", f"Column {quoted(name)} must hold numbers.", column=name
            )
        return np.asarray(self.numbers[column.slot], np.float64)

    def answers(self, name: str) -> Floats:
        """Likewise, but blank where a code such as -999 stands for no answer."""
        values, codes = self.values(name), list(map(float, self.column(name).blanks))
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def series(self, name: str, rows: slice = slice(None)) -> pl.Series:
        """A column as integers, floats, dates, lists of numbers or text. A blank is null."""
        column = self.column(name)
        if column.storage == "text":
            return self.texts[name][rows].alias(name)
        if column.storage == "codes":
            codes = pl.Series(self.codes[column.slot, rows]).replace(BLANK_CODE, None)
            return pl.Series(name, column.levels, pl.String).gather(codes)
        values = pl.Series(name, self.numbers[column.slot, rows], pl.Float64, nan_to_null=True)
        whole = not self.statistics.fractions[column.slot]
        if column.storage == "days":
            return dates_from_days(values, with_time=not whole)
        reach = max(-self.statistics.low[column.slot], self.statistics.high[column.slot])
        return values.cast(pl.Int64) if whole and reach <= LARGEST_EXACT_INTEGER else values

    def text(self, name: str, rows: slice = slice(None), *, as_read: bool = False) -> pl.Series:
        """Any column as it was written, and lists and objects as JSON.

        With `as_read`, a number or a date is spelled as a program would: `$1,200` is `1200`.
        """
        if name in self.places and not as_read:
            text = spelled(self.values(name)[rows], self.places[name][rows]).alias(name)
        else:
            text = as_text(self.series(name, rows))
        if not (self.column(name).is_numeric and name in self.texts):
            return text
        written = self.texts[name][rows]
        return text.zip_with(text.is_not_null() if as_read else written.is_null(), written)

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
