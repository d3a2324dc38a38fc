"""Tidying text: stray spaces, blanks, and levels that are spelled in several ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import polars as pl

from softmeans.tables.cells.spellings import BLANKS, NUMBER_BLANKS
from softmeans.tables.text import QUICKER_IN_PYTHON, count_levels
from softmeans.wording import joined, listed, quoted

_MOST_COMPARED_LEVELS = 200
_SHORTEST_WORD = 3
_SLIP_SHARE = 0.1
_TWO_CAPITALS = re.compile("[A-Z]{2}")
_PROTECTED = re.compile('="([^"]*)"')  # Exports write ="007" to keep the zeros in a spreadsheet.
_NAMES = {"Na", "Nan", "Nat", "Null"}  # Sodium, and people.
_INVISIBLE = str.maketrans({"\r": "\n", "\xa0": " ", "\u200b": None, "\ufeff": None, "\0": None})
# Whatever `_tidy` would change, and whatever could spell a blank.
_SUSPECT = r"^[\s=#]|^0000-|\s$|[\r\x00\xa0\u{200b}\u{feff}\p{M}\u{1100}-\u{11ff}]|^[^0-9]{0,9}$"


class Words(NamedTuple):
    """Text that is mended a level at a time, so that each rule is plain Python."""

    cells: pl.Series
    counts: Counter[str] | None  # None if the levels are too many to be worth listing.
    suspects: set[str]  # The levels that may need mending: all, if they are listed.

    @classmethod
    def tidied(cls, cells: pl.Series, blanks: Collection[str] = ()) -> "Words":
        """Cells that look the same become the same, and the user's `blanks` null."""
        counts = count_levels(cells)
        if counts is not None:
            words = cls(cells, counts, set(counts))
        else:
            suspects = cells.filter(cells.str.contains(_SUSPECT))
            if len(suspects) > QUICKER_IN_PYTHON:  # Padding, most likely.
                cells = cells.str.strip_chars()
                suspects = cells.filter(cells.str.contains(_SUSPECT))
            words = cls(cells, None, {*suspects.unique().to_list(), *blanks})
        return words.mended(lambda cell: None if (tidy := _tidy(cell)) in blanks else tidy)

    def mended(self, mend: Callable[[str], str | None]) -> "Words":
        changes = {old: new for old in self.suspects if (new := mend(old)) != old}
        if not changes:
            return self
        suspects = {new for old in self.suspects if (new := changes.get(old, old)) is not None}
        if self.counts is None:
            return Words(_replaced(self.cells, changes), None, suspects)
        counts: Counter[str] = Counter()
        for old, count in self.counts.items():
            if (new := changes.get(old, old)) is not None:
                counts[new] += count
        return Words(_replaced(self.cells, changes), counts, suspects)

    def among_numbers(self) -> "Words":
        """Less what spells a blank among numbers or dates."""
        return self.mended(lambda cell: None if cell.lower() in NUMBER_BLANKS else cell)

    def as_levels(self, known: Collection[str] = ()) -> tuple["Words", str | None]:
        """Less blanks and slips of spelling, with what there is to say of those."""
        blanks = {cell for cell in self.suspects if cell.lower() in BLANKS} - {*_NAMES, *known}
        codes = self.suspects - blanks
        if len(codes) > 1 and all(map(_TWO_CAPITALS.fullmatch, codes)):
            blanks.discard("NA")  # Beside EU and AS, it is North America.
        words = self.mended(lambda cell: None if cell in blanks else cell) if blanks else self
        if not words.counts or len(words.counts) > _MOST_COMPARED_LEVELS:
            return words, None
        if set(map(str.lower, words.counts)) <= {"true", "false"}:
            # As booleans are spelled when they come from JSON, Parquet or a workbook.
            return words.mended(str.lower), None
        if 2 * len(words.counts) > len(words.cells):
            return words, None
        slips, told = _slips(words.counts)
        return words.mended(lambda cell: slips.get(cell, cell)) if slips else words, told


def _replaced(cells: pl.Series, changes: Mapping[str, str | None]) -> pl.Series:
    if len(cells) > QUICKER_IN_PYTHON:
        return cells.replace(dict(changes))
    return pl.Series("", [changes.get(cell, cell) for cell in cells.to_list()], pl.String)


def _tidy(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", cell).replace("\r\n", "\n").translate(_INVISIBLE)
    cell = cell.strip()
    protected = cell.startswith("=") and _PROTECTED.fullmatch(cell)
    return protected[1] if protected else cell


def _slips(counts: Counter[str]) -> tuple[dict[str, str], str | None]:
    """A rare `WEB` among many `web` is a slip; `Aa` and `AA` may well be different genotypes."""
    spellings: dict[str, list[str]] = {}
    for level in sorted(counts):
        key = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        spellings.setdefault(" ".join(key.split()), []).append(level)
    slips: dict[str, str] = {}
    apart = []
    for group in (group for group in spellings.values() if len(group) > 1):
        usual, *others = sorted(group, key=counts.__getitem__, reverse=True)
        if len(usual) >= _SHORTEST_WORD and counts[others[0]] <= _SLIP_SHARE * counts[usual]:
            slips |= dict.fromkeys(others, usual)
        else:
            apart += group
    told = [f"{quoted(slip)} was read as {quoted(usual)}" for slip, usual in slips.items()]
    if apart:
        told.append(f"{listed(apart)} count as different levels: spell them alike if they are not")
    return slips, joined(told) or None
