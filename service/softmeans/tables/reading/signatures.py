"""Which format a file is in. Its first bytes count for more than its name."""

import codecs
import re
from pathlib import Path, PurePath
from typing import Literal, TypeAlias

from softmeans.tables.reading.refusals import empty_file, not_a_table

Format: TypeAlias = Literal["delimited", "xlsx", "parquet", "arrow", "npy", "json"]

ZIP_SIGNATURE = b"PK\x03\x04"
ARROW_FILE_SIGNATURE = b"ARROW1"

_SIGNATURES: dict[bytes, Format] = {
    ZIP_SIGNATURE: "xlsx",
    b"PAR1\x15": "parquet",
    ARROW_FILE_SIGNATURE + b"\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"\x93NUMPY": "npy",
}
_OTHER_DOCUMENTS = {
    rb"\xd0\xcf\x11\xe0": "an old-style or password-protected Office document",
    rb"%PDF-": "a PDF document",
    rb"\{\\rtf": "a rich text document",
    rb"(?i)\s*<(!doctype|\?xml|html|head>|body>|table[ >])": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer, not the data that it points to",
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(rb'\s*(\{\s*"|\[\s*[\[{])')


def format_of(path: Path, filename: str) -> Format:
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(codecs.BOM_UTF8)
    if not start:
        raise empty_file()
    for signature, found in _SIGNATURES.items():
        if start.startswith(signature):
            return found
    for pattern, what in _OTHER_DOCUMENTS.items():
        if re.match(pattern, start):
            raise not_a_table(what)
    if PurePath(filename).suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(start):
        return "json"
    return "delimited"
