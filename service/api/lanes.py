"""The threads that requests run on, kept apart so that nothing quick waits behind anything slow."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Value = TypeVar("Value")


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)

    def __call__(
        self, work: Callable[[*Arguments], Value], *arguments: *Arguments
    ) -> "asyncio.Future[Value]":
        """Start `work` off the event loop. What it logs carries the request's id."""
        context = contextvars.copy_context()
        return asyncio.wrap_future(self._pool.submit(context.run, work, *arguments))


class Lanes:
    def __init__(self) -> None:
        self.brief = Lane("brief", 8)  # Looking things up, and writing an upload's chunks.
        self.fits = Lane("fits", 32)
        self.predictions = Lane("predictions", 8)
        self.bulk = Lane("bulk", 4)  # Reading files, and drawing reports.
