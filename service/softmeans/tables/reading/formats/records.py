"""JSON and JSON Lines files, read by the code that reads a request's body."""

import json
import re
from pathlib import Path
from typing import Any

from softmeans.errors import TooLargeError
from softmeans.limits import Limits
from softmeans.schemas.rows import Rows
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits
from softmeans.tables.json.body import parse_body
from softmeans.tables.reading.formats.decoding import undecodable
from softmeans.tables.reading.refusals import empty_file, not_a_table
from softmeans.tables.reading.sheet import Records

# Inside one JSON value, a line never ends one item and starts the next without a comma.
_BETWEEN_LINES = re.compile(rb"[\]}](?=[ \t]*[\r\n]\s*[\[{])")
_FIRST_LINES = 4 << 20


def read(path: Path, options: ReadOptions, limits: Limits) -> Records:
    if path.stat().st_size > limits.max_body_size:
        raise TooLargeError(
            "file_too_large",
            f"JSON is read in memory, up to {limits.max_body_size.human_readable()}. Send CSV or "
            "Parquet, or raise SOFTMEANS_MAX_BODY_SIZE.",
        )
    content = _as_utf8(path.read_bytes(), options)
    if not content or content.isspace():
        raise empty_file()
    if _BETWEEN_LINES.search(content, 0, _FIRST_LINES):
        check_limits(content.count(b"\n" + content[:1]) if content[:1] in b"[{" else 0, 0, limits)
        content = b"[%b]" % _BETWEEN_LINES.sub(lambda end: end[0] + b",", content)
    if content[:1024].lstrip().startswith(b"["):
        content = b'{"data":%b}' % content
    elif not content[:1024].lstrip().startswith(b"{"):
        raise not_a_table("named as JSON, but holds no array or object")
    return _records(parse_body(content, limits))


def _as_utf8(content: bytes, options: ReadOptions) -> bytes:
    encoding = options.encoding or json.detect_encoding(content)
    try:
        return content if encoding == "utf-8" else content.decode(encoding).encode()
    except UnicodeError:
        raise undecodable(encoding) from None


def _records(document: dict[str, Any]) -> Records:
    """Find the rows in any of the shapes that pandas, R and web APIs write."""
    if isinstance(document.get("data"), Rows):
        names = document.get("columns")
        return Records(document["data"], list(map(str, names)) if isinstance(names, list) else None)
    values = list(document.values())
    lists = [each for each in values if isinstance(each, list) and each]
    if len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1:
        return Records(list(map(list, zip(*lists, strict=True))), list(document))
    tables = [each for each in lists if isinstance(each[0], list | dict)]
    if len(tables) == 1:
        return Records(tables[0])
    if values and all(isinstance(each, dict) and each for each in values):
        return _from_nested_objects(document)
    raise not_a_table("a JSON object with no list of rows, or with several")


def _from_nested_objects(document: dict[str, dict[str, Any]]) -> Records:
    """Objects by row, or by column as pandas writes by default. Rows are the numbered keys."""
    inner = list(dict.fromkeys(key for each in document.values() for key in each))
    if all(map(str.isdecimal, inner)) or len(inner) > len(document):
        return Records(
            [[each.get(key) for each in document.values()] for key in inner], [*document]
        )
    return Records([{"id": key, **row} for key, row in document.items()])
