"""Walking JSON without decoding it: to cut it into slices, and to say where it is at fault."""

import re
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from softmeans.errors import InvalidInputError
from softmeans.wording import quoted
from softmeans_algorithms.core.compiled import kernel

Body: TypeAlias = bytes | bytearray | memoryview
Bytes: TypeAlias = NDArray[np.uint8]

STRING = rb'"(?:[^"\\]++|\\.)*+"'
KEY = re.compile(rb"[ \t\r\n]*+(%b)[ \t\r\n]*+:[ \t\r\n]*+" % STRING)

_SPACE = re.compile(rb"[ \t\r\n]*")
_NOT_FINITE = re.compile(rb"NaN|-?Infinity|-?\d[\d.]*(?:[eE]\+?\d+)?")
_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"


def skip_space(body: Body, position: int) -> int:
    space = _SPACE.match(body, position)
    return space.end() if space else position


def end_of_items(body: Body, start: int, at_least: int = 0) -> tuple[int, int]:
    """Skip whole items of an array or object, from `start`, for `at_least` bytes or to its end.

    Returns the position of the comma or bracket that follows them, and how deep they nest.
    """
    # Read-only whatever the source, so that the kernel is compiled once.
    return _end_of_items(np.frombuffer(memoryview(body).toreadonly(), np.uint8), start, at_least)


@kernel
def _end_of_items(text: Bytes, start: int, at_least: int) -> tuple[int, int]:
    depth = deepest = 0
    position = start
    while position < len(text):
        byte = text[position]
        if byte == _QUOTE:
            position += 1
            while position < len(text) and text[position] != _QUOTE:
                position += 2 if text[position] == _BACKSLASH else 1
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            depth += 1
            deepest = max(deepest, depth)
        elif byte in (_CLOSE_ARRAY, _CLOSE_OBJECT):
            if depth == 0:
                break
            depth -= 1
        elif depth == 0 and byte == _COMMA and position - start >= at_least:
            break
        position += 1
    return min(position, len(text)), deepest


def syntax_error(body: Body, position: int, cause: str) -> InvalidInputError:
    """The error for a decoder's complaint, `cause`, about the byte at `position`."""
    # The decoder steps past the sign before it balks at -Infinity.
    position -= body[position - 1 : position] == b"-"
    field, row, column = _locate(body, position)
    places = [f"`{field[:60]}`"] if field else []
    places += [f"row {row}"] if row is not None else []
    places += [f"column {quoted(column)}"] if column is not None else []
    # A file's rows are wrapped before they are read, which moves their bytes.
    places += [f"byte {position:,}"] if row is None else []
    place = ", ".join(places)
    token = _NOT_FINITE.match(body, position)
    if token and not abs(float(token[0])) < float("inf"):
        code = "not_finite"
        detail = (
            f"At {place}: {quoted(token[0].decode())} is not a finite number. Correct it, or send "
            "null for a blank."
        )
    else:
        code, detail = "invalid_json", f"The JSON is not valid at {place}: {cause}."
    return InvalidInputError.at(code, detail, field=field, row=row, column=column)


def _locate(body: Body, position: int) -> tuple[str | None, int | None, str | None]:
    """The field, and within `data` the row and column, that hold a position."""
    opening = re.search(b"{", body)
    root = opening.start() if opening else 0
    path: list[str | int] = []
    start = root
    while len(path) < 3 and start < position and body[start : start + 1] in (b"[", b"{"):
        items = _items(body, start)
        holder = next(((key, first) for key, first, end in items if end >= position), None)
        if holder is None:
            break
        path.append(holder[0])
        start = holder[1]
    match path:
        case ["data", int(row), int(cell)]:
            return "data", row, _column_name(body, root, cell)
        case ["data", int(row), str(key)]:
            return "data", row, key
        case ["data", int(row)]:
            return "data", row, None
        case [str(field), *_]:
            return field, None, None
    return None, None, None


def _column_name(body: Body, root: int, cell: int) -> str:
    for key, start, end in _items(body, root):
        if key == "columns":
            try:
                return str(orjson.loads(body[start:end])[cell])
            except (ValueError, LookupError, TypeError):
                break
    return f"x{cell}"


def _items(body: Body, position: int) -> Iterator[tuple[str | int, int, int]]:
    """The key or index, start and end of each item in the container that opens at `position`."""
    is_object = body[position : position + 1] == b"{"
    index = 0
    while index == 0 or body[position : position + 1] == b",":
        key: str | int = index
        start = skip_space(body, position + 1)
        if is_object:
            member = KEY.match(body, start)
            if member is None:
                return
            key, start = member[1][1:-1].decode(errors="replace"), member.end()
        position = end_of_items(body, start)[0]
        yield key, start, position
        index += 1
