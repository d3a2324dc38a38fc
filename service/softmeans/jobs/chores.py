"""Work that a node repeats for as long as it runs."""

import threading
from collections.abc import Callable

from softmeans.errors import SoftmeansError
from softmeans.jobs.failures import logger


class Chores:
    """Each has a thread of its own, so that a slow one cannot delay a heartbeat."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def repeat(self, chore: Callable[[], object], seconds: float) -> None:
        """Do it now, and again after each pause."""
        thread = threading.Thread(
            target=self._loop, args=(chore, seconds), name=chore.__name__, daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(seconds)

    def _loop(self, chore: Callable[[], object], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                chore()
            except SoftmeansError as error:
                logger.warning("chore put off", extra={"chore": chore.__name__, "code": error.code})
            except Exception:
                logger.exception("chore failed", extra={"chore": chore.__name__})
            self._stopping.wait(seconds)
