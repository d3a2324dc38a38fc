"""Finding where JSON values end without decoding them, so that they can be decoded in slices."""

import re
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from softmeans_algorithms.core.compiled import kernel

Body: TypeAlias = bytes | bytearray | memoryview
Bytes: TypeAlias = NDArray[np.uint8]

STRING = rb'"(?:[^"\\]++|\\.)*+"'
KEY = re.compile(rb"[ \t\r\n]*+(%b)[ \t\r\n]*+:[ \t\r\n]*+" % STRING)

_SPACE = re.compile(rb"[ \t\r\n]*")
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
