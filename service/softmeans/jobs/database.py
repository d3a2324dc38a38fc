"""SQLite or Postgres. Every change is a single statement, so none needs a transaction."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa

from softmeans.jobs.container import FORMAT_VERSION, require_known_format
from softmeans.jobs.failures import storage_errors
from softmeans.jobs.ids import new_id
from softmeans.jobs.schema import installation, metadata
from softmeans.json_text import json_bytes
from softmeans.settings import Settings

Row = sa.Row[*tuple[Any, ...]]

_SCHEMA_LOCK = 0x50F7


class Database:
    def __init__(self, settings: Settings) -> None:
        url = sa.make_url(settings.database_url or f"sqlite:///{settings.data_dir}/jobs.sqlite")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._sync_writes = settings.sync_writes
        self._writer: sa.Connection | None = None
        self._writer_turn = threading.Lock()
        if self.is_sqlite:
            self._engine = self._sqlite(url)
            # The queue gets a file of its own, so that its polling never locks out a request.
            path = Path(str(url.database)).with_suffix(".queue.sqlite")
            self.queue_engine = self._sqlite(url.set(database=str(path)), autocommit=False)
            # SQLite makes a second writer sleep for milliseconds, so threads take turns at one.
            self._writer = self._engine.connect()
        else:
            self._engine = self._postgres(url)
            self.queue_engine = self._postgres(url, autocommit=False)
        self.installation = self._install()

    def read(self, query: sa.Executable, values: Mapping[str, Any] | None = None) -> Sequence[Row]:
        with storage_errors(), self._engine.connect() as connection:
            return connection.execute(query, values).all()

    def write(self, change: sa.Executable, values: Mapping[str, Any] | None = None) -> int:
        """Returns how many rows were changed."""
        with storage_errors():
            if self._writer is not None:
                with self._writer_turn:
                    return self._writer.execute(change, values).rowcount
            with self._engine.connect() as connection:
                return connection.execute(change, values).rowcount

    def close(self) -> None:
        with self._writer_turn:
            if self._writer is not None:
                self._writer.close()
                self._writer = None
        self._engine.dispose()
        self.queue_engine.dispose()

    def _sqlite(self, url: sa.URL, autocommit: bool = True) -> sa.Engine:
        engine = _engine(url, autocommit, connect_args={"timeout": 30})

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA synchronous = {'FULL' if self._sync_writes else 'NORMAL'}")
            connection.execute("PRAGMA foreign_keys = ON")
            if not autocommit:
                connection.isolation_level = "IMMEDIATE"  # As DBOS sets on its own connections.

        return engine

    def _postgres(self, url: sa.URL, autocommit: bool = True) -> sa.Engine:
        return _engine(
            url.set(drivername="postgresql+psycopg"),
            autocommit,
            pool_pre_ping=True,
            connect_args={"connect_timeout": 5},
        )

    def _install(self) -> str:
        """Create the tables if need be, and return the id that this database was given then.

        Under a lock, since several nodes may start at the same moment.
        """
        with storage_errors(), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            installation.create(connection, checkfirst=True)
            if connection.scalar(installation.select()) is None:
                metadata.create_all(connection)
                connection.execute(installation.insert().values((new_id(), FORMAT_VERSION)))
            found = connection.execute(installation.select()).one()
            connection.exec_driver_sql("COMMIT")
        require_known_format(found.format_version, "The database")
        return str(found.id)


def _engine(url: sa.URL, autocommit: bool, **options: Any) -> sa.Engine:
    if autocommit:
        options |= {"isolation_level": "AUTOCOMMIT", "skip_autocommit_rollback": True}
    return sa.create_engine(
        url,
        hide_parameters=True,  # They would put users' text in the logs.
        json_serializer=lambda value: json_bytes(value).decode(),
        json_deserializer=orjson.loads,
        **options,
    )
