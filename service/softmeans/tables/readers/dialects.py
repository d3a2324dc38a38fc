"""How a text file parts and quotes its cells, as CleverCSV finds it, and its records split so."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import clevercsv

from softmeans.errors import InvalidInputError

_DECIMAL_COMMA = re.compile(r"((?:^|[;\t])-?[0-9.]+),(?=[0-9]+(?:$|[;\t]))")
_SPACED_NUMBERS = re.compile(r"[0-9.]  +[-0-9]")
_TABS = re.compile("\t+")
_SEPARATORS = (",", ";", "\t", "|", " ")
_SNIFFED_LINES = 6  # From each end of the head: the first may be titles, the last lack a header.
_SNIFFED_LENGTH = 1_000


class Dialect(NamedTuple):
    separator: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'
    escape: str | None = None
    merges: bool = False  # Whether a run of tabs counts as one.


def dialect_of(lines: Sequence[str], separator: str | None, *, is_ragged: bool) -> Dialect:
    if separator:
        return Dialect(separator)
    filled = [line for line in lines if not line.isspace()]
    ends = filled[:_SNIFFED_LINES] + filled[_SNIFFED_LINES:][-_SNIFFED_LINES:]
    sample = "\n".join(map(_without_decoys, ends))
    # Dates with times have regular spaces too, but their header has none.
    first, last = sample.partition("\n")[0], sample.rpartition("\n")[2]
    has_other = any(0 < first.count(each) == last.count(each) for each in ",;|")
    choices = _SEPARATORS[:-1] if has_other and " " not in first else _SEPARATORS
    found = clevercsv.Detector().detect(sample, delimiters=choices)
    if found is None:
        raise _no_separator()
    escape = "\\" if found.escapechar == "\\" else None
    dialect = Dialect(found.delimiter or ",", "'" if found.quotechar == "'" else '"', escape)
    may_be_aligned = dialect.separator in "\t " and not is_ragged
    return _allowing_for_alignment(dialect, lines) if may_be_aligned else dialect


def records_of(
    lines: Iterable[str], dialect: Dialect, lines_above: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, with the number of its last line."""
    if dialect.separator == " ":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    elif dialect.merges:
        lines = (_TABS.sub("\t", line.strip("\t\r\n")) + "\n" for line in lines)
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=True,
    )
    last_line = lines_above
    try:
        for cells in reader:
            last_line = lines_above + reader.line_num
            yield last_line, cells
    except csv.Error:
        raise unclosed_quote(last_line + 1) from None


def unclosed_quote(line: int) -> InvalidInputError:
    return InvalidInputError.at(
        "unclosed_quote",
        f"A cell that starts on line {line:,} does not end: its closing quote is missing, the file "
        f"is truncated, or it has over {csv.field_size_limit():,} characters. Correct that line.",
        field="file",
    )


def _without_decoys(line: str) -> str:
    """Padding and decimal commas are regular enough to pass for separators."""
    if len(line) > _SNIFFED_LENGTH:  # Cut inside a quoted cell, such as a vector, it would mislead.
        line = line[:_SNIFFED_LENGTH] + '"' * (line.count('"', 0, _SNIFFED_LENGTH) % 2)
    squeezed = " ".join(filter(None, line.replace("\0", "").rstrip("\r\n").split(" ")))
    return _DECIMAL_COMMA.sub(r"\1.", squeezed) if ";" in line or "\t" in line else squeezed


def _allowing_for_alignment(dialect: Dialect, lines: Sequence[str]) -> Dialect:
    """Tabs that only line columns up come doubled, or mixed with runs of spaces."""
    rows = [cells for _, cells in records_of(lines[len(lines) // 4 :], dialect) if any(cells)]
    if dialect.separator == " ":
        lengths = Counter(len(cells) for cells in rows if not cells[0].startswith("#"))
        if 2 * max(lengths.values(), default=0) <= lengths.total() > 2:
            raise _no_separator()
        # Or there is one column, whose name happens to have a space in it.
        return dialect if any(len(cells) > 1 for cells in rows[1:]) else Dialect(",")
    if rows and all(any(map(_SPACED_NUMBERS.search, cells)) for cells in rows):
        return dialect._replace(separator=" ")
    filled = {len(cells) - cells.count("") for cells in rows}
    return dialect._replace(merges=len(filled) == 1 < len(set(map(len, rows))))


def _no_separator() -> InvalidInputError:
    return InvalidInputError.at(
        "not_a_table",
        "The file does not look like a table: nothing splits its lines evenly. If it is one, set "
        "the upload option `separator`, or `pad_rows` if its rows differ in length.",
        field="separator",
    )
