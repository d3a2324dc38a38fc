"""A text file's encoding and dialect, each from the library that specialises in it."""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import chardet
import clevercsv
import numpy as np

from algorithms.core.results import Notice
from service.errors import InvalidInputError
from service.schemas.upload import ReadOptions
from service.tables.reading.refusals import not_a_table

# What Excel and Notepad write. A table has too little prose to tell the rarer ones from these.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030"),
)
_BLOCK = 1 << 18
_CELL = re.compile(rb"[^,;\t\r\n]+")
_DECIMAL_COMMA = re.compile(r"((?:^|[;\t])-?[0-9.]+),(?=[0-9]+(?:$|[;\t]))")
_SEPARATORS = (",", ";", "\t", "|", " ")
_SNIFFED_LINES = 6  # From each end of the head: the first may be titles, the last lack a header.
_SNIFFED_LENGTH = 1_000


class Dialect(NamedTuple):
    separator: str  # A space stands for any run of spaces and tabs.
    quote: str = '"'
    escape: str | None = None
    merges: bool = False  # Whether a run of tabs counts as one.


def _blocks(path: Path) -> Iterator[np.ndarray]:
    """Mapped, since copying a file out of the page cache takes longer than looking through it."""
    content = np.asarray(np.memmap(path, np.uint8, "r")) if path.stat().st_size else np.empty(0)
    return (content[first : first + _BLOCK] for first in range(0, len(content), _BLOCK))


def count_bytes(path: Path, character: str) -> int:
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(path))


def encoding_of(path: Path, options: ReadOptions) -> tuple[str, list[Notice]]:
    """The codec's canonical name, with a notice if it is a guess."""
    if options.encoding:
        return codecs.lookup(options.encoding).name, []
    found = chardet.detect(_telling_sample(path), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise not_a_table("binary, not text in any usual encoding")
    encoding = codecs.lookup(found).name
    if encoding.startswith(("ascii", "utf")):
        return encoding, []
    message = (
        f"The file is not UTF-8, and was read as {found}. If names or words look wrong, set the "
        "upload option `encoding`."
    )
    return encoding, [Notice("encoding_guessed", message)]


def _telling_sample(path: Path) -> bytes:
    """The first cells that are not ASCII. Digits around them would drown what they tell."""
    with path.open("rb") as file:
        sample = file.read(_BLOCK)
        if b"\0" in sample:
            return sample  # In UTF-16 a cell is no run of bytes between separators.
        if sample.isascii() and len(sample) == _BLOCK:
            beyond_ascii = (at for at, block in enumerate(_blocks(path)) if block.max() > 0x7F)
            file.seek(next(beyond_ascii, 0) * _BLOCK)
            sample = file.read(_BLOCK)
        cells = [] if sample.isascii() else _CELL.findall(sample + file.readline(_BLOCK))
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))


def undecodable(encoding: str) -> InvalidInputError:
    return InvalidInputError.at(
        "wrong_encoding",
        f"Part of the file is not valid {encoding} text: it is truncated, or mixes encodings. "
        "Save it as UTF-8, or set the upload option `encoding`.",
        field="encoding",
    )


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
