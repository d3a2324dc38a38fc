"""Text into numbers: decimal commas, thousands marks, currencies, units and detection limits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from softmeans.tables.cells.sheet import Cells, Mark
from softmeans.tables.cells.spellings import CURRENCY, LABEL, LIMIT, SIGN, UNIT
from softmeans.tables.text import UNSPELLED, WORD, Places, sample_of
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats, Indices

_LONG_KEY = r"^[-+]?[0-9]{15,}[1-9]0*$"
_RARE = 0.05
_THOUSANDS = 3  # The digits in a group.
_SIGN = re.compile(rf"{CURRENCY}|^(?:{LIMIT})?[-(]?({SIGN})")
_UNIT = re.compile(rf"[0-9.]({UNIT})[-)]?$")
_LABELLED = re.compile(rf"^([0-9]{{1,2}}){LABEL}$|^[^0-9]+ \(([0-9]{{1,2}})\)$")
_PARTS_OF_ONE = {"%": "e-2", "‰": "e-3"}
_WRITTEN_WITH_POINTS = {"$", "US$", "USD", "£", "GBP", "¥", "₹", "CHF"}
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


class Numbers(NamedTuple):
    """A column's numbers, with every mark that could be a decimal mark taken as one."""

    values: Floats
    places: Places
    doubtful: Indices  # The rows like `25.461`, whose mark may part thousands instead.
    proven: Mark | None  # The decimal mark that most other cells allow no doubt about.
    unit: str = ""
    limits: int = 0  # How many cells are like `<0.01`.
    labels: int = 0  # And like `5 - Very much`.
    are_codes: bool = False


def is_labelled(cell: str) -> bool:
    return bool(_LABELLED.match(cell))


def read_numbers(cells: Cells) -> Numbers:
    """The cells' plain numbers must have been scanned."""
    values, places = cells.numbers, cells.places
    threes = np.flatnonzero(np.abs(places) == _THOUSANDS)
    doubtful = threes[(np.abs(values[threes]) >= 1) & (np.abs(values[threes]) < 1000)]
    lead = np.count_nonzero((places > 0) & (places < UNSPELLED)) - np.count_nonzero(places < 0)
    if (unspelled := places == UNSPELLED).any() and (lead or len(cells.words)):
        lead += np.count_nonzero(unspelled & (values > np.floor(values)))
    lead -= np.sign(places[doubtful]).sum(dtype=int)
    if len(cells.words) == cells.words.null_count():
        return Numbers(values, places, doubtful, _leader(lead))

    words, sample, rows = cells.words, sample_of(cells.words), cells.word_rows
    unit = _usual_unit(sample, cells)
    has_marks = lead or len(doubtful) or any("." in cell or "," in cell for cell in sample)
    are_codes = not has_marks and _are_codes(cells, unit, sample)
    # Brackets round every cell are no accountant's minus.
    is_bracketed = len(sample) > 1 and all(cell.startswith("(") for cell in sample)
    brackets = not is_bracketed or not np.isnan(values).all()
    point, comma, limits, labels = _under_both_marks(words, unit, brackets=brackets)
    values, places = values.copy(), places.copy()
    if unit in _PARTS_OF_ONE:  # Among percentages, a bare 5 could be 5% or 500%.
        values[(places != WORD) & (values != 0)] = np.nan
    has_comma, has_point = np.abs(comma) < np.abs(point), np.abs(point) < np.abs(comma)
    values[rows] = np.where(has_comma | np.isnan(point), comma, point)
    places[rows] = np.where(has_comma, -_THOUSANDS, _THOUSANDS)
    doubtful = np.sort(np.concatenate([doubtful, rows[has_comma | has_point]]))
    lead += np.count_nonzero(np.isnan(comma)) - np.count_nonzero(np.isnan(point))
    return Numbers(values, places, doubtful, _leader(lead), unit, limits, labels, are_codes)


def settle(
    cells: Cells, read: Numbers, told: Mark | None, seen: Collection[Mark], usual: Mark
) -> tuple[Floats, str | None]:
    """Choose a decimal mark: the column's own, the user's, the other columns', or the likelier.

    Returns the values, and what to say if doubt remains.
    """
    values, doubtful = read.values, read.doubtful
    if not len(doubtful):
        return values, None
    written: Mark = "." if read.places[doubtful[0]] > 0 else ","
    if mark := read.proven:
        # A spreadsheet that takes the thousands in 28.900 for decimals saves them as 28.9.
        may_be_thousands = (
            mark == written
            and 2 * len(doubtful) > np.count_nonzero(values == values)
            and np.nanmax(np.abs(values)) < 1000
        )
        if may_be_thousands and told == _OTHER[mark]:
            return (values * 1000).round(6), None
        is_sure = not may_be_thousands or _OTHER[mark] not in seen
    else:
        mark = told or _likelier_mark(read, written, seen, usual)
        is_usual = written == usual == "." or read.unit in _WRITTEN_WITH_POINTS
        is_sure = (mark == "." and not seen and is_usual) or (
            set(seen) == {mark} and mark in (".", written)
        )
    thousands = doubtful[(read.places[doubtful] > 0) != (mark == ".")]
    if len(thousands):
        values = values.copy()
        values[thousands] = (values[thousands] * 1000).round(6)
    if is_sure or told:
        return values, None
    row, other = int(doubtful[0]), _OTHER[mark]
    return values, (
        f"{quoted(cells.take(slice(row, row + 1)).text()[0])} was read as {values[row]:g}. If the "
        f"decimal mark is the {_MARK_NAMES[other]}, set the upload option `decimal` to `{other}`"
    )


def _leader(lead: float) -> Mark | None:
    return "." if lead > 0 else "," if lead < 0 else None


def _likelier_mark(read: Numbers, written: Mark, seen: Collection[Mark], usual: Mark) -> Mark:
    """For a column whose every mark, `written`, has exactly three digits after it."""
    is_dollars = read.unit in _WRITTEN_WITH_POINTS
    if len(seen) == 1 and not (is_dollars and written == ","):
        return next(iter(seen))
    if (np.abs(np.delete(read.values, read.doubtful)) >= 100).any():
        return _OTHER[written]  # 980 goes better beside 1250 than beside 1.25.
    if is_dollars:
        return "."
    if re.fullmatch(CURRENCY, read.unit) and not written == usual == ",":
        return _OTHER[written]
    return "," if written == usual == "," else "."


def _are_codes(cells: Cells, unit: str, sample: Sequence[str]) -> bool:
    """Whole numbers that are too long for a float, or padded with zeros on purpose."""
    if unit.isalpha() and sample[0].startswith(unit) and not re.fullmatch(CURRENCY, unit):
        return len(set(sample)) == len(sample)  # Ж12 is no amount.
    if cells.words.str.contains(_LONG_KEY).any():
        return True
    padded = cells.words.filter(cells.words.str.contains("^0[0-9]+$"))
    if not len(padded):
        return False
    others, digits = np.abs(cells.numbers[~np.isnan(cells.numbers)]), min(len(padded[0]), 20)
    as_long = np.count_nonzero((others >= 10.0 ** (digits - 1)) & (others < 10.0**digits))
    return bool(len(padded) > _RARE * len(others) or as_long >= (1 - _RARE) * len(others))


def _usual_unit(sample: Sequence[str], cells: Cells) -> str:
    """The currency or unit that most cells carry. A cell in any other is not comparable."""
    found = (_SIGN.search(cell) or _UNIT.search(cell) for cell in sample)
    units = Counter(match[match.lastindex or 0].strip() for match in found if match)
    words, bare = cells.words.count(), np.count_nonzero(~np.isnan(cells.numbers))
    for unit, count in units.most_common(1):
        if 2 * count * words >= len(sample) * (words + bare) or re.fullmatch(CURRENCY, unit):
            return unicodedata.normalize("NFKC", unit)
    return ""


def _under_both_marks(
    words: pl.Series, unit: str, *, brackets: bool
) -> tuple[Floats, Floats, int, int]:
    """The values with a decimal point and with a comma, and the counts of limits and labels."""
    if (words.str.len_bytes() > words.str.len_chars()).any():
        words = words.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    labelled = words.str.contains(_LABELLED.pattern) & (not unit)
    limited = words.str.contains(f"^{LIMIT}[^<>]*[0-9]")
    bare = pl.first()
    if labelled.any():
        bare = bare.str.replace(_LABELLED.pattern, "${1}${2}")
    if limited.any():
        bare = bare.str.replace(f"^{LIMIT}", "")
    if unit:
        bare = bare.str.replace(f" ?{pl.escape_regex(unit)} ?", "")
    bare = bare.str.replace(r"^(?:\((.+)\)|(.+)-)$" if brackets else r"^(.+)-$", "-${1}${2}")
    both = words.to_frame().select(bare).select(point=_under(".", unit), comma=_under(",", unit))
    point, comma = (each.to_numpy(writable=True) for each in both)
    if limited.any():
        # Half the limit is the usual stand-in for what lies below it.
        below = (limited & words.str.contains("^[<≤]")).fill_null(False).to_numpy()
        for values in (point, comma):
            values[below & (values > 0)] /= 2
    return point, comma, int(limited.sum()), int(labelled.sum())


def _under(mark: Mark, unit: str) -> pl.Expr:
    thousands = _OTHER[mark]
    # Groups of three, or the Indian 12,34,567.
    whole = (
        rf"[1-9][0-9]{{0,2}}(?:[{thousands}' ][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    )
    pattern = (
        rf"^[-+]?(?:(?:{whole}|[0-9]*)(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?|(?i:inf(inity)?))$"
    )
    cells = pl.first()
    plain = cells.str.replace_many([thousands, "'", " ", mark], ["", "", "", "."])
    # An exponent rounds once, where a division would turn 14.1% into 0.14100000000000001.
    plain = plain + _PARTS_OF_ONE[unit] if unit in _PARTS_OF_ONE else plain
    return pl.when(cells.str.contains(pattern)).then(plain.cast(pl.Float64, strict=False))
