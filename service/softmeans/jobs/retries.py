"""When a job that a crash cut short may run again.

Nothing says whether the job caused the crash, so each retry is arranged to find out. It runs apart
from other retries, so that there is only one to blame. From the second on, it also waits until the
node has stayed up for a while without it: a node that keeps dying for some other reason then uses
up no job's attempts.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from softmeans.errors import SoftmeansError
from softmeans_algorithms.core.monitor import StoppedError

# Long enough for short retries to follow one another, and no longer, since it holds a worker.
_TURN_SECONDS = 0.25


class Retries:
    def __init__(self, max_attempts: int, calm_seconds: float) -> None:
        self._max_attempts = max_attempts
        self._calm_seconds = calm_seconds
        self._up_since = time.monotonic()
        self._turn = threading.Lock()

    @contextmanager
    def turn(self, attempts: int) -> Iterator[None]:
        """Round a job's run. Raises StoppedError if it should stay in the queue for now."""
        if attempts >= self._max_attempts:
            raise SoftmeansError(
                "worker_lost",
                f"This job was cut short {attempts} times, most likely because its worker ran out "
                "of memory. Use fewer rows or clusters, or a larger machine.",
            )
        if not attempts:
            yield
            return
        calm = time.monotonic() - self._up_since >= (attempts - 1) * self._calm_seconds
        if not (calm and self._turn.acquire(timeout=_TURN_SECONDS)):
            raise StoppedError
        try:
            yield
        finally:
            self._turn.release()
