"""The layout of a JSON table's first row, which the others usually share to the byte."""

import math
import re
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson

from softmeans.tables.json.scanning import STRING, Body, Bytes, end_of_items
from softmeans_algorithms.core.arrays import Flags, Indices

LONGEST_ROW = 1 << 21

_SEPARATOR = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*")
_TOKEN = re.compile(rb"%b(?=[ \t\r\n]*:)|(%b|[-\d][-+.\deE]*|null|true|false)" % (STRING, STRING))
_NUMBERS = {int, float}
_NUMBERS_OR_NULL = _NUMBERS | {type(None)}
_SCALARS = _NUMBERS_OR_NULL | {str, bool}


class Pieces(NamedTuple):
    """`text[edges[j]:edges[j + 1]]` precedes cell j. Two more pieces close and separate rows."""

    text: Bytes
    edges: Indices
    are_words: Flags  # For each cell: whether it may be any scalar, rather than a number or null.


class Skeleton(NamedTuple):
    pieces: Pieces
    shape: tuple[int, ...]  # (columns,), or (columns, points) if each cell is a list of numbers.
    keys: list[str] | None  # If the rows are objects.
    closing: bytes
    separator: bytes
    opening: bytes


def skeleton_of(body: Body, start: int) -> Skeleton | None:
    """None unless the row at `start` is flat, or holds lists of one length, and another follows."""
    text = bytes(body[start : end_of_items(body, start)[0]]).rstrip()
    separator = _SEPARATOR.match(body, start + len(text))
    if separator is None or len(text) > LONGEST_ROW:
        return None
    try:
        row = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    cells = list(row.values()) if isinstance(row, dict) else row
    shape = _shape(cells)
    spans = [token.span() for token in _TOKEN.finditer(text) if token.lastindex]
    # With a repeated key, the text has more cells than the row.
    if shape is None or len(spans) != math.prod(shape):
        return None

    starts, ends = zip(*spans, strict=True)
    pieces = [text[end:start] for end, start in zip((0, *ends), (*starts, None), strict=True)]
    pieces.append(bytes(separator[0]))
    are_words = np.zeros(len(spans), bool)
    if len(shape) == 1 and not set(map(type, cells)) <= _NUMBERS_OR_NULL:
        are_words[:] = [type(cell) not in _NUMBERS for cell in cells]
    edges = np.array([0, *accumulate(map(len, pieces))])
    return Skeleton(
        Pieces(np.frombuffer(b"".join(pieces), np.uint8), edges, are_words),
        shape,
        list(row) if isinstance(row, dict) else None,
        closing=pieces[-2],
        separator=pieces[-1],
        opening=pieces[0],
    )


def _shape(cells: Any) -> tuple[int, ...] | None:
    if not isinstance(cells, list) or not cells:
        return None
    if set(map(type, cells)) <= _SCALARS:
        return (len(cells),)
    points = len(cells[0]) if isinstance(cells[0], list) else 0
    alike = (
        isinstance(cell, list) and len(cell) == points and set(map(type, cell)) <= _NUMBERS_OR_NULL
        for cell in cells
    )
    return (len(cells), points) if points and all(alike) else None
