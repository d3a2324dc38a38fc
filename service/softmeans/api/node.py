"""What the routes of one process share: the engine, the metrics and the threads."""

import asyncio
import contextvars
import gc
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar, TypeVarTuple

from softmeans.api.bodies import JsonBodies
from softmeans.api.observation import Metrics
from softmeans.jobs.engine import Engine
from softmeans.jobs.ledger import JobRecord
from softmeans.operations.fit import prepare_stored
from softmeans.operations.warm_up import on_compiling, warm_up
from softmeans.settings import Settings
from softmeans.tables import reading

Arguments = TypeVarTuple("Arguments")
Value = TypeVar("Value")

_TURN_SECONDS = 0.02
# With a database or storage across a network, even a short fit mostly waits.
_TURNS_WITH_REMOTE_STORAGE = 8

_log = logging.getLogger("softmeans.node")


class Node:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.engine = open_engine(settings, self.metrics.count_job)
        self.pools = Pools(settings)
        self.bodies = JsonBodies(settings)
        self.warm = threading.Event()
        self.closing = asyncio.Event()  # Set to send away the callers who are only waiting.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run jobs. Compiling goes on behind, so that /healthz answers meanwhile."""
        await asyncio.to_thread(self.engine.start)
        threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()
        try:
            yield
        finally:
            await asyncio.to_thread(self.engine.stop)

    def _warm_up(self) -> None:
        warm_kernels()
        self.warm.set()
        reading.warm_up()  # Only imports, so readiness need not wait for it.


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
        self.quick = Pool("quick", 8)  # Looking things up, and writing an upload's chunks.
        self.fits = PacedPool("fits", 32, turns)
        self.predictions = Pool("predictions", 8)
        self.bulk = Pool("bulk", 4)  # Reading files, and drawing reports.


def open_engine(settings: Settings, count: Callable[[JobRecord], None] | None = None) -> Engine:
    def ended(job: JobRecord) -> None:
        if count:
            count(job)
        if job.outcome is None:  # One that ran within its request is in that request's line.
            fields = {"job": job.id, "algorithm": job.algorithm, "status": job.status}
            _log.info("job ended", extra=fields | {"code": job.error and job.error.code})

    return Engine(settings, partial(prepare_stored, limits=settings), ended)


def warm_kernels() -> None:
    """Load every kernel from the cache, or compile it and say so."""
    began = time.perf_counter()
    compiled = False

    def announce() -> None:
        nonlocal compiled
        if not compiled:
            _log.warning("compiling the kernels for this machine; later starts will skip this")
        compiled = True

    try:
        with on_compiling(announce):
            warm_up()
    except Exception:
        # Whatever still works should be served, rather than never being ready.
        _log.exception("warm-up failed")
    if compiled:
        gc.collect()  # The compiler leaves much behind.
    # A full collection would walk all that the libraries have loaded, and stall every request.
    gc.freeze()
    _log.info("ready", extra={"seconds": round(time.perf_counter() - began, 2)})
