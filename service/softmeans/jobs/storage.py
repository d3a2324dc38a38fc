"""Stores files in a folder or an S3 bucket. In both, a file appears whole or not at all."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore.store import S3Store

from softmeans.jobs.database import new_id
from softmeans.jobs.failures import storage_full
from softmeans.settings import Settings

Chunks = list[bytes | memoryview]

_BUFFER = 1 << 16
_PART = 8 << 20
# Left free for the database, without which nothing could be deleted from a full disk.
_HEADROOM = 64 << 20


class Storage(Protocol):
    def write(self, name: str, chunks: Chunks) -> None: ...

    def open(self, name: str) -> IO[bytes]:
        """A file on this machine. Raises FileNotFoundError."""

    def delete(self, name: str) -> None:
        """Does nothing if there is no such file."""

    def names(self) -> Iterator[str]: ...


def open_storage(settings: Settings, scratch_dir: Path) -> Storage:
    url = settings.storage_url
    if url is None:
        return Folder(settings.data_dir / "files", settings.sync_writes)
    if url.startswith("file:"):
        return Folder(Path(url2pathname(urlsplit(url).path)), settings.sync_writes)
    return Bucket(url, scratch_dir)


class Folder:
    """Paths are strings here: on a small fit, pathlib would cost as much as the writing."""

    def __init__(self, path: Path, sync_writes: bool) -> None:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = path.resolve()
        self._prefix = f"{self._path}{os.sep}"
        self._sync_writes = sync_writes

    def write(self, name: str, chunks: Chunks) -> None:
        disk = shutil.disk_usage(self._prefix)
        if sum(map(len, chunks)) > disk.free - min(_HEADROOM, disk.total // 10):
            raise storage_full()
        partial = f"{self._prefix}{new_id()}.partial"
        try:
            with io.BufferedWriter(io.FileIO(partial, "x"), _BUFFER) as file:
                file.writelines(chunks)
                if self._sync_writes:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(partial, self._prefix + name)  # noqa: PTH105
        except BaseException:
            Path(partial).unlink(missing_ok=True)
            raise
        if self._sync_writes:
            self._sync_names()

    def _sync_names(self) -> None:
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def open(self, name: str) -> IO[bytes]:
        return (self._path / name).open("rb", buffering=0)

    def delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)

    def names(self) -> Iterator[str]:
        with os.scandir(self._path) as entries:
            yield from (entry.name for entry in entries)


class Bucket:
    """The endpoint and the credentials come from the usual AWS_* variables."""

    def __init__(self, url: str, scratch_dir: Path) -> None:
        self._store = S3Store.from_url(
            url,
            # The time limit covers a whole download. Plain HTTP needs an endpoint that says so.
            client_options={"timeout": timedelta(hours=1), "allow_http": True},
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
        )
        self._scratch_dir = scratch_dir

    def write(self, name: str, chunks: Chunks) -> None:
        parts = (
            bytes(chunk[start : start + _PART])
            for chunk in chunks
            for start in range(0, len(chunk), _PART)
        )
        several = sum(map(len, chunks)) > _PART
        self._store.put(name, parts, use_multipart=several, chunk_size=_PART, max_concurrency=4)

    def open(self, name: str) -> IO[bytes]:
        response = self._store.get(name)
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
