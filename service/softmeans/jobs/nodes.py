"""Which nodes are alive. Each says so every few seconds, and any may bury one that does not."""

import os
import socket

import psutil
import sqlalchemy as sa

from softmeans.jobs.database import Database, Row
from softmeans.jobs.schema import nodes

# The database's clock, so that machines need not agree on the time.
_NOW = sa.extract("epoch", sa.func.now())


class Nodes:
    def __init__(self, database: Database, node: str, patience: float) -> None:
        self._database = database
        self._node = node
        self._patience = patience
        self._machine = socket.gethostname()

    def beat(self) -> None:
        """Also brings back a node that was buried while it was frozen."""
        if not self._database.write(
            nodes.update().where(nodes.c.id == self._node).values(seen_at=_NOW)
        ):
            self._database.write(
                nodes.insert().values(
                    id=self._node, machine=self._machine, pid=os.getpid(), seen_at=_NOW
                )
            )

    def leave(self) -> None:
        self._remove(self._node)

    def living(self) -> set[str]:
        return {row.id for row in self._database.read(sa.select(nodes.c.id))} | {self._node}

    def bury_dead(self) -> list[str]:
        silent = (nodes.c.seen_at < _NOW - self._patience).label("silent")
        others = self._database.read(sa.select(nodes, silent).where(nodes.c.id != self._node))
        dead = [node.id for node in others if node.silent or self._has_exited(node)]
        for node in dead:
            self._remove(node)
        return dead

    def _has_exited(self, node: Row) -> bool:
        """Look for the process, so that a restart need not wait for silence.

        Only SQLite proves that two nodes with one host name are on one machine.
        """
        if not self._database.is_sqlite or node.machine != self._machine:
            return False
        try:
            process = psutil.Process(node.pid)
            return node.pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def _remove(self, node: str) -> None:
        self._database.write(nodes.delete().where(nodes.c.id == node))
