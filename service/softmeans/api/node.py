"""What the routes of one process share: the engine, the metrics and the threads."""

import asyncio
import contextvars
import gc
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import TypeVar

from softmeans.api.observation import Metrics
from softmeans.api.processes import ProcessGroup
from softmeans.jobs.disk import before_flush
from softmeans.jobs.engine import Engine
from softmeans.jobs.ledger import JobRecord
from softmeans.jobs.memory import Tally
from softmeans.operations.fit import prepare_stored
from softmeans.operations.warm_up import warm_rare_passes, warm_up
from softmeans.settings import Settings
from softmeans.tables import load_readers

Value = TypeVar("Value")

# Enough that nothing quick waits for a thread. Memory and the pacers are what bound the work.
_THREADS = 256
# With a database or storage across a network, even a short fit mostly waits.
_TURNS_WITH_REMOTE_STORAGE = 8

_log = logging.getLogger("softmeans.node")


class Node:
    """Blocking work leaves the event loop by `asyncio.to_thread`, or through a pacer."""

    def __init__(self, settings: Settings, group: ProcessGroup | None = None) -> None:
        self.settings = settings
        self.metrics = Metrics(group)
        self._group = group
        self.engine = open_engine(settings, self.metrics.count_job, group.tally if group else None)
        remote = settings.database_url or settings.storage_url
        turns = max(settings.threads // 2, _TURNS_WITH_REMOTE_STORAGE if remote else 1)
        self.fits = Pacer(turns, seconds=0.02)
        self.bulk = Pacer(4, seconds=0.25)  # Reading files, and drawing reports.
        self._is_warm = False
        self.closing = asyncio.Event()  # Set to send away the callers who are only waiting.

    @property
    def is_warm(self) -> bool:
        return self._group.is_ready if self._group else self._is_warm

    @asynccontextmanager
    async def running(self) -> AsyncIterator[dict[str, "Node"]]:
        """For a started engine. Compiling goes on behind, so that /healthz answers meanwhile."""
        threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="request")
        asyncio.get_running_loop().set_default_executor(threads)
        threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()
        try:
            yield {"node": self}
        finally:
            await asyncio.to_thread(self.engine.stop)

    def _warm_up(self) -> None:
        warm_kernels()
        self._is_warm = True
        if self._group:
            self._group.mark_ready()
        load_readers()  # Only imports, so readiness need not wait for it.
        warm_rare_passes()


class Pacer:
    """Starts work a little at a time, in order of arrival.

    Short work is mostly Python, and much at once only fights over the interpreter. Work that has
    run for longer than a turn is in a kernel or waiting for storage, so it holds nobody back. Nor
    does work that waits for a flush.
    """

    def __init__(self, turns: int, seconds: float) -> None:
        self._turns = asyncio.Semaphore(turns)
        self._seconds = seconds

    async def start(self, work: Callable[[], Value]) -> "asyncio.Future[Value]":
        """Returns once the work has ended or has had its turn."""
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        await self._turns.acquire()
        with ExitStack() as turn:
            turn.callback(self._turns.release)
            context.run(before_flush.set, lambda: loop.call_soon_threadsafe(turn.close))
            running = loop.run_in_executor(None, context.run, work)
            await asyncio.wait([running], timeout=self._seconds)
        return running

    async def run(self, work: Callable[[], Value]) -> Value:
        return await (await self.start(work))


def open_engine(
    settings: Settings, count: Callable[[JobRecord], None] | None = None, tally: Tally | None = None
) -> Engine:
    def ended(job: JobRecord) -> None:
        if count:
            count(job)
        if job.outcome is None:  # One that ran within its request is in that request's line.
            fields = {"job": job.id, "algorithm": job.algorithm, "status": job.status}
            _log.info("job ended", extra=fields | {"code": job.error and job.error.code})

    return Engine(settings, partial(prepare_stored, limits=settings), ended, tally)


def warm_kernels() -> None:
    """Load every kernel from the cache, or compile it and say so."""
    began = time.perf_counter()

    def announce() -> None:
        _log.warning("compiling the kernels for this machine; later starts will skip this")
        gc.disable()  # A first request need not wait while the compiler's garbage is collected.

    gc.freeze()  # A full collection would walk all that the libraries have loaded, and stall.
    try:
        if warm_up(announce):
            gc.collect()  # The compiler leaves much behind.
    except Exception:
        # Whatever still works should be served, rather than never being ready.
        _log.exception("warm-up failed")
    gc.freeze()
    gc.enable()
    _log.info("ready", extra={"seconds": round(time.perf_counter() - began, 2)})
