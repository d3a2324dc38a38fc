"""Following a job from the event loop, without holding a thread."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from softmeans.jobs.ledger import Ledger
from softmeans.jobs.records import JobRecord

# This node wakes a watcher when it ends a job. What other nodes do is found by asking.
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.25


class Watchers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._wakers: dict[Callable[[], object], str] = {}
        self._lock = threading.Lock()

    def wake(self, job_id: str) -> None:
        """From any thread."""
        with self._lock:
            for waker, watched in self._wakers.items():
                if watched == job_id:
                    waker()

    async def wait(self, owner: str, job_id: str, seconds: float) -> JobRecord:
        """The job once it has ended, or as it is when the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), aclosing(self.watch(owner, job_id)) as changes:
                async for job in changes:
                    if job.status.final:
                        return job
        return await asyncio.to_thread(self._ledger.get, owner, job_id)

    async def watch(self, owner: str, job_id: str) -> AsyncGenerator[JobRecord, None]:
        """The job as it is, then after each change of status or progress until it ends."""
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def waker() -> None:
            loop.call_soon_threadsafe(woken.set)

        with self._lock:
            self._wakers[waker] = job_id
        try:
            seen, pause = None, _FIRST_PAUSE
            while True:
                woken.clear()
                job = await asyncio.to_thread(self._ledger.get, owner, job_id)
                if seen != (job.status, job.progress):
                    seen = (job.status, job.progress)
                    yield job
                if job.status.final:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), pause)
                pause = min(pause * 1.5, _LONGEST_PAUSE)
        finally:
            with self._lock:
                del self._wakers[waker]
