"""Connections to Postgres on which no wait is endless."""

from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.errors import _WaitTimeout

from softmeans.jobs.failures import is_read_only


def limit_waits(engine: sa.Engine, timeout: Callable[[], float]) -> None:
    """A frozen server enforces no timeout of its own, and its machine still answers keepalives."""

    class Connection(psycopg.Connection):
        def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
            try:
                return super().wait(gen, *arguments, **{"timeout": timeout(), **options})
            except _WaitTimeout:
                self.pgconn.finish()
                raise psycopg.OperationalError("the server did not answer in time") from None

    @sa.event.listens_for(engine, "do_connect")
    def connect(dialect: Any, record: Any, arguments: Any, options: Any) -> Connection:
        return Connection.connect(*arguments, **options)

    @sa.event.listens_for(engine, "handle_error")
    def reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
        """After a failover, a new connection may reach a server that takes writes."""
        context.is_disconnect |= is_read_only(context.original_exception)
