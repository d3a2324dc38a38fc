"""Text into numbers: decimal commas, thousands marks, currency and percent signs, and units."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from softmeans.tables.notices import ColumnNotice
from softmeans.tables.reading.cells.spellings import CURRENCY, UNIT
from softmeans.wording import quoted
from softmeans_algorithms.core.results import Notice

Mark: TypeAlias = Literal[".", ","]

# A number that is really a code: zero-padded, or with more digits than a float can hold.
_CODE = r"^(?:0[0-9]+|[-+]?[0-9]{15,}[1-9]0*)$"
_MOST_DIGITS = 15
_PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_POINT_OR_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_UNIT = re.compile(rf"[0-9.]({UNIT})[-)]?$")
_CURRENCY = re.compile(CURRENCY)
_PARTS_OF_ONE = {"%": "e-2", "‰": "e-3"}
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


class Readings(NamedTuple):
    """A column's numbers under each decimal mark. A cell that fits neither is null."""

    point: pl.Series
    comma: pl.Series
    proven: Mark | None  # The decimal mark that most cells allow no doubt about.
    is_money: bool = False

    @property
    def doubtful(self) -> pl.Series:
        return (self.point != self.comma).fill_null(False)


class Settled(NamedTuple):
    values: pl.Series
    notice: Notice | None = None


def beyond_doubt(cells: pl.Series, were_floats: pl.Series) -> pl.Series:
    """Add a zero to a cell that was the number 1.234, lest its point pass for a thousands mark."""
    doubtful = were_floats & cells.str.contains(f"^{_POINT_OR_THOUSANDS.pattern}$")
    return (cells + "0").zip_with(doubtful.fill_null(False), cells)


def read_plain(cells: pl.Series, sample: Sequence[str]) -> Readings | None:
    """The quick way, if every cell is bare digits with one and the same, certain, decimal mark."""
    mark: Mark = "," if any("," in cell for cell in sample) else "."
    sample = [cell.replace(mark, ".") for cell in sample]
    doubts = [bool(_POINT_OR_THOUSANDS.fullmatch(cell)) for cell in sample if "." in cell]
    if not all(map(_PLAIN.fullmatch, sample)) or (doubts and 2 * sum(doubts) >= len(doubts)):
        return None
    if not doubts:
        values = cells.cast(pl.Int64, strict=False)
        # A zero in front, or more digits than a float holds, shows in the length.
        lengths = cells.str.len_bytes()
        if (lengths > _MOST_DIGITS).any() or (cells.str.starts_with("0") & (lengths > 1)).any():
            return None
    elif mark == ".":
        values = cells.cast(pl.Float64, strict=False)
    elif cells.str.contains(".", literal=True).any():
        return None
    else:
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    reads_all = values.null_count() == cells.null_count()
    return Readings(values, values, mark if doubts else None) if reads_all else None


def read_numbers(cells: pl.Series, sample: Sequence[str]) -> Readings | None:
    """None if the cells are codes. `sample` holds some of those that look like numbers."""
    if plain := read_plain(cells, sample):
        return plain
    if not any("." in cell or "," in cell for cell in sample) and cells.str.contains(_CODE).any():
        return None
    if (cells.str.len_bytes() > cells.str.len_chars()).any():
        cells = cells.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    unit = _usual_unit(sample)
    bare = _bare(pl.first(), unit, negative_brackets=not all(c.startswith("(") for c in sample))
    both = cells.to_frame().select(bare).select(point=_under(".", unit), comma=_under(",", unit))
    point, comma = both["point"], both["comma"]
    lead = comma.null_count() - point.null_count()
    proven: Mark | None = "." if lead > 0 else "," if lead < 0 else None
    return Readings(point, comma, proven, any(map(_CURRENCY.search, sample)))


def settle(
    cells: pl.Series, readings: Readings, told: Mark | None, seen: Collection[Mark], usual: Mark
) -> Settled:
    """Choose a decimal mark: the column's own, the user's, the other columns', or the likelier."""
    if readings.point is readings.comma:
        return Settled(readings.point)
    doubtful = readings.doubtful
    if not doubtful.any():
        return Settled(_with_mark(readings, "."))
    example = cells.filter(doubtful)[0]
    written: Mark = "." if "." in example else ","

    if readings.proven:
        mark, values = readings.proven, _with_mark(readings, readings.proven)
        # A spreadsheet that takes the thousands in 28.900 for decimals saves them as 28.9.
        may_be_thousands = (
            mark == written and 2 * doubtful.sum() > cells.count() and (values.abs() < 1000).all()
        )
        if may_be_thousands and told == _OTHER[mark]:
            return Settled((values * 1000).round(6))
        is_sure = not may_be_thousands or _OTHER[mark] not in seen
    else:
        mark = told or _likelier_mark(readings, written, seen, usual)
        values = _with_mark(readings, mark)
        is_ordinary = mark == "." and (set(seen) == {"."} or (not seen and written == usual == "."))
        is_sure = readings.is_money or is_ordinary or (set(seen) == {mark} and mark == written)
    if is_sure or told:
        return Settled(values)
    message = (
        f"In column {quoted(cells.name)}, {quoted(example)} was read as "
        f"{values.filter(doubtful)[0]:g}. If the decimal mark is the {_MARK_NAMES[_OTHER[mark]]}, "
        f"set the upload option `decimal` to `{_OTHER[mark]}`."
    )
    return Settled(values, ColumnNotice("ambiguous_number", message, cells.name))


def _likelier_mark(readings: Readings, written: Mark, seen: Collection[Mark], usual: Mark) -> Mark:
    """For a column whose every mark, `written`, has exactly three digits after it."""
    if readings.is_money:
        return _OTHER[written]
    if len(seen) == 1:
        return next(iter(seen))
    if (readings.point.filter(~readings.doubtful).abs() >= 100).any():
        return _OTHER[written]  # 980 goes better beside 1250 than beside 1.25.
    return "," if written == usual == "," else "."


def _with_mark(readings: Readings, mark: Mark) -> pl.Series:
    """A cell that only the other mark explains, as when two people typed a column, is kept."""
    first, second = (readings.point, readings.comma)[:: 1 if mark == "." else -1]
    return first.zip_with(first.is_not_null(), second)


def _usual_unit(sample: Sequence[str]) -> str:
    """The currency or unit that most cells carry. A cell in any other is not comparable."""
    found = (_CURRENCY.search(cell) or _UNIT.search(cell) for cell in sample)
    units = Counter(match[match.lastindex or 0].strip() for match in found if match)
    for unit, count in units.most_common(1):
        if 2 * count >= len(sample) or _CURRENCY.fullmatch(unit):
            return unit
    return ""


def _bare(cells: pl.Expr, unit: str, *, negative_brackets: bool) -> pl.Expr:
    """Leave a sign, digits and marks."""
    if unit:
        stripped = cells.str.replace(f" ?{pl.escape_regex(unit)} ?", "")
        # Among percentages, a bare 5 could be 5% or 500%.
        sure = (stripped != cells) | (cells == "0") if unit in _PARTS_OF_ONE else pl.lit(True)
        cells = pl.when(sure).then(stripped)
    negative = r"^(?:\((.+)\)|(.+)-)$" if negative_brackets else r"^(.+)-$"
    return cells.str.replace(negative, "-${1}${2}")


def _under(mark: Mark, unit: str) -> pl.Expr:
    thousands = "," if mark == "." else "."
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
