"""Keeps compiled code on disk, and has processes that share the folder compile each piece once.

A file that is damaged, or cannot be written, costs a compilation and no more.
"""

import functools
import hashlib
import inspect
import os
import pickle
import re
import sys
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

Value = TypeVar("Value")

_OWN_IMPORT = re.compile(rb"^from (softmeans[\w.]*) import", re.MULTILINE)
_POLL_SECONDS = 0.025
_CLAIM_SECONDS = 5  # Whoever has not touched a claim for this long is taken to have stopped.

_listeners: list[Callable[[], object]] = []


def cached(name: str, make: Callable[[], Value]) -> Value:
    """What `make` returns, or returned in any process under this name."""
    path = cache_folder() / f"{name}.code"
    if (value := _read(path)) is None:
        for tell in tuple(_listeners):
            tell()
        with claimed(path.with_suffix(".claim")):
            if (value := _read(path)) is None:
                _write(path, value := make())
    return value  # type: ignore[no-any-return]


@contextmanager
def on_compiling(tell: Callable[[], object]) -> Iterator[None]:
    """Call `tell` whenever some code that is needed is not in the cache."""
    _listeners.append(tell)
    try:
        yield
    finally:
        _listeners.remove(tell)


@contextmanager
def claimed(claim: Path) -> Iterator[bool]:
    """Wait for any process that holds this file, and yield whether one did and let it go.

    It is no lock, which a paused process could hold for ever. At worst some work is done twice.
    """
    waited = False
    while True:
        try:
            claim.touch(exist_ok=False)
            break
        except OSError as error:
            if not isinstance(error, FileExistsError) or _is_stale(claim):
                waited = False
                break
        waited = True
        time.sleep(_POLL_SECONDS)
    try:
        yield waited
    finally:
        with suppress(OSError):
            claim.unlink()


def cache_folder() -> Path:
    """The one that was asked for, or else the first that is writable, or else the package's."""
    installed = Path(__file__).with_name("__pycache__")
    # Unlike `Path.home`, this does not raise for a user with no home.
    personal = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    with suppress(OSError):
        if asked := os.environ.get("NUMBA_CACHE_DIR"):  # It may be read-only, in a container.
            Path(asked, "softmeans").mkdir(parents=True, exist_ok=True)
            return Path(asked, "softmeans")
    for folder in (installed, Path(personal, "numba", "softmeans")):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return installed


@functools.cache
def sources_of(file: str) -> frozenset[bytes]:
    """The digests of a module's source, and of all the modules of ours that it draws on."""
    source = Path(file).read_bytes()
    imported = (inspect.getfile(sys.modules[name.decode()]) for name in _OWN_IMPORT.findall(source))
    return frozenset([hashlib.sha256(source).digest()]).union(*map(sources_of, imported))


def _is_stale(claim: Path) -> bool:
    with suppress(FileNotFoundError):
        return abs(time.time() - claim.stat().st_mtime) > _CLAIM_SECONDS
    return False


def _checksum(path: Path, pickled: bytes) -> bytes:
    """Damaged machine code would still run, and so would another function's."""
    return zlib.crc32(pickled, zlib.crc32(path.name.encode())).to_bytes(4)


def _read(path: Path) -> Any:
    with suppress(OSError):
        content = path.read_bytes()
        if content[:4] == _checksum(path, content[4:]):
            return pickle.loads(content[4:])
    return None


def _write(path: Path, value: object) -> None:
    pickled, draft = pickle.dumps(value), path.with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        try:
            draft.write_bytes(_checksum(path, pickled) + pickled)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
