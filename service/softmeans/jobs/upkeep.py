"""Background work: heartbeats, finding dead nodes, and removing what a crash left behind."""

import itertools
import math
import os
import shutil
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from softmeans.errors import SoftmeansError
from softmeans.jobs.database import (
    Database,
    Row,
    first_id_at,
    is_id,
    nodes,
    owner_of,
)
from softmeans.jobs.disk import FileLock
from softmeans.jobs.failures import cause_of, logger
from softmeans.jobs.files import Files

# The database's clock, so that machines need not agree on the time.
_NOW = sa.extract("epoch", sa.func.now())

_BATCH = 500
_ROUTINE_SECONDS = 6 * 3600
# No file waits longer than this for its row.
_LONGEST_WRITE_SECONDS = 6 * 3600


class PeriodicTasks:
    """Each has a thread of its own, so that a slow one cannot delay a heartbeat."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def repeat(self, task: Callable[[], object], seconds: float) -> None:
        """Do it now, and again after each pause."""
        thread = threading.Thread(
            target=self._loop, args=(task, seconds), name=task.__name__, daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _loop(self, task: Callable[[], object], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                task()
            except SoftmeansError as error:
                fields = {"task": task.__name__, "code": error.code, "cause": cause_of(error)}
                logger.warning("task put off", extra=fields)
            except Exception:
                logger.exception("task failed", extra={"task": task.__name__})
            self._stopping.wait(seconds)


class Nodes:
    """Which nodes are alive. Each writes a heartbeat, and any may remove one that does not.

    Each also holds a lock, so that a restart on one machine need not wait for silence.
    """

    def __init__(self, database: Database, node: str, timeout: float, locks: Path) -> None:
        self._database = database
        self._node = node
        self._timeout = timeout
        self._locks = locks
        self._lock = FileLock(locks / node)
        self._beat_at = time.monotonic()
        self._back_at = -math.inf

    def beat(self) -> None:
        """Also brings back a node that was taken for dead while it was frozen."""
        seen = nodes.update().where(nodes.c.id == self._node).values(seen_at=_NOW)
        if not self._database.write(seen, flushed=False):
            row = {"id": self._node, "machine": socket.gethostname(), "pid": os.getpid()}
            self._database.write(nodes.insert().values(seen_at=_NOW, **row), flushed=False)
        now = time.monotonic()
        if now - self._beat_at > self._timeout / 2:
            self._back_at = now
        self._beat_at = now

    def leave(self) -> None:
        self._lock.release()
        self._remove(self._node)

    def living(self) -> set[str]:
        return {row.id for row in self._database.read(sa.select(nodes.c.id))} | {self._node}

    def remove_dead(self) -> list[str]:
        silent = (nodes.c.seen_at < _NOW - self._timeout).label("silent")
        others = self._database.read(sa.select(nodes, silent).where(nodes.c.id != self._node))
        # An outage silences every node, so give the others time to come back from it too.
        now, grace = time.monotonic(), self._timeout / 2
        can_judge = now - self._beat_at < grace < now - self._back_at
        dead = [each.id for each in others if (each.silent and can_judge) or self._has_exited(each)]
        for node in dead:
            self._remove(node)
        return dead

    def _has_exited(self, node: Row) -> bool:
        """Only SQLite proves that the folder is one in which locks work."""
        return self._database.is_sqlite and FileLock.is_abandoned(self._locks / node.id)

    def _remove(self, node: str) -> None:
        self._database.write(nodes.delete().where(nodes.c.id == node))
        with suppress(OSError):
            (self._locks / node).unlink()


class Sweeper:
    """Removes files that no row owns, and dead nodes' scratch folders."""

    def __init__(self, database: Database, files: Files, nodes: Nodes, scratch_root: Path) -> None:
        self._database = database
        self._files = files
        self._nodes = nodes
        self._scratch_root = scratch_root
        self._swept_at = -math.inf
        self._living: set[str] = set()

    def sweep_if_due(self) -> None:
        """At the start, when a node has gone, and now and then."""
        folders = list(self._scratch_root.iterdir())
        living = self._nodes.living()
        if self._living - living or time.monotonic() > self._swept_at + _ROUTINE_SECONDS:
            for folder in folders:
                if is_id(folder.name) and folder.name not in living:
                    shutil.rmtree(folder, ignore_errors=True)
            # An id older than every living node cannot be that of a write in progress.
            self._sweep_files(max(min(living), first_id_at(time.time() - _LONGEST_WRITE_SECONDS)))
            self._swept_at = time.monotonic()
        self._living = living

    def _sweep_files(self, before: str) -> None:
        old = (name for name in self._files.names() if is_id(owner_of(name)) and name < before)
        while batch := list(itertools.islice(old, _BATCH)):
            known = self._database.known([owner_of(name) for name in batch])
            self._files.delete(*(name for name in batch if owner_of(name) not in known))
