"""Stores files in a folder or an S3 bucket. In both, a file appears whole or not at all."""

import io
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

import sqlalchemy as sa
from obstore.store import S3Store

from softmeans.jobs.database import Database, is_id, new_id, owner_of, small_files
from softmeans.jobs.disk import Chunks, flush, flush_folder, make_folder, write_past_cache
from softmeans.jobs.failures import storage_full
from softmeans.settings import Settings

# Writable, or numba would compile each kernel again. Writing never reaches the file.
Content = mmap.mmap | bytearray

_BUFFER = 1 << 16
# Left free for the database, without which nothing could be deleted from a full disk.
_HEADROOM = 64 << 20
# SQLite writes everything twice. Past this size, that costs more than two flushes.
_LARGEST_SMALL_FILE = 256 << 10
# The least that S3 allows. Each part must be sent within the timeout.
_PART = 5 << 20
_PARTS_AT_ONCE = 2

_NAMED = small_files.c.name == sa.bindparam("name")
_WRITE = small_files.insert().prefix_with("OR REPLACE")
_READ = sa.select(small_files.c.content).where(_NAMED)
_DELETE = small_files.delete().where(_NAMED)


class Storage(Protocol):
    def write(self, name: str, chunks: Chunks, is_read_soon: bool) -> None:
        """It lasts through a power cut once the row that owns it has been written."""

    def require_room(self, chunks: Chunks) -> None:
        return

    def open(self, name: str) -> Content | None:
        """None if there is no such file."""

    def delete(self, name: str) -> None:
        """Does nothing if there is no such file."""

    def names(self) -> Iterator[str]: ...

    def version(self, name: str) -> object:
        """Something that changes if a file that has been opened is changed or deleted."""
        return None

    def catch_up(self) -> None:
        """Finish what `delete` has put off."""
        return


def open_storage(settings: Settings, database: Database, scratch_dir: Path) -> Storage:
    url = settings.storage_url
    store: Storage
    if url is not None and url.startswith("s3:"):
        store = Bucket(url, scratch_dir, settings.storage_timeout)
    else:
        path = Path(url2pathname(urlsplit(url).path)) if url else settings.data_dir / "files"
        store = Folder(path, settings.sync_writes)
    return BesideSqlite(store, database, takes_files=url is None) if database.is_sqlite else store


def _mapped(file: IO[bytes]) -> Content:
    if not os.fstat(file.fileno()).st_size:  # It could not be mapped.
        return bytearray()
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


class Folder(Storage):
    """Paths are strings here: on a small fit, pathlib would cost as much as the writing."""

    def __init__(self, path: Path, sync_writes: bool) -> None:
        make_folder(path)
        self._path = path.resolve()
        tempfile.TemporaryFile(dir=self._path).close()  # Fail now if it is read-only.
        self._prefix = f"{self._path}{os.sep}"
        self._sync_writes = sync_writes
        self._undeleted: set[str] = set()

    def require_room(self, chunks: Chunks) -> None:
        disk = shutil.disk_usage(self._prefix)
        if sum(map(len, chunks)) > disk.free - min(_HEADROOM, disk.total // 10):
            raise storage_full()

    def write(self, name: str, chunks: Chunks, is_read_soon: bool) -> None:
        self.require_room(chunks)
        # What no row owns is the installation's own file, without which no node starts.
        flushed = self._sync_writes or not is_id(owner_of(name))
        partial = f"{self._prefix}{new_id()}.partial"
        try:
            with io.BufferedWriter(io.FileIO(partial, "x"), _BUFFER) as file:
                if is_read_soon or not flushed or not write_past_cache(file.fileno(), chunks):
                    file.writelines(chunks)
                if flushed:
                    file.flush()
                    flush(file.fileno())
            os.replace(partial, self._prefix + name)  # noqa: PTH105
        except BaseException:
            Path(partial).unlink(missing_ok=True)
            raise
        if flushed:
            flush_folder(self._path)

    def open(self, name: str) -> Content | None:
        with suppress(FileNotFoundError), io.FileIO(self._prefix + name) as file:
            return _mapped(file)
        return None

    def delete(self, name: str) -> None:
        try:
            (self._path / name).unlink(missing_ok=True)
            self._undeleted.discard(name)
        except PermissionError:  # Windows keeps a file for as long as a request has it mapped.
            self._undeleted.add(name)

    def names(self) -> Iterator[str]:
        with os.scandir(self._path) as entries:
            yield from (entry.name for entry in entries)

    def version(self, name: str) -> object:
        with suppress(FileNotFoundError):
            status = os.stat(self._prefix + name)  # noqa: PTH116
            return status.st_mtime_ns, status.st_size
        return None

    def catch_up(self) -> None:
        for name in list(self._undeleted):
            self.delete(name)


class BesideSqlite(Storage):
    """Keeps a store's small files in SQLite. Unless it `takes_files`, only those it has already.

    A small job then waits for one flush, of SQLite's log, and not also for those of its file and
    of the folder.
    """

    def __init__(self, store: Storage, database: Database, takes_files: bool) -> None:
        self._store = store
        self._database = database
        self._takes_files = takes_files

    def write(self, name: str, chunks: Chunks, is_read_soon: bool) -> None:
        is_small = sum(map(len, chunks)) <= _LARGEST_SMALL_FILE
        if self._takes_files and is_small and is_id(owner_of(name)):
            self._store.require_room(chunks)
            self._database.write(_WRITE, {"name": name, "content": b"".join(chunks)}, flushed=False)
        else:
            self._store.write(name, chunks, is_read_soon)
            self._forget(name)  # A small file of that name would hide this one.

    def open(self, name: str) -> Content | None:
        found = self._database.read(_READ, {"name": name})
        return bytearray(found[0].content) if found else self._store.open(name)

    def delete(self, name: str) -> None:
        self._store.delete(name)  # First, since on a full disk the database may need the room.
        self._forget(name)

    def _forget(self, name: str) -> None:
        self._database.write(_DELETE, {"name": name}, flushed=False)

    def names(self) -> Iterator[str]:
        yield from self._store.names()
        yield from (row.name for row in self._database.read(sa.select(small_files.c.name)))

    def version(self, name: str) -> object:
        return self._store.version(name)

    def catch_up(self) -> None:
        self._store.catch_up()


class Bucket(Storage):
    """The endpoint and the credentials come from the usual AWS_* variables."""

    def __init__(self, url: str, scratch_dir: Path, timeout: timedelta) -> None:
        self._store = S3Store.from_url(
            url,
            client_options={
                "connect_timeout": timeout,
                "read_timeout": timeout,
                "timeout": timedelta(hours=1),  # For a whole download that keeps arriving.
                "allow_http": True,  # It takes an endpoint that says so.
            },
            retry_config={"max_retries": 4, "retry_timeout": timeout / 2},
        )
        self._scratch_dir = scratch_dir

    def write(self, name: str, chunks: Chunks, is_read_soon: bool) -> None:
        parts = (
            bytes(chunk[start : start + _PART])
            for chunk in chunks
            for start in range(0, len(chunk), _PART)
        )
        several = sum(map(len, chunks)) > _PART
        self._store.put(
            name, parts, use_multipart=several, chunk_size=_PART, max_concurrency=_PARTS_AT_ONCE
        )

    def open(self, name: str) -> Content | None:
        try:
            response = self._store.get(name)
        except FileNotFoundError:
            return None
        # A file with no name: the system frees it with its last mapping, even after a crash.
        with tempfile.TemporaryFile(dir=self._scratch_dir) as copy:
            copy.writelines(response.stream(_PART))
            copy.flush()
            return _mapped(copy)

    def delete(self, name: str) -> None:
        self._store.delete(name)

    def names(self) -> Iterator[str]:
        for batch in self._store.list(chunk_size=1000):
            yield from (entry["path"] for entry in batch)
