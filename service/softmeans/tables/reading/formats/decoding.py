"""A text file's encoding, which chardet alone decides."""

import codecs
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.reading.formats.blocks import BLOCK, mapped_blocks
from softmeans.tables.reading.refusals import not_a_table
from softmeans.tables.reading.unpacking import scratch_file
from softmeans_algorithms.core.results import Notice

# What Excel and Notepad write. A table has too little prose to tell the rarer ones from these.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030"),
)
_CELL = re.compile(rb"[^,;\t\r\n]+")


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
    """The first cells that are not ASCII. Among digits, chardet takes `Größe` for Chinese."""
    with path.open("rb") as file:
        sample = file.read(BLOCK)
        if b"\0" in sample:
            return sample  # In UTF-16 a cell is no run of bytes between separators.
        if sample.isascii() and len(sample) == BLOCK:
            beyond_ascii = (
                at for at, block in enumerate(mapped_blocks(path)) if block.max() > 0x7F
            )
            file.seek(next(beyond_ascii, 0) * BLOCK)
            sample = file.read(BLOCK)
        cells = [] if sample.isascii() else _CELL.findall(sample + file.readline(BLOCK))
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))


@contextmanager
def as_utf8(path: Path, encoding: str) -> Iterator[Path]:
    if encoding in ("ascii", "utf-8", "utf-8-sig"):
        yield path
        return
    with scratch_file() as copy:
        with path.open(encoding=encoding) as source, copy.open("w", encoding="utf-8") as sink:
            shutil.copyfileobj(source, sink)
        yield copy


def undecodable(encoding: str) -> InvalidInputError:
    return InvalidInputError.at(
        "wrong_encoding",
        f"Part of the file is not valid {encoding} text: it is truncated, or mixes encodings. "
        "Save it as UTF-8, or set the upload option `encoding`.",
        field="encoding",
    )
