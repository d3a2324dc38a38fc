"""How a text file parts and quotes its cells, as CleverCSV finds it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import clevercsv

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions

_DECIMAL_COMMA = re.compile(r"((?:^|[;\t])-?[0-9.]+),(?=[0-9]+(?:$|[;\t]))")
_SEPARATORS = (",", ";", "\t", "|", " ")
_SNIFFED_LINES = 6  # From each end of the head: the first may be titles, the last lack a header.
_SNIFFED_LENGTH = 1_000


class Dialect(NamedTuple):
    separator: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'
    escape: str | None = None
    merges: bool = False  # Whether a run of tabs counts as one.


def no_separator() -> InvalidInputError:
    return InvalidInputError.at(
        "not_a_table",
        "The file does not look like a table: nothing splits its lines evenly. If it is one, set "
        "the upload option `separator`.",
        field="separator",
    )


def dialect_of(lines: Sequence[str], options: ReadOptions) -> Dialect:
    if options.separator:
        return Dialect(options.separator)
    filled = [line for line in lines if not line.isspace()]
    ends = filled[:_SNIFFED_LINES] + filled[_SNIFFED_LINES:][-_SNIFFED_LINES:]
    sample = "\n".join(_without_decoys(line[:_SNIFFED_LENGTH]) for line in ends)
    found = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    if found is None:
        raise no_separator()
    escape = "\\" if found.escapechar == "\\" else None
    return Dialect(found.delimiter or ",", "'" if found.quotechar == "'" else '"', escape)


def _without_decoys(line: str) -> str:
    """Padding and decimal commas are regular enough to pass for separators."""
    squeezed = " ".join(filter(None, line.replace("\0", "").rstrip("\r\n").split(" ")))
    return _DECIMAL_COMMA.sub(r"\1.", squeezed) if ";" in line or "\t" in line else squeezed
