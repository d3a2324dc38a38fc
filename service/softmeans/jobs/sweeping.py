"""Removes what a crash leaves behind: files that no row owns, and dead nodes' scratch folders."""

import itertools
import math
import shutil
import time
from pathlib import Path

import sqlalchemy as sa

from softmeans.jobs.database import Database
from softmeans.jobs.files import Files
from softmeans.jobs.ids import first_id_at, is_id
from softmeans.jobs.nodes import Nodes
from softmeans.jobs.schema import datasets, jobs

_BATCH = 500
_ROUTINE_SECONDS = 6 * 3600
# No file waits longer than this for its row.
_LONGEST_WRITE_SECONDS = 6 * 3600


class Sweeper:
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
        old = (name for name in self._files.names() if is_id(_owner(name)) and name < before)
        while batch := list(itertools.islice(old, _BATCH)):
            ids = [_owner(name) for name in batch]
            query = sa.union_all(
                *(sa.select(t.c.id).where(t.c.id.in_(ids)) for t in (jobs, datasets))
            )
            known = {row.id for row in self._database.read(query)}
            self._files.delete(*(name for name in batch if _owner(name) not in known))


def _owner(file_name: str) -> str:
    return file_name.partition(".")[0]
