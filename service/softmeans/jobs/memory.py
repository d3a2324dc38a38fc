"""One budget for the memory of requests, jobs and caches, handed out by estimate.

Whatever holds memory holds a `Reservation`, in a `with` block. When the budget runs short, the
cache is emptied first; then work waits, and in the end a request is refused.
"""

import ctypes
import gc
import mmap
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from softmeans.errors import OverloadedError, TooLargeError
from softmeans.tables.table import Table

Error = TypeVar("Error", bound=BaseException)

Reserve = Callable[[int], None]
"""Sets that many more bytes aside, or raises."""

# Kept from large work, so that small requests always find room.
_RESERVED_SHARE = 0.1
_SMALL_SHARE = 0.02
_REQUEST_WAIT_SECONDS = 10.0
_MOST_WAITING_REQUESTS = 64
# Memory that another process frees is found by looking.
_CHECK_SECONDS = 0.1
_SHORTAGE_SECONDS = 2.0
# A caller who has stalled for this long, holding this much, is dropped when memory is short.
_STALL_SECONDS = 5.0
_STALL_BYTES = 1 << 18

_CACHE_SHARE = 0.5
_MOST_CACHED = 128  # A mapped file holds a descriptor.
_CACHE_SECONDS = 60.0
_UNCOUNTED_SHARE = 1e-4  # Dropping a value this small would make no room worth having.

_TRIM_SHARE = 0.1
_QUIET_SECONDS = 2.0
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


class Tally(NamedTuple):
    """A budget's counters, which several processes may share. Each writes only its own slot."""

    taken: memoryview  # Bytes, by slot.
    short_at: memoryview  # When work last found no room, in milliseconds of the monotonic clock.
    slot: int

    @classmethod
    def private(cls) -> Self:
        counters = memoryview(bytearray(16)).cast("q")
        return cls(counters[:1], counters[1:], 0)


class MemoryBudget:
    def __init__(self, total: int, tally: Tally | None = None) -> None:
        self.total = total
        self.largest = int(total * (1 - _RESERVED_SHARE))
        self._tally = tally or Tally.private()
        self._changed = threading.Condition()
        self._waiting_jobs: list[Reservation] = []
        self._waiting_requests: list[Reservation] = []
        self._freed = 0  # Since the allocator last gave its free pages back.
        self._freed_at = 0.0
        self.cache = Cache(self, self._changed)

    @property
    def taken(self) -> int:
        return sum(self._tally.taken)

    @property
    def is_short(self) -> bool:
        return time.monotonic() - self._tally.short_at[0] / 1000 < _SHORTAGE_SECONDS

    def require_possible(self, size: int) -> None:
        if size > self.largest:
            raise TooLargeError(
                "not_enough_memory",
                f"This needs about {size / 1e6:,.0f} MB of memory, and the server allows "
                f"{self.largest / 1e6:,.0f} MB. Use fewer rows, columns or clusters, or raise "
                "SOFTMEANS_JOB_MEMORY.",
            )

    def tidy(self) -> None:
        """Empty the cache of what is idle or wanted elsewhere, and give free pages back."""
        self.cache.drop_idle()
        while self.is_short and self.cache.make_room():  # It may be another process that waits.
            pass
        if self._freed and time.monotonic() - self._freed_at > _QUIET_SECONDS:
            gc.collect()  # Libraries' small cycles pin the pages that they lie in.
            self._trim()

    def _set(self, held: "Reservation", size: int) -> None:
        with self._changed:
            self._tally.taken[self._tally.slot] += size - held.size
            if size < held.size:
                self._freed += held.size - size
                self._freed_at = time.monotonic()
                self._changed.notify_all()
            held.size = size

    def _try_set(self, held: "Reservation", size: int) -> bool:
        with self._changed:
            taken, slot, more = self._tally.taken, self._tally.slot, size - held.size
            # Counted before it is checked, so that two processes cannot both take the last of it.
            taken[slot] += more
            fits = more <= 0 or self.taken <= self._ceiling(size)
            taken[slot] -= 0 if fits else more
            held.size = size if fits else held.size
            return fits

    def _grow(self, held: "Reservation", size: int) -> bool:
        while not self._try_set(held, size):
            if not self.cache.make_room():
                self._tally.short_at[0] = int(time.monotonic() * 1000)
                return False
        # What has been freed may still be the process's, and too scattered to be used again.
        if self._freed > max(self.total - self.taken, self.total * _TRIM_SHARE):
            self._trim()
        return True

    def _ceiling(self, size: int) -> int:
        return self.total if size <= self.total * _SMALL_SHARE else self.largest

    def _trim(self) -> None:
        self._freed = 0
        pl.Series([0])  # Polars lets go of arrays that it has lent to Arrow only when next called.
        if _malloc_trim:
            _malloc_trim(0)

    def _wait_as_request(self, held: "Reservation", size: int) -> None:
        deadline = time.monotonic() + _REQUEST_WAIT_SECONDS
        with self._changed, _listed(self._waiting_requests, held) as waiting:
            # Waiting is futile if only the requests that are waiting could make room.
            others = sum(each.size for each in waiting) - held.size
            if others + size <= self._ceiling(size) and len(waiting) <= _MOST_WAITING_REQUESTS:
                while time.monotonic() < deadline:
                    if self._grow(held, size):
                        return
                    self._changed.wait(_CHECK_SECONDS)
        raise OverloadedError(
            "memory_busy", "Other work is using the server's memory. Try again shortly."
        )

    def _wait_as_job(self, held: "Reservation", size: int, check: Callable[[], object]) -> None:
        with _listed(self._waiting_jobs, held) as waiting:
            while True:
                is_next = waiting[0] is held or self._ceiling(size) == self.total
                if is_next and self._grow(held, size):
                    return
                time.sleep(_CHECK_SECONDS)
                check()


class Reservation:
    """The bytes that one request, job or cached value holds. It starts at none."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.keep(0)

    def keep(self, size: int) -> None:
        """Hold exactly this much. It is never refused, so it is for memory that is in use."""
        self._budget._set(self, size)

    def try_grow_to(self, size: int) -> bool:
        return size <= self.size or self._budget._grow(self, size)

    def grow_to(self, size: int) -> None:
        """For a request: waits a few seconds for room, then raises a 503; or a 413 at once."""
        if not self.try_grow_to(size):
            self._budget.require_possible(size)
            self._budget._wait_as_request(self, size)

    def add(self, size: int) -> None:
        self.grow_to(self.size + size)

    def add_at_most(self, size: int) -> None:
        """For a generous guess, which should make work wait but never rule it out."""
        self.grow_to(min(self.size + size, self._budget.largest))

    def wait_for(self, size: int, check: Callable[[], object]) -> None:
        """For a job: waits until `check` raises. Large ones take turns, so that none starves."""
        self._budget.require_possible(size)
        self._budget._wait_as_job(self, size, check)

    def is_in_the_way(self, stalled_seconds: float) -> bool:
        """Whether a caller who has stalled should be dropped now, to make room for others."""
        is_worth_it = stalled_seconds >= _STALL_SECONDS and self.size >= _STALL_BYTES
        return is_worth_it and self._budget.is_short


class _Entry(NamedTuple):
    value: Any
    held: Reservation
    used_at: float


class Cache:
    """Values that can be made again, kept while they are used and nothing needs their memory."""

    def __init__(self, budget: MemoryBudget, lock: threading.Condition) -> None:
        self._budget = budget
        self._lock = lock
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    def get(self, key: str) -> Any:
        with self._lock:
            if (entry := self._entries.pop(key, None)) is None:
                return None
            self._entries[key] = _Entry(entry.value, entry.held, time.monotonic())
            return entry.value

    def put(self, key: str, value: object, size: int) -> bool:
        """Returns whether there was room."""
        size = size if size > self._budget.total * _UNCOUNTED_SHARE else 0
        room = self._budget.total * _CACHE_SHARE - size
        if room < 0:
            return False
        with self._lock:
            self.drop(key)
            if len(self._entries) == _MOST_CACHED:
                self.drop(next(iter(self._entries)))
            while size and sum(each.held.size for each in self._entries.values()) > room:
                self.make_room()
            held = Reservation(self._budget)
            if is_kept := self._budget._try_set(held, size):
                self._entries[key] = _Entry(value, held, time.monotonic())
            return is_kept

    def items(self) -> list[tuple[str, Any]]:
        with self._lock:
            return [(key, entry.value) for key, entry in self._entries.items()]

    def drop(self, key: str) -> Any:
        """Returns the value, if there was one."""
        with self._lock:
            if (entry := self._entries.pop(key, None)) is None:
                return None
            entry.held.keep(0)
            return entry.value

    def make_room(self) -> bool:
        """Drop the least recently used value that takes any. Returns whether there was one."""
        with self._lock:
            key = next((key for key, entry in self._entries.items() if entry.held.size), None)
            return key is not None and self.drop(key) is not None

    def drop_idle(self) -> None:
        with self._lock:
            for key, entry in list(self._entries.items()):
                if time.monotonic() - entry.used_at > _CACHE_SECONDS:
                    self.drop(key)


def private_bytes(value: object) -> int:
    """Roughly what a document holds, beyond what is mapped from files."""
    match value:
        case np.ndarray(base=None):
            return value.nbytes
        case np.ndarray():
            return 0 if _is_mapped(value) else value.nbytes
        case pl.Series():
            return int(value.estimated_size())
        case dict():
            return sys.getsizeof(value) + sum(map(private_bytes, value.values()))
        case list() | tuple() if value:
            sample = value[:: 1 + len(value) // 4]
            return sys.getsizeof(value) + len(value) * max(map(private_bytes, sample))
    return sys.getsizeof(value)


def table_bytes(table: Table) -> int:
    return private_bytes({"numbers": table.numbers, "codes": table.codes, "texts": table.texts})


def _is_mapped(buffer: object) -> bool:
    while isinstance(buffer, np.ndarray | memoryview):
        buffer = buffer.base if isinstance(buffer, np.ndarray) else buffer.obj
    return isinstance(buffer, mmap.mmap)


@contextmanager
def _listed(line: list[Reservation], held: Reservation) -> Iterator[list[Reservation]]:
    line.append(held)
    try:
        yield line
    finally:
        line.remove(held)


def without_frames(error: Error) -> Error:
    """Let go of the variables in an error's tracebacks.

    An error that has passed through a future is part of a cycle, which would otherwise keep a
    request's body and table until the garbage collector ran.
    """
    link: BaseException | None = error
    while link is not None:
        link.__traceback__, link = None, link.__context__
    return error


def out_of_memory() -> TooLargeError:
    """For when the system has less to give than the budget assumed."""
    return TooLargeError(
        "not_enough_memory", "The server ran out of memory. Use fewer rows, columns or clusters."
    )


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise out_of_memory() from error
