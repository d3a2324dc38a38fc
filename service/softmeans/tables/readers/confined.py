"""Running a loader as a program of its own, within a limit on memory.

For libraries that tell what a file unpacks to only once they have unpacked it, so that a small file
could cost the server gigabytes, or its life.
"""

import errno
import os
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from softmeans.tables.budget import damaged

_PROGRAM = Path(__file__).with_name("loaders.py")
_SPARE_BYTES = 192 << 20  # For the interpreter and its libraries.
# Each thread's stack, and each pool's reserve, would count against the limit.
_FRUGAL = {
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def confined(kind: str, memory: int, *arguments: object) -> Generator[Any, None, None]:
    """What the loader of that kind yields, or a MemoryError. Closing this ends the loader."""
    with subprocess.Popen(
        [sys.executable, "-P", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _FRUGAL,
    ) as loader:
        try:
            assert loader.stdin and loader.stdout  # noqa: PT018
            with suppress(BrokenPipeError), loader.stdin:
                loader.stdin.write(orjson.dumps([kind, memory + _SPARE_BYTES, *arguments]))
            yield from (orjson.loads(line) for line in loader.stdout if line.endswith(b"\n"))
            status = loader.wait()
        finally:
            loader.kill()
    if status < 0 or status == errno.ENOMEM:  # Rust ends a process whose allocation fails.
        raise MemoryError
    if status == errno.ENOSPC:
        raise OSError(status, os.strerror(status))
    if status:
        raise damaged(kind)
