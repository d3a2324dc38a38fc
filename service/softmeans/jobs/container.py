"""The layout of every stored file: named arrays that can be used where they lie.

docs/deployment.md specifies it. A JSON document is stored as an array of bytes, so that it is
parsed only if it is wanted.
"""

import math
import mmap
import struct
from collections.abc import Mapping
from typing import IO, TypeAlias

import numpy as np
import orjson

from softmeans.errors import SoftmeansError

FORMAT_VERSION = 1

Arrays: TypeAlias = Mapping[str, np.ndarray]
Chunks: TypeAlias = list[bytes | memoryview]

_MAGIC = b"SOFTMEAN"
_PREAMBLE = struct.Struct("<8sII")
_ALIGNMENT = 64


def lay_out(arrays: Arrays) -> Chunks:
    """The bytes of a file, in pieces. Contiguous arrays are not copied."""
    index = {}
    body: Chunks = []
    offset = 0
    for name, array in arrays.items():
        index[name] = (array.dtype.str, array.shape, offset)
        if array.size:
            padding = bytes(-array.nbytes % _ALIGNMENT)
            body += (np.ascontiguousarray(array).data.cast("B"), padding)
            offset += array.nbytes + len(padding)
    text = orjson.dumps(index)
    text += b" " * (-(_PREAMBLE.size + len(text)) % _ALIGNMENT)
    return [_PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(text)), text, *body]


def map_arrays(file: IO[bytes]) -> Arrays:
    """Map a file into memory. The arrays outlive both the open file and its deletion."""
    try:
        # Copy-on-write rather than read-only, for which numba would compile each kernel again.
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        magic, version, length = _PREAMBLE.unpack_from(memory)
        if magic != _MAGIC:
            raise damaged_file()
        require_known_format(version, "A stored file")
        start = _PREAMBLE.size + length
        index = orjson.loads(memory[_PREAMBLE.size : start])
        return {
            name: np.frombuffer(memory, dtype, math.prod(shape), start + offset).reshape(shape)
            for name, (dtype, shape, offset) in index.items()
        }
    except (ValueError, struct.error) as error:
        raise damaged_file() from error


def require_known_format(version: int, subject: str) -> None:
    if version > FORMAT_VERSION:
        raise SoftmeansError(
            "newer_format",
            f"{subject} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade softmeans.",
        )


def damaged_file() -> SoftmeansError:
    return SoftmeansError(
        "damaged_file",
        "A stored file is damaged. Delete the job or dataset, and send it again.",
    )
