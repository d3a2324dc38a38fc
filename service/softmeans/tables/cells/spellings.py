"""How people write blanks, numbers, dates and times. The patterns suit both `re` and polars."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, TypeAlias

Look: TypeAlias = Literal["blank", "number", "date", "clock", "list", "word"]

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv")
BLANKS = frozenset(
    {"", "?", "na", "n/a", "nan", "nat", "null", "<na>", "\\n", *_SPREADSHEET_ERRORS}
)
"""Blank in any column, in lower case."""
NUMBER_BLANKS = BLANKS | {
    *("-", "--", "---", "–", "—", ".", "..", "...", "*", ":", "$-", "$ -"),
    *("none", "nil", "missing", "unknown", "undefined", "n.a.", "n.a", "n.d.", "nd", "k.a."),
    *("0000-00-00", "0000-00-00 00:00:00"),  # MySQL's.
}
"""Blank among numbers or dates. Among words, `none` or `-` may well be a level."""

CURRENCY = (
    r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪₫฿₴₦]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|kr\.?|zł|Kč|元|円)"
)
# In a file of digits, nothing tells which code page a lone £ is in, so it may come as any letter.
SIGN = rf"(?:{CURRENCY}|[^\x00-\x7f−–≤≥±])"
# Without a space before it, a letter after digits more often makes a code, such as seat 12A.
UNIT = rf"(?: ?{CURRENCY}| ?[%‰]| ?°[CF]?|[kmc]?m|[km]?g|ml| [^0-9 (][^0-9 ]{{0,7}})"
LIMIT = r"(?:[<>]=?|[≤≥]) ?"
LABEL = r"(?:(?: ?[-–=:.)] ?| \()[^0-9 .,:=–-]| [A-Z][a-z])[^0-9]+"
"""What follows the number in a step of a rating, such as `5 - Very much` or `1 (never)`."""
_DIGITS = r"(?:[0-9]+(?:[.,' ’][0-9]+)*[.,]?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(
    rf"(?:{LIMIT})?(?:{SIGN} ?)?\(?[-+−–]?(?:{SIGN} ?)?{_DIGITS}{UNIT}?[-)]?"
    r"|(?i:[-+]?inf(?:inity)?)"
)

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>(?i:{'|'.join(MONTHS)}))[A-Za-z]{{0,6}}\.?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?P<hour>[0-9]{1,4})[:h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?:(?P<half>[AaPp])\.?[Mm]\.?|Uhr|h)?"
)
_ZONE = r" ?(?:Z|UTC|(?P<zone>[-+][0-9]{2}(?::?[0-9]{2})?))?"
DATE_FORMS = tuple(
    re.compile(f"^{form}(?:(?:T|,? ){_TIME}{_ZONE})?$")
    for form in (
        r"(?P<year>[0-9]{4})[-/.年](?P<month>[0-9]{1,2})[-/.月](?P<day>[0-9]{1,2})日?",
        r"(?P<first>[0-9]{1,2})[-/](?P<middle>[0-9]{1,2})[-/]" + _YEAR,
        r"(?P<day>[0-9]{1,2})\. ?(?P<month>[0-9]{1,2})\. ?(?P<year>[0-9]{4})",
        r"(?P<day>[0-9]{2})\.(?P<month>[0-9]{2})\.(?P<year>[0-9]{2})",
        rf"{_DAY}[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}",
        rf"{_MONTH_NAME} {_DAY},? (?P<year>[0-9]{{4}})",
    )
)
# A spreadsheet holds 36:00 as noon on the first of January 1900, and pandas writes `1 days 12:00`.
CLOCK = re.compile(rf"^(?:(?:1900-01-)?(?P<days>-?[0-9]+)(?:T| | days?,? \+?))?{_TIME}$")
ISO_DURATION = re.compile(
    r"^P(?:(?P<days>-?[0-9]+)D)?T(?:(?P<H>[0-9]+)H)?(?:(?P<M>[0-9]+)M)?(?:(?P<S>[0-9.]+)S)?$"
)

LIST_START = r"^(?:\[+\s*[-+.0-9]|\{.*(?:mean|sd))"
_LIST_START = re.compile(LIST_START)
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_HAS_DIGIT = re.compile("[0-9]|(?i:inf)")
_LONGEST_VALUE = 60


def look_of(cell: str) -> Look:
    """What a cell looks like on its own. The column as a whole has the last word."""
    if _PLAIN.fullmatch(cell):
        return "number"
    if _LIST_START.match(cell):
        return "list"
    return _look_of(cell) if len(cell) <= _LONGEST_VALUE else "word"


@lru_cache(1024)  # A wide table's columns share their levels.
def _look_of(cell: str) -> Look:
    cell = unicodedata.normalize("NFKC", cell).strip()
    if cell.lower() in NUMBER_BLANKS:
        return "blank"
    if not _HAS_DIGIT.search(cell):
        return "word"
    if CLOCK.match(cell) or ISO_DURATION.match(cell):
        return "clock"
    if any(form.match(cell) for form in DATE_FORMS):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) else "word"
