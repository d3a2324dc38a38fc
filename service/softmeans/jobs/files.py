"""Tables, tasks and outcomes as stored files of named arrays, which are used where they lie.

A file is named `<id>.<kind>` after the dataset or job that owns it, and is never changed.
docs/deployment.md specifies the layout. A JSON document is an array of bytes, parsed on demand.
"""

import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias, cast

import numpy as np
import orjson

from softmeans.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    SoftmeansError,
    StorageFullError,
)
from softmeans.jobs.disk import Chunks
from softmeans.jobs.failures import (
    FORMAT_VERSION,
    CircuitBreaker,
    ReadOnlyError,
    require_known_format,
    storage_errors,
)
from softmeans.jobs.memory import Cache, Reserve
from softmeans.jobs.storage import Content, Storage
from softmeans.json_text import json_bytes
from softmeans.schemas.result import Summary
from softmeans.tables.stored import pack, unpack
from softmeans.tables.table import Table
from softmeans.work import Clustering, Outcome, StoredTask, Task

Arrays: TypeAlias = Mapping[str, np.ndarray]

_MAGIC = b"SOFTMEAN"
_PREAMBLE = struct.Struct("<8sII")
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 64

_INSTALLATION_FILE = "installation"
_BYTES_A_PARSED_VALUE = 72


def lay_out(arrays: Arrays) -> Chunks:
    """The bytes of a file, in pieces. Contiguous arrays are not copied."""
    index = {}
    body: Chunks = []
    offset = 0
    for name, array in arrays.items():
        content = np.ascontiguousarray(array).data.cast("B") if array.size else b""
        index[name] = (array.dtype.str, array.shape, offset, zlib.crc32(content))
        padding = bytes(-array.nbytes % _ALIGNMENT)
        body += (content, padding)
        offset += array.nbytes + len(padding)
    text = orjson.dumps(index)
    text += b" " * (-(_PREAMBLE.size + _CHECKSUM.size + len(text)) % _ALIGNMENT)
    preamble = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(text))
    return [preamble, _CHECKSUM.pack(zlib.crc32(text)), text, *body]


class CheckedArrays(Mapping[str, np.ndarray]):
    """A file's arrays, each checked when it is first used. They outlive the file's deletion."""

    def __init__(self, memory: Content) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self._unchecked: dict[str, int] = {}
        try:
            index, start = _read_index(memory)
            for name, (dtype, shape, offset, *checksum) in index.items():
                flat = np.frombuffer(memory, dtype, math.prod(shape), start + offset)
                self._arrays[name] = flat.reshape(shape)
                if checksum:
                    self._unchecked[name] = checksum[0]
        except (ValueError, TypeError, struct.error) as error:
            raise damaged_file() from error

    def __getitem__(self, name: str) -> np.ndarray:
        array = self._arrays[name]
        if (checksum := self._unchecked.get(name)) is not None:
            if zlib.crc32(array.data) != checksum:
                raise damaged_file()
            self._unchecked.pop(name, None)
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


class _Under(Mapping[str, np.ndarray]):
    """The arrays whose names have a prefix. None is read until it is asked for."""

    def __init__(self, arrays: Arrays, prefix: str) -> None:
        self._arrays, self._prefix = arrays, prefix
        self._names = [name.removeprefix(prefix) for name in arrays if name.startswith(prefix)]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[self._prefix + name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _read_index(memory: Content) -> tuple[Any, int]:
    """The index, and where the arrays start. Version 1 has no checksums."""
    magic, version, length = _PREAMBLE.unpack_from(memory)
    if magic != _MAGIC:
        raise damaged_file()
    require_known_format(version, "A stored file")
    start = _PREAMBLE.size + (0 if version == 1 else _CHECKSUM.size)
    text = memory[start : start + length]
    if version != 1 and _CHECKSUM.unpack_from(memory, _PREAMBLE.size) != (zlib.crc32(text),):
        raise damaged_file()
    return orjson.loads(text), start + length


def damaged_file() -> SoftmeansError:
    return SoftmeansError(
        "damaged_file",
        "A stored file is damaged. Delete the job or dataset, and send it again.",
    )


def dataset_file(dataset_id: str) -> str:
    return f"{dataset_id}.dataset"


def input_file(job_id: str) -> str:
    return f"{job_id}.input"


def result_file(job_id: str) -> str:
    return f"{job_id}.result"


def model_key(job_id: str) -> str:
    """Where the cache keeps a job's model, once it has been checked."""
    return f"{job_id}.model"


def table_arrays(table: Table) -> Arrays:
    header, arrays = pack(table)
    return {"table": _document(header)} | {f"table/{name}": arrays[name] for name in arrays}


def task_arrays(task: Task) -> Arrays:
    """All but the table, which may lie in another file."""
    return {"task": _document(task.stored())}


def outcome_arrays(outcome: Outcome) -> Arrays:
    rows = {f"rows/{name}": array for name, array in outcome.row_arrays.items()}
    return {
        "summary": _document(outcome.summary),
        "model": _document(outcome.model.as_json()),
    } | rows


def _document(value: object) -> np.ndarray:
    return np.frombuffer(json_bytes(value), np.uint8)


def parsed_bytes(text: memoryview) -> int:
    """An upper estimate of the memory that a stored document takes as Python objects."""
    values = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(","))
    return 2 * len(text) + _BYTES_A_PARSED_VALUE * int(values)


def parsed(text: memoryview, reserve: Reserve | None = None) -> dict[str, Any]:
    if reserve:
        reserve(parsed_bytes(text))
    document: dict[str, Any] = orjson.loads(text)
    return document


class StoredFile:
    """An open file. `shared_table` is set while the cache has room for it."""

    def __init__(self, content: Content, version: object) -> None:
        self._arrays = CheckedArrays(content)
        self.private_bytes = len(content) if isinstance(content, bytearray) else 0
        self.version = version
        self.shared_table: Table | None = None

    def text(self, name: str) -> memoryview:
        return self._arrays[name].data

    def table(self) -> tuple[Table, int]:
        """The table, and the memory that it takes once its texts have been decoded."""
        header, arrays = self.text("table"), _Under(self._arrays, "table/")
        texts = sum(array.nbytes for name, array in arrays.items() if name.startswith("text"))
        return unpack(parsed(header), arrays), self.private_bytes + parsed_bytes(header) + texts

    def task(self) -> StoredTask:
        return cast(StoredTask, parsed(self.text("task")))

    def outcome(self, reserve: Reserve | None) -> Clustering:
        summary = cast(Summary, parsed(self.text("summary"), reserve))
        return Clustering(summary, _Under(self._arrays, "rows/"))


class Files:
    def __init__(self, storage: Storage, cache: Cache, timeout: float) -> None:
        self._breaker = CircuitBreaker(timeout)
        self._storage = storage
        self._cache = cache

    def bind(self, installation: str) -> None:
        """Tie the storage to one database. To any other, its files would be strays to sweep up."""
        try:
            bound = parsed(self._map(_INSTALLATION_FILE).text("installation"))["id"]
        except NotFoundError:
            self.write(_INSTALLATION_FILE, {"installation": _document({"id": installation})})
            return
        except SoftmeansError as error:
            if error.code == damaged_file().code:
                error.detail = (
                    f"The stored file `{_INSTALLATION_FILE}` is damaged. If the other files there "
                    "belong to this database, delete it."
                )
            raise
        if bound != installation:
            raise ConflictError(
                "foreign_storage",
                "The stored files belong to another database. Check that SOFTMEANS_DATABASE_URL "
                "and SOFTMEANS_STORAGE_URL are the same on every node, or use empty storage.",
            )

    def write(self, name: str, arrays: Arrays, *, is_read_soon: bool = False) -> None:
        chunks = lay_out(arrays)
        with self._breaker.guard():
            self._storage.write(name, chunks, is_read_soon)

    def open(self, name: str) -> StoredFile:
        file: StoredFile | None = self._cache.get(name)
        if file is None or self._has_changed(name, file):
            self._cache.drop(name)
            file = self._map(name)
            self._cache.put(name, file, file.private_bytes)
        return file

    def table(self, name: str) -> Table:
        file = self.open(name)
        if (table := file.shared_table) is None:
            table, size = file.table()
            if self._cache.put(name, file, size):
                file.shared_table = table
        return table

    def _map(self, name: str) -> StoredFile:
        with self._breaker.guard():
            version, content = self._storage.version(name), self._storage.open(name)
        if content is None:
            raise NotFoundError(
                "file_not_found", f"The stored file {name} has been deleted. Send the data again."
            )
        return StoredFile(content, version)

    def _has_changed(self, name: str, file: StoredFile) -> bool:
        with storage_errors():
            return self._storage.version(name) != file.version

    def delete(self, *names: str) -> None:
        """Tries them all: on a full disk, deleting one may need the room that another makes."""
        with ExitStack() as deletions:
            for name in names:
                deletions.callback(self._delete, name)

    def _delete(self, name: str) -> None:
        self._cache.drop(name)
        with self._breaker.guard():
            self._storage.delete(name)

    @contextmanager
    def deleted_if_refused(self, *names: str) -> Iterator[None]:
        """Round the adding of the row that will own these files.

        After any other error the row may have been added all the same, so they are left for the
        sweep to judge.
        """
        try:
            yield
        except (StorageFullError, ReadOnlyError, InvalidInputError):
            self.delete(*names)
            raise

    def delete_job(self, job_id: str) -> None:
        self._cache.drop(model_key(job_id))
        self.delete(input_file(job_id), result_file(job_id))

    def names(self) -> Iterator[str]:
        with storage_errors():
            yield from self._storage.names()

    def catch_up(self) -> None:
        """Let go of the files that other nodes have deleted, and do what has been put off."""
        for name, file in self._cache.items():
            if isinstance(file, StoredFile) and self._has_changed(name, file):
                self._cache.drop(name)
        with storage_errors():
            self._storage.catch_up()
