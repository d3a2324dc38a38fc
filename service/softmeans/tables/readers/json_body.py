"""JSON request bodies, from bytes to Python values.

A large body is decoded a slice at a time, because a decoder holds the GIL until it returns.
"""

import codecs
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orjson
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.rows import RowBatches, Rows
from softmeans.tables.cells.sheet import Cells
from softmeans.tables.readers.json_regular import (
    Block,
    Skeleton,
    matrix_of,
    read_blocks,
    skeleton_of,
)
from softmeans.tables.readers.json_syntax import KEY, Body, end_of_items, skip_space, syntax_error

# Below this, finding the rows' layout costs more than it saves.
_SMALL_BYTES = 16 << 10
_SLICE_BYTES = 256 << 10
_BLOCKS_A_BATCH = 16
# Each column of each batch has a fixed cost, which a wide table would pay for every row.
FEWEST_BATCH_ROWS = 64
# Under this table, an integer beyond 64 bits is a space and twenty zeros.
_DIGITS = bytes(48 if byte in b"-0123456789" else 46 if byte == 46 else 32 for byte in range(256))
_HUGE_INTEGER = b" " + b"0" * 20


def parse_body(body: Body, limits: Limits) -> dict[str, Any]:
    """Decode a JSON object. Its `data` comes in whichever form `table_from_rows` reads fastest.

    If that is a matrix or columns, and the rows were objects, their keys are put in `columns`.
    """
    mark = codecs.BOM_UTF8
    start = skip_space(body, len(mark) if body[: len(mark)] == mark else 0)
    if body[start : start + 1] != b"{":
        raise InvalidInputError.at(
            "invalid_json", 'The body must be a JSON object, such as {"data": [[1, 2], [3, 4]]}.'
        )
    if len(body) >= _SMALL_BYTES:
        return _read_object(body, start, limits)
    body = bytes(body)
    if body.count(b"[") + body.count(b"{") > limits.max_nesting:
        _end_within_limits(body, start, 0, 0, limits)
    document: dict[str, Any] = _decode(body, start, len(body))
    return document


def warm_up() -> None:
    """Compile or load the kernels that large bodies and text need."""
    _read_rows(b"[[0],[0]]", 0, Limits())
    for word in ("x", "x" * 9):  # Text of over eight bytes is scanned through a strided array.
        Cells.of_objects(["0", word], {str}).scanned()


def _read_object(body: Body, position: int, limits: Limits) -> dict[str, Any]:
    document: dict[str, Any] = {}
    keys, rows_start = None, 0
    if body[(first := skip_space(body, position + 1)) : first + 1] == b"}":
        position = first
    while body[position : position + 1] != b"}":
        member = KEY.match(body, position + 1)
        if member is None:
            raise syntax_error(body, position + 1, "expected a field name in double quotes")
        name, start = _decode(body, *member.span(1)), member.end()
        if body[start : start + 1] != b"[":
            position = _end_within_limits(body, start, 0, 1, limits)
            document[name] = _decode(body, start, position)
        elif name == "data":
            rows_start = start
            document[name], keys, position = _read_rows(body, start, limits)
        else:
            batches, position = _slice_array(body, start, limits)
            document[name] = [item for batch in batches for item in batch]
        position = skip_space(body, position)
        if body[position : position + 1] not in (b",", b"}"):
            raise syntax_error(body, position, "expected ',' or '}'")
    if skip_space(body, position + 1) < len(body):
        raise syntax_error(body, position + 1, "unexpected content after the object")

    if keys is not None and document.get("columns") is None:
        document["columns"] = keys
    elif keys is not None and document["columns"] != keys:
        document["data"] = _slice_array(body, rows_start, limits)[0]
    return document


def _read_rows(body: Body, start: int, limits: Limits) -> tuple[Rows, list[str] | None, int]:
    first = skip_space(body, start + 1)
    skeleton = skeleton_of(body, first)
    if skeleton and (blocks := read_blocks(body, first, skeleton)):
        end = skip_space(body, blocks[-1].end)
        if body[end : end + 1] == b"]":
            return _regular_rows(body, blocks, skeleton), skeleton.keys, end + 1
    batches, end = _slice_array(body, start, limits)
    return batches, None, end


def _regular_rows(body: Body, blocks: list[Block], skeleton: Skeleton) -> Rows:
    if not skeleton.pieces.are_words.any():
        return matrix_of(blocks, skeleton)

    step = max(_BLOCKS_A_BATCH, FEWEST_BATCH_ROWS // len(blocks[0].numbers))
    batches = (blocks[first : first + step] for first in range(0, len(blocks), step))
    loaders = [partial(_columns_of, body, batch, skeleton) for batch in batches]
    return RowBatches(loaders, lists_columns=True)


def _columns_of(body: Body, blocks: list[Block], skeleton: Skeleton) -> list[Any]:
    """An array for each column of numbers, a series for each of strings, a list for any other."""
    words: list[Any] = []
    places = []
    for block in blocks:
        places.append(block.codes + len(words))
        try:
            words += _loads(block.words)
        except orjson.JSONDecodeError:
            _decode(body, block.start, block.end, as_items=True)  # Says where the fault is.
            raise
    strings = [word if type(word) is str else None for word in words]
    series, cells = pl.Series("", strings, pl.String), np.array(words, object)
    is_string = series.is_not_null().to_numpy()
    is_other = np.array([word is not None for word in words]) & ~is_string

    codes = np.concatenate(places).T.copy()
    are_text = is_string[codes].any(axis=1) & ~is_other[codes].any(axis=1)
    texts, rows = series.gather(codes.reshape(-1)), codes.shape[1]
    others = (
        texts.slice(at * rows, rows) if is_text else cells[codes[at]].tolist()
        for at, is_text in enumerate(are_text.flat)
    )
    numbers = iter(np.concatenate([block.numbers for block in blocks]).T)
    return [next(others if is_word else numbers) for is_word in skeleton.pieces.are_words.tolist()]


def _slice_array(body: Body, position: int, limits: Limits) -> tuple[RowBatches, int]:
    """The array that opens at `position`, in runs of whole items, and where it ends."""
    loaders: list[Callable[[], list[Any]]] = []
    while True:
        start = position + 1
        position = _end_within_limits(body, start, _SLICE_BYTES, 2, limits)
        if loaders and skip_space(body, start) == position:
            raise syntax_error(body, position, "expected a value after the comma")
        loaders.append(partial(_decode, body, start, position, as_items=True))
        if body[position : position + 1] == b"]":
            return RowBatches(loaders), position + 1
        if body[position : position + 1] != b",":
            loaders[-1]()  # The fault may lie earlier, where the decoder can place it.
            raise syntax_error(body, position, "expected ',' or ']'")


def _end_within_limits(body: Body, start: int, at_least: int, depth: int, limits: Limits) -> int:
    end, deepest = end_of_items(body, start, at_least)
    if depth + deepest > limits.max_nesting:
        raise InvalidInputError.at(
            "too_deep",
            f"The body nests arrays and objects more than {limits.max_nesting} deep. No request "
            "needs that: check the brackets.",
        )
    return end


def _decode(body: Body, start: int, stop: int, *, as_items: bool = False) -> Any:
    text = b"[" + body[start:stop] + b"]" if as_items else body[start:stop]
    try:
        return _loads(text)
    except orjson.JSONDecodeError as error:
        _require_utf8(body, start, stop)
        offset = len(error.doc[: error.pos].encode()) - as_items
        raise syntax_error(body, start + max(offset, 0), error.msg) from None


def _loads(text: Body) -> Any:
    value = orjson.loads(text)
    # orjson would round such an integer, which is a key, to a float.
    return json.loads(bytes(text)) if _HUGE_INTEGER in bytes(text).translate(_DIGITS) else value


def _require_utf8(body: Body, start: int, stop: int) -> None:
    """orjson blames the first byte, wherever the fault is."""
    try:
        str(body[start:stop], "utf-8")
    except UnicodeDecodeError as error:
        raise syntax_error(body, start + error.start, "the text must be sent as UTF-8") from None
