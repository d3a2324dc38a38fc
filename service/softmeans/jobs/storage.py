"""Stores files in a folder or an S3 bucket. In both, a file appears whole or not at all."""

import io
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

from obstore.store import S3Store

from softmeans.jobs.database import Database, is_id, new_id, owner_of, unflushed_files
from softmeans.jobs.disk import flush, flush_file, flush_folder, make_folder
from softmeans.jobs.failures import storage_full
from softmeans.settings import Settings

Chunks = list[bytes | memoryview]

_BUFFER = 1 << 16
# Left free for the database, without which nothing could be deleted from a full disk.
_HEADROOM = 64 << 20
# Past this size, writing a file twice costs more than two flushes.
_LARGEST_JOURNALLED = 256 << 10
# Past this backlog the disk is not keeping up, and writers wait for their own flushes.
_MOST_JOURNALLED = 64 << 20
_JOURNAL_BATCH = 64
# The least that S3 allows. Each part must be sent within the timeout.
_PART = 5 << 20
_PARTS_AT_ONCE = 2

_JOURNAL = unflushed_files.insert().prefix_with("OR REPLACE")


class Storage(Protocol):
    def write(self, name: str, chunks: Chunks) -> None:
        """It lasts through a power cut once the row that owns it has been written."""

    def open(self, name: str) -> IO[bytes] | None:
        """A file on this machine, or None if there is no such file."""

    def delete(self, name: str) -> None:
        """Does nothing if there is no such file."""

    def names(self) -> Iterator[str]: ...

    def version(self, name: str) -> object:
        """Something that changes if a file that has been opened is changed or deleted."""
        return None

    def catch_up(self) -> None:
        """Finish what `write` and `delete` have put off. Call it at the start, and often."""
        return


def open_storage(settings: Settings, database: Database, scratch_dir: Path) -> Storage:
    url = settings.storage_url
    if url is not None and url.startswith("s3:"):
        return Bucket(url, scratch_dir, settings.storage_timeout)
    path = Path(url2pathname(urlsplit(url).path)) if url else settings.data_dir / "files"
    if database.is_sqlite:
        return JournalledFolder(path, settings.sync_writes, database)
    return Folder(path, settings.sync_writes)


class Folder(Storage):
    """Paths are strings here: on a small fit, pathlib would cost as much as the writing."""

    def __init__(self, path: Path, sync_writes: bool) -> None:
        make_folder(path)
        self._path = path.resolve()
        tempfile.TemporaryFile(dir=self._path).close()  # Fail now if it is read-only.
        self._prefix = f"{self._path}{os.sep}"
        self._sync_writes = sync_writes
        self._undeleted: set[str] = set()

    def write(self, name: str, chunks: Chunks) -> None:
        # What no row owns is the installation's own file, without which no node starts.
        self._write(name, chunks, self._sync_writes or not is_id(owner_of(name)))

    def _write(self, name: str, chunks: Chunks, flushed: bool) -> None:
        disk = shutil.disk_usage(self._prefix)
        if sum(map(len, chunks)) > disk.free - min(_HEADROOM, disk.total // 10):
            raise storage_full()
        partial = f"{self._prefix}{new_id()}.partial"
        try:
            with io.BufferedWriter(io.FileIO(partial, "x"), _BUFFER) as file:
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

    def open(self, name: str) -> IO[bytes] | None:
        with suppress(FileNotFoundError):
            return io.FileIO(self._prefix + name)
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


class JournalledFolder(Folder):
    """Keeps a copy of each small file in SQLite, until the file itself has been flushed.

    A small job then waits for one flush, of SQLite's log, and not also for those of its file and
    of the folder.
    """

    def __init__(self, path: Path, sync_writes: bool, database: Database) -> None:
        super().__init__(path, sync_writes)
        self._database = database
        self._backlog = 0

    def write(self, name: str, chunks: Chunks) -> None:
        size = sum(map(len, chunks))
        has_room = size <= _LARGEST_JOURNALLED and self._backlog <= _MOST_JOURNALLED
        if not (self._sync_writes and has_room and is_id(owner_of(name))):
            super().write(name, chunks)
            return
        content = b"".join(chunks)
        self._write(name, [content], flushed=False)
        self._database.write(_JOURNAL, {"name": name, "content": content}, flushed=False)
        self._backlog += size

    def catch_up(self) -> None:
        """Flush the files that have copies, writing again any that a power cut has harmed."""
        super().catch_up()
        batch = unflushed_files.select().order_by(unflushed_files.c.name).limit(_JOURNAL_BATCH)
        while copies := self._database.read(batch):
            for name, content in copies:
                if not self._flushed(name, content) and self._database.known([owner_of(name)]):
                    self._write(name, [content], flushed=True)
            flush_folder(self._path)
            done = unflushed_files.c.name.in_([copy.name for copy in copies])
            self._database.write(unflushed_files.delete().where(done), flushed=False)
            if len(copies) < _JOURNAL_BATCH:
                break
        self._backlog = 0

    def _flushed(self, name: str, content: bytes) -> bool:
        with suppress(FileNotFoundError):
            if (self._path / name).read_bytes() == content:
                flush_file(self._prefix + name)
                return True
        return False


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

    def write(self, name: str, chunks: Chunks) -> None:
        parts = (
            bytes(chunk[start : start + _PART])
            for chunk in chunks
            for start in range(0, len(chunk), _PART)
        )
        several = sum(map(len, chunks)) > _PART
        self._store.put(
            name, parts, use_multipart=several, chunk_size=_PART, max_concurrency=_PARTS_AT_ONCE
        )

    def open(self, name: str) -> IO[bytes] | None:
        try:
            response = self._store.get(name)
        except FileNotFoundError:
            return None
        # A file with no name: the system frees it with its last mapping, even after a crash.
        copy = tempfile.TemporaryFile(dir=self._scratch_dir)  # noqa: SIM115
        copy.writelines(response.stream(_PART))
        copy.flush()
        return copy

    def delete(self, name: str) -> None:
        self._store.delete(name)

    def names(self) -> Iterator[str]:
        for batch in self._store.list(chunk_size=1000):
            yield from (entry["path"] for entry in batch)
