"""Why a file is turned away, and the count of what its table becomes while it is read."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from softmeans.errors import InvalidInputError, TooLargeError
from softmeans.limits import Limits
from softmeans_algorithms.core.arrays import Floats

# Small files may pack as tightly as they like.
_ALWAYS_UNPACKED = 128 << 20
_LARGEST_IN_MEMORY = 256 << 20
_BATCH_BYTES = 64 << 20  # What filling a larger matrix takes.


@dataclass
class Budget:
    """Readers spend from it before they take memory, so that a refusal costs none."""

    limits: Limits
    reserve: Callable[[int], object] | None = None  # Is told the total so far, and may refuse it.
    folder: Path | None = None  # For unpacked copies, and for a matrix too large for memory.
    packed_size: int | None = None  # Of a file that can hold far more than its size.
    _in_memory: int = 0
    _on_disk: int = 0
    _borrowed: int = 0

    def spend(self, size: int) -> None:
        """For what the table keeps."""
        self._in_memory += size
        if self.packed_size is not None:
            self.check_unpacked(self._in_memory + self._on_disk, self.packed_size)
        self.borrow(0)

    def borrow(self, size: int) -> None:
        """For a step's working memory. Allocators are slow to give it back, so it adds up."""
        self._borrowed += size
        if self.reserve:
            self.reserve(self._in_memory + self._borrowed)

    def matrix(
        self, columns: int, rows: int, used: int | None = None, precision: DTypeLike = np.float64
    ) -> Floats:
        """Room for numbers, of which only `used` columns will be touched and so take memory."""
        column_size = np.dtype(precision).itemsize * rows
        size = column_size * (columns if used is None else used)
        if size <= _LARGEST_IN_MEMORY or self.folder is None or not hasattr(os, "posix_fallocate"):
            self.spend(size)
            return np.empty((columns, rows), precision)
        self._on_disk += size
        self.spend(_BATCH_BYTES)
        with tempfile.TemporaryFile(dir=self.folder) as file:
            # A full disk is then an error here, rather than a signal at some later write.
            os.posix_fallocate(file.fileno(), 0, column_size * columns)
            return np.asarray(np.memmap(file, np.dtype(precision), "r+", shape=(columns, rows)))

    def check_unpacked(self, size: int, packed_size: int) -> None:
        limits = self.limits
        by_ratio = max(_ALWAYS_UNPACKED, limits.max_compression_ratio * packed_size)
        if size <= min(by_ratio, limits.max_unpacked_size):
            return
        if limits.max_unpacked_size <= by_ratio:
            limit, setting = limits.max_unpacked_size.human_readable(), "UNPACKED_SIZE"
        else:
            limit, setting = f"{limits.max_compression_ratio} times its size", "COMPRESSION_RATIO"
        raise TooLargeError(
            "unpacks_too_large",
            f"The file unpacks to more than {limit}, which is the limit. Send a smaller table, or "
            f"raise SOFTMEANS_MAX_{setting}.",
        )

    @contextmanager
    def scratch_file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="softmeans-", dir=self.folder) as folder:
            yield Path(folder, "table")


def check_size(rows: int, columns: int, limits: Limits) -> None:
    if not rows or not columns:
        lacking = "columns" if rows else "rows"
        raise InvalidInputError.at(
            f"no_{lacking}",
            f"The table has no {lacking}. Send one row for each thing to cluster.",
            field="data",
        )
    check_limits(rows, columns, limits)


def check_limits(rows: int, columns: int, limits: Limits) -> None:
    """Either count may be a lower bound, from a file that has not been read to its end."""
    for noun, count, most in (
        ("rows", rows, limits.max_rows),
        ("columns", columns, limits.max_columns),
    ):
        if count > most:
            raise TooLargeError(
                f"too_many_{noun}",
                f"The table has more than {most:,} {noun}, which is the limit. Send fewer, or "
                f"raise SOFTMEANS_MAX_{noun.upper()}.",
            )


def empty_file() -> InvalidInputError:
    return InvalidInputError.at(
        "empty_file", "The file is empty. Export the table again.", field="file"
    )


def not_a_table(what: str) -> InvalidInputError:
    return InvalidInputError.at(
        "not_a_table",
        f"The file is {what}. Send a table as CSV, xlsx, Parquet, Arrow, JSON, JSON Lines or npy.",
        field="file",
    )


def damaged(kind: str, fault: str = "truncated or damaged") -> InvalidInputError:
    return InvalidInputError.at(
        "damaged_file",
        f"The {kind} file is {fault}. Save it and send it again.",
        field="file",
    )
