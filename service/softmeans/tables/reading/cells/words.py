"""Tidying text columns: stray spaces, blanks, and levels that are spelled in several ways."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple, Self, TypeAlias

import polars as pl

from softmeans.tables.notices import ColumnNotice
from softmeans.tables.reading.cells.spellings import BLANKS
from softmeans.tables.text import QUICKER_IN_PYTHON
from softmeans.wording import joined, listed, quoted
from softmeans_algorithms.core.results import Notice

WordColumn: TypeAlias = tuple[pl.Series, Notice | None]


_MOST_COMPARED_LEVELS = 200
_SHORTEST_WORD = 3
_SLIP_SHARE = 0.1
_TWO_CAPITALS = re.compile("[A-Z]{2}")
_PROTECTED = '="'  # Exports write ="007" to keep a spreadsheet from dropping the zeros.
_NAMES = {"Na", "Nan", "Nat", "Null"}  # Sodium, and people.
_PLAINLY_TIDY = r"^[!-<>-~]([ -~]*[!-~])?$"
_INVISIBLE = {"\r\n": "\n", "\xa0": " ", "\u200b": "", "\ufeff": "", "\0": ""}


class Text(NamedTuple):
    cells: pl.Series
    levels: set[str] | None  # None if there are too many to be worth listing.

    @classmethod
    def tidied(cls, cells: pl.Series) -> Self:
        """Cells that look the same become the same."""
        levels = _levels(cells)
        if levels is None and cells.str.contains(_PLAINLY_TIDY).all():
            return cls(cells, None)
        if levels is not None and all(map(_is_tidy, levels)):
            return cls(cells, levels)
        if cells.str.contains(r"[^ -~]").any():
            cells = cells.str.normalize("NFC").str.replace_many(_INVISIBLE)
        cells = cells.str.strip_chars()
        if cells.str.starts_with(_PROTECTED).any():
            cells = cells.str.replace('^="([^"]*)"$', "${1}")
        return cls(cells, None if levels is None else _levels(cells))

    def without(self, spellings: Collection[str]) -> "Text":
        if not spellings:
            return self
        cells = self.cells.set(self.cells.is_in(list(spellings)).fill_null(False), None)
        return Text(cells, None if self.levels is None else self.levels.difference(spellings))

    def spelled_as(self, blanks: Collection[str]) -> set[str]:
        """The cells that are one of these blanks, in any case."""
        levels = self.levels
        if levels is None:
            is_short = self.cells.str.contains(r"^[^0-9]{0,9}$|^#DIV/0!$")
            levels = set(self.cells.filter(is_short).unique().to_list())
        return {level for level in levels if level.lower() in blanks}


def _levels(cells: pl.Series) -> set[str] | None:
    if len(cells) > QUICKER_IN_PYTHON:
        if cells.gather_every(len(cells) // QUICKER_IN_PYTHON).n_unique() > _MOST_COMPARED_LEVELS:
            return None
        cells = cells.unique()
    return set(cells.to_list()) - {None}


def _is_tidy(cell: str) -> bool:
    is_bare = cell == cell.strip() and not cell.startswith(_PROTECTED)
    return is_bare and cell.isprintable() and unicodedata.is_normalized("NFC", cell)


def as_words(text: Text) -> WordColumn:
    blanks = text.spelled_as(BLANKS) - _NAMES
    if "NA" in blanks and _holds_two_letter_codes(text.without(blanks).cells):
        blanks.remove("NA")  # Beside EU and AS, it is North America.
    cells, levels = text.without(blanks)
    if not levels or len(levels) > _MOST_COMPARED_LEVELS:
        return cells, None
    lowered = {level.lower() for level in levels}
    if lowered <= {"true", "false"}:
        # As booleans are spelled when they come from JSON, Parquet or a workbook.
        return cells if lowered == levels else cells.str.to_lowercase(), None
    if 2 * len(levels) > len(cells):
        return cells, None
    return _without_slips(cells, levels)


def _holds_two_letter_codes(cells: pl.Series) -> bool:
    codes = cells.drop_nulls().unique().head(_MOST_COMPARED_LEVELS).to_list()
    return len(codes) > 1 and all(map(_TWO_CAPITALS.fullmatch, codes))


def _without_slips(cells: pl.Series, levels: set[str]) -> WordColumn:
    """A rare `WEB` among many `web` is a slip; `Aa` and `AA` may well be different genotypes."""
    spellings: dict[str, list[str]] = {}
    for level in sorted(levels):
        key = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        spellings.setdefault(" ".join(key.split()), []).append(level)
    groups = [group for group in spellings.values() if len(group) > 1]
    if not groups:
        return cells, None

    counts = dict(cells.alias("level").value_counts().iter_rows())
    slips: dict[str, str] = {}
    apart = []
    for group in groups:
        usual, *others = sorted(group, key=counts.__getitem__, reverse=True)
        if len(usual) >= _SHORTEST_WORD and counts[others[0]] <= _SLIP_SHARE * counts[usual]:
            slips |= dict.fromkeys(others, usual)
        else:
            apart += group
    told = [f"{quoted(slip)} was read as {quoted(usual)}" for slip, usual in slips.items()]
    if apart:
        told.append(f"{listed(apart)} count as different levels: spell them alike if they are not")
    notice = ColumnNotice(
        "similar_levels", f"In column {quoted(cells.name)}, {joined(told)}.", cells.name
    )
    return cells.replace(slips) if slips else cells, notice
