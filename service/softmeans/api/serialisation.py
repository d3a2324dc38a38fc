"""JSON answers, written by orjson straight from arrays."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

import numpy as np
from fastapi import Response
from fastapi.responses import StreamingResponse

from softmeans.json_text import json_bytes

# orjson holds the interpreter while it writes. A piece takes it about a millisecond.
_CELLS_A_PIECE = 25_000
_CELLS_WRITTEN_WHOLE = 100_000
_CONTAINERS = (dict, list, np.ndarray)


def json_response(
    document: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Call this off the event loop, unless the document is known to be small."""
    if not _is_large(document):
        return Response(json_bytes(document), status, headers, "application/json")
    return StreamingResponse(_streamed(document), status, headers, "application/json")


async def _streamed(document: Any) -> AsyncIterator[bytes]:
    """Written as it is sent, so that it is never held whole and the caller reads meanwhile.

    Another thread would not free the event loop, since it would hold the interpreter just as long.
    """
    for piece in _pieces(document):
        yield piece
        await asyncio.sleep(0)


def _is_large(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_large(each) for each in value.values() if isinstance(each, _CONTAINERS))
    if isinstance(value, np.ndarray):
        return value.size > _CELLS_WRITTEN_WHOLE
    return isinstance(value, list) and len(value) * _item_cells(value) > _CELLS_WRITTEN_WHOLE


def _item_cells(items: list[Any] | np.ndarray) -> int:
    first = next((item for item in items if item is not None), None)  # Dropped rows are None.
    if isinstance(first, np.ndarray):
        return max(1, first.size)
    return max(1, len(first)) if isinstance(first, list) else 1


def _pieces(value: Any) -> Iterator[bytes]:
    if not _is_large(value):
        yield json_bytes(value)
    elif isinstance(value, dict):
        yield from _object_pieces(value)
    else:
        yield from _array_pieces(value)


def _object_pieces(fields: dict[str, Any]) -> Iterator[bytes]:
    pending = b"{"
    for name, value in fields.items():
        pending += json_bytes(name) + b":"
        if _is_large(value):
            yield pending
            yield from _pieces(value)
            pending = b","
        else:
            pending += json_bytes(value) + b","
    yield pending[:-1] + b"}"


def _array_pieces(items: list[Any] | np.ndarray) -> Iterator[bytes]:
    step = _CELLS_A_PIECE // _item_cells(items)
    for start in range(0, len(items), step or 1):
        opening = b"," if start else b"["
        if step:
            yield opening + memoryview(json_bytes(items[start : start + step]))[1:-1]
        else:
            yield opening
            yield from _pieces(items[start])
    yield b"]"
