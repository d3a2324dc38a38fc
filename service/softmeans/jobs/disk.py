"""Writing, flushing and locking files, in ways that work on every system."""

import errno
import os
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Self

import numpy as np

if sys.platform != "win32":
    import fcntl

Chunks = list[bytes | memoryview]

_BLOCK = 1 << 16  # A multiple of any disk's block size.
_MOST_BYTES_A_WRITE = 8 << 20

before_flush: ContextVar[Callable[[], object] | None] = ContextVar("before_flush", default=None)
"""Is told that this thread is about to wait for a shared flush, so that others can join it."""


def write_past_cache(descriptor: int, chunks: Chunks) -> bool:
    """Write a new file straight to the disk, or return False if its file system cannot.

    Filling the page cache takes longer than the disk does, and pushes the datasets out of it.
    """
    if sys.platform != "linux":
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_DIRECT)
        _write_whole_blocks(descriptor, chunks)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some refuse the flag, and others the first write.
            raise
        fcntl.fcntl(descriptor, fcntl.F_SETFL, 0)
        os.lseek(descriptor, 0, os.SEEK_SET)
        return False
    return True


def _write_whole_blocks(descriptor: int, chunks: Chunks) -> None:
    size = sum(map(len, chunks))
    memory = np.empty(min(size, _MOST_BYTES_A_WRITE) // _BLOCK * _BLOCK + 2 * _BLOCK, np.uint8)
    buffer, held = memory[-memory.ctypes.data % _BLOCK :][: len(memory) - _BLOCK], 0

    def write(blocks: np.ndarray) -> None:
        while len(blocks):
            blocks = blocks[os.write(descriptor, blocks.data) :]

    for chunk in chunks:
        rest = np.frombuffer(chunk, np.uint8)
        while len(piece := rest[: len(buffer) - held]):
            buffer[held : held + len(piece)] = piece
            rest, held = rest[len(piece) :], (held + len(piece)) % len(buffer)
            if not held:
                write(buffer)
    buffer[held : held + _BLOCK] = 0  # Or a crash could leave another user's bytes at the end.
    write(buffer[: held + -held % _BLOCK])
    os.ftruncate(descriptor, size)


def flush(descriptor: int) -> None:
    """Return once what was written is on the disk."""
    if sys.platform == "darwin":  # Its fsync leaves the data in the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def flush_file(path: str | Path) -> None:
    _flush_path(path, os.O_RDWR)  # Windows flushes only what is open for writing.


def flush_folder(path: Path) -> None:
    """Make the names in it last. Windows cannot open a folder, and NTFS journals names itself."""
    if sys.platform != "win32":
        _flush_path(path, os.O_RDONLY)


def _flush_path(path: str | Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    """A private folder, which a power cut cannot take back."""
    if not path.is_dir():
        missing = [each for each in (path, *path.parents) if not each.exists()]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in missing:
            flush_folder(folder.parent)


class GroupFlush:
    """Flushes one file for many threads. All who ask during one flush share the next."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._changed = threading.Condition()
        self._begun = 0
        self._flushed = 0
        self._is_busy = False

    def __call__(self) -> None:
        if tell := before_flush.get():
            tell()
        with self._changed:
            needed = self._begun + 1
            self._changed.wait_for(lambda: self._flushed >= needed or not self._is_busy)
            if self._flushed >= needed:
                return
            self._begun += 1
            self._is_busy = True
        try:
            flush_file(self._path)
            self._flushed = self._begun
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()


class FileLock:
    """Held until it is released or its process ends, as seen from any container on the machine.

    It is an empty SQLite database, since SQLite knows how each system locks files.
    """

    def __init__(self, path: Path, wait: float = 0) -> None:
        """Raises sqlite3.OperationalError if the lock is still held after `wait` seconds."""
        self._connection = sqlite3.connect(path, timeout=wait, check_same_thread=False)
        try:
            self._connection.execute("PRAGMA journal_mode = OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error:
            self.release()
            raise

    @classmethod
    def if_free(cls, path: Path) -> Self | None:
        try:
            return cls(path)
        except sqlite3.OperationalError:
            return None

    @classmethod
    def is_abandoned(cls, path: Path) -> bool:
        """Whether the file is there, and nobody holds it."""
        if lock := path.exists() and cls.if_free(path):
            lock.release()
        return bool(lock)

    def release(self) -> None:
        self._connection.close()
