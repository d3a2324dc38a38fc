"""The memory that work on this node may take, handed out by estimate before the work begins."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from softmeans.errors import OverloadedError, TooLargeError

# Kept from large work, so that small requests always find room.
_RESERVED_SHARE = 0.1
_SMALL_SHARE = 0.02
_CHECK_SECONDS = 0.25


@contextmanager
def memory_errors() -> Iterator[None]:
    """For when the system has less to give than the budget assumed."""
    try:
        yield
    except MemoryError as error:
        raise TooLargeError(
            "not_enough_memory",
            "The server ran out of memory. Use fewer rows, columns or clusters.",
        ) from error


class MemoryBudget:
    def __init__(self, total: int) -> None:
        self._total = total
        self._small = total * _SMALL_SHARE
        self._for_large = int(total * (1 - _RESERVED_SHARE))
        self._taken = 0
        self._line: list[object] = []
        self._changed = threading.Condition()

    def require_possible(self, size: int) -> None:
        if size > self._for_large:
            raise TooLargeError(
                "not_enough_memory",
                f"This needs about {size / 1e6:,.0f} MB of memory, and the server allows "
                f"{self._for_large / 1e6:,.0f} MB. Use fewer rows, columns or clusters, or raise "
                "SOFTMEANS_JOB_MEMORY.",
            )

    def try_take(self, size: int) -> bool:
        """If this is true, `give_back` must follow."""
        with self._changed:
            ceiling = self._total if size <= self._small else self._for_large
            if self._taken + size > ceiling:
                return False
            self._taken += size
            return True

    def give_back(self, size: int) -> None:
        with self._changed:
            self._taken -= size
            self._changed.notify_all()

    @contextmanager
    def take(self, size: int) -> Iterator[None]:
        """Hold memory that is free now, or refuse."""
        self.require_possible(size)
        if not self.try_take(size):
            raise OverloadedError(
                "memory_busy", "Other work is using the server's memory. Try again shortly."
            )
        try:
            yield
        finally:
            self.give_back(size)

    @contextmanager
    def wait_for(self, size: int, check: Callable[[], object]) -> Iterator[None]:
        """Hold memory once it is free. `check` is called meanwhile, and may raise to give up.

        Large sizes are served in order of arrival, so that the largest cannot starve.
        """
        self.require_possible(size)
        place = object()
        self._line.append(place)
        try:
            while not self._take_in_turn(size, place):
                check()
        finally:
            self._line.remove(place)
        try:
            yield
        finally:
            self.give_back(size)

    def _take_in_turn(self, size: int, place: object) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: (size <= self._small or self._line[0] is place) and self.try_take(size),
                _CHECK_SECONDS,
            )
