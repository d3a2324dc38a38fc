"""Tables, tasks and outcomes as stored files.

A file is named `<id>.<kind>` after the dataset or job that owns it, and is never changed.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from cachetools import TTLCache

from softmeans.errors import ConflictError, InvalidInputError, NotFoundError, StorageFullError
from softmeans.jobs.container import Arrays, lay_out, map_arrays
from softmeans.jobs.failures import storage_errors
from softmeans.jobs.storage import Storage
from softmeans.json_text import json_bytes
from softmeans.tables.stored import pack, unpack
from softmeans.tables.table import Table
from softmeans.work import Outcome, Task

_INSTALLATION_FILE = "installation"
_MOST_OPEN = 64
# Also how long a file that another node has deleted can go on taking up space here.
_IDLE_SECONDS = 60


def dataset_file(dataset_id: str) -> str:
    return f"{dataset_id}.dataset"


def input_file(job_id: str) -> str:
    return f"{job_id}.input"


def result_file(job_id: str) -> str:
    return f"{job_id}.result"


def table_arrays(table: Table) -> Arrays:
    header, arrays = pack(table)
    return {"table": _document(header)} | {f"table/{name}": arrays[name] for name in arrays}


def task_arrays(task: Task) -> Arrays:
    """All but the table, which may lie in another file."""
    return {"task": _document({key: value for key, value in vars(task).items() if key != "table"})}


def outcome_arrays(outcome: Outcome) -> Arrays:
    rows = {f"rows/{name}": array for name, array in outcome.row_arrays.items()}
    return {"summary": _document(outcome.summary), "model": _document(outcome.model)} | rows


def _document(value: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(json_bytes(value), np.uint8)


class StoredFile:
    """An open file. Its table and model are shared by every request that uses them."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    @cached_property
    def table(self) -> Table:
        return unpack(self.parsed("table"), self._under("table/"))

    @cached_property
    def model(self) -> dict[str, Any]:
        return self.parsed("model")

    def task(self, table: Table) -> Task:
        return Task(**self.parsed("task"), table=table)

    def outcome(self) -> Outcome:
        return Outcome(self.parsed("summary"), self._under("rows/"), self.model)

    def parsed(self, name: str) -> dict[str, Any]:
        document: dict[str, Any] = orjson.loads(self._arrays[name].data)
        return document

    def _under(self, prefix: str) -> dict[str, np.ndarray]:
        return {
            name.removeprefix(prefix): array
            for name, array in self._arrays.items()
            if name.startswith(prefix)
        }


class Files:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._open: TTLCache[str, StoredFile] = TTLCache(_MOST_OPEN, _IDLE_SECONDS)
        self._lock = threading.Lock()

    def bind(self, installation: str) -> None:
        """Tie the storage to one database. To any other, its files would be strays to sweep up."""
        try:
            bound = self._map(_INSTALLATION_FILE).parsed("installation")["id"]
        except NotFoundError:
            self.write(_INSTALLATION_FILE, {"installation": _document({"id": installation})})
            return
        if bound != installation:
            raise ConflictError(
                "foreign_storage",
                "The stored files belong to another database. Check that SOFTMEANS_DATABASE_URL "
                "and SOFTMEANS_STORAGE_URL are the same on every node, or use empty storage.",
            )

    def write(self, name: str, arrays: Arrays) -> None:
        with storage_errors():
            self._storage.write(name, lay_out(arrays))

    def open(self, name: str) -> StoredFile:
        with self._lock:
            file = self._open.get(name)
        file = file or self._map(name)
        with self._lock:
            self._open[name] = file  # Restarts its time to live.
        return file

    def _map(self, name: str) -> StoredFile:
        try:
            with storage_errors(), self._storage.open(name) as file:
                return StoredFile(map_arrays(file))
        except FileNotFoundError as error:
            raise NotFoundError(
                "file_not_found", f"The stored file {name} has been deleted. Send the data again."
            ) from error

    def delete(self, *names: str) -> None:
        for name in names:
            with storage_errors():
                self._storage.delete(name)
            with self._lock:
                self._open.pop(name, None)

    @contextmanager
    def deleted_if_refused(self, *names: str) -> Iterator[None]:
        """Round the adding of the row that will own these files.

        After any other error the row may have been added all the same, so they are left for the
        sweep to judge.
        """
        try:
            yield
        except (StorageFullError, InvalidInputError):
            self.delete(*names)
            raise

    def delete_job(self, job_id: str) -> None:
        self.delete(input_file(job_id), result_file(job_id))

    def names(self) -> Iterator[str]:
        return self._storage.names()

    def close_idle(self) -> None:
        with self._lock:
            self._open.expire()
