"""The threads that requests run on, kept apart so that nothing quick waits behind anything slow."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from softmeans.settings import Settings

Arguments = TypeVarTuple("Arguments")
Value = TypeVar("Value")

_TURN_SECONDS = 0.02
# With a database or storage across a network, even a short fit mostly waits.
_TURNS_WITH_REMOTE_STORAGE = 8


class Pool:
    def __init__(self, name: str, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)

    def __call__(
        self, work: Callable[[*Arguments], Value], *arguments: *Arguments
    ) -> "asyncio.Future[Value]":
        """Start `work` off the event loop. What it logs carries the request's id."""
        context = contextvars.copy_context()
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(self._threads, lambda: context.run(work, *arguments))


class PacedPool:
    """Starts work a little at a time, in order of arrival.

    Short fits are mostly Python, and many at once only fight over the interpreter. Work that has
    run for longer than a turn is in a kernel or waiting for storage, so it holds nobody back.
    """

    def __init__(self, name: str, threads: int, turns: int) -> None:
        self._pool = Pool(name, threads)
        self._turns = asyncio.Semaphore(turns)

    async def start(self, work: Callable[[], Value]) -> "asyncio.Future[Value]":
        """Returns once the work has ended or has had its turn."""
        async with self._turns:
            running = self._pool(work)
            await asyncio.wait([running], timeout=_TURN_SECONDS)
        return running


class Pools:
    def __init__(self, settings: Settings) -> None:
        remote = settings.database_url or settings.storage_url
        turns = max(settings.threads // 2, _TURNS_WITH_REMOTE_STORAGE if remote else 1)
        self.brief = Pool("brief", 8)  # Looking things up, and writing an upload's chunks.
        self.fits = PacedPool("fits", 32, turns)
        self.predictions = Pool("predictions", 8)
        self.bulk = Pool("bulk", 4)  # Reading files, and drawing reports.
