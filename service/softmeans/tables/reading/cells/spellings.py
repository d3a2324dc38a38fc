"""How people write blanks, numbers and dates. The patterns suit both `re` and polars."""

import re
import unicodedata
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["blank", "number", "date", "fuzzy", "word"]

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv")
BLANKS = frozenset(
    {"", "?", "na", "n/a", "nan", "nat", "null", "<na>", "\\n", *_SPREADSHEET_ERRORS}
)
"""Blank in any column, in lower case."""
NUMBER_BLANKS = BLANKS | {
    *("-", "--", "---", "–", "—", ".", "..", "...", "*", ":", "$-", "$ -"),
    *("none", "nil", "missing", "unknown", "undefined", "n.a.", "n.a", "n.d.", "nd", "k.a."),
}
"""Blank among numbers or dates. Among words, `none` or `-` may well be a level."""

CURRENCY = (
    r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪₫฿₴₦]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|kr\.?|zł|Kč|元|円)"
)
# Without a space before it, a letter after digits more often makes a code, such as seat 12A.
UNIT = rf"(?: ?{CURRENCY}| ?[%‰]| ?°[CF]?|[kmc]?m|[km]?g|ml| [^0-9 (][^0-9 ]{{0,7}})"
_DIGITS = r"(?:[0-9]+(?:[.,' ’][0-9]+)*[.,]?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(
    rf"(?:{CURRENCY} ?)?\(?[-+−–]?(?:{CURRENCY} ?)?{_DIGITS}{UNIT}?[-)]?|(?i:[-+]?inf(?:inity)?)"
)

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>(?i:{'|'.join(MONTHS)}))[A-Za-z]{{0,6}}\.?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:(?:T|,? )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|(?P<zone>[-+][0-9]{2}(?::?[0-9]{2})?))?)?"
)
DATE_FORMS = tuple(
    re.compile(f"^{form}{_TIME}$")
    for form in (
        r"(?P<year>[0-9]{4})[-/.年](?P<month>[0-9]{1,2})[-/.月](?P<day>[0-9]{1,2})日?",
        r"(?P<first>[0-9]{1,2})[-/](?P<middle>[0-9]{1,2})[-/]" + _YEAR,
        r"(?P<day>[0-9]{1,2})\. ?(?P<month>[0-9]{1,2})\. ?(?P<year>[0-9]{4})",
        r"(?P<day>[0-9]{2})\.(?P<month>[0-9]{2})\.(?P<year>[0-9]{2})",
        rf"{_DAY}[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}",
        rf"{_MONTH_NAME} {_DAY},? (?P<year>[0-9]{{4}})",
    )
)

FUZZY_START = r"^(?:\[\s*[-+.0-9]|\{.*(?:mean|sd))"
_FUZZY_START = re.compile(FUZZY_START)
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_HAS_DIGIT = re.compile("[0-9]|(?i:inf)")


def kind_of(cell: str) -> Kind:
    """What a cell looks like on its own. The column as a whole has the last word."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    if cell.lower() in NUMBER_BLANKS:
        return "blank"
    if not _HAS_DIGIT.search(cell):
        return "word"
    if _PLAIN.fullmatch(cell):
        return "number"
    if any(form.match(cell) for form in DATE_FORMS):
        return "date"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "fuzzy" if _FUZZY_START.match(cell) else "word"
