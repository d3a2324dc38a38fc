"""The tables, in SQLite or Postgres. Times are seconds since 1970.

Every change is a single statement, so none needs a transaction.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import orjson
import sqlalchemy as sa

from softmeans.errors import InvalidInputError
from softmeans.jobs.failures import FORMAT_VERSION, require_known_format, storage_errors
from softmeans.json_text import json_bytes
from softmeans.settings import Settings

metadata = sa.MetaData()

# Ids are compared by age, which a language's collation need not respect.
_ID = sa.String(32).with_variant(sa.String(32, collation="C"), "postgresql")
_JSON = sa.JSON(none_as_null=True)

installation = sa.Table(
    "installation",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("format_version", sa.Integer, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("description", _JSON, nullable=False),
    # A deleted dataset stays, unseen, for as long as some job's table is its file.
    sa.Column("deleted", sa.Boolean, nullable=False, default=False),
    sa.Index("datasets_by_owner", "owner", "id"),
    sa.Index("datasets_by_deleted", "deleted", "id"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("algorithm", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("dataset", _ID, sa.ForeignKey(datasets.c.id)),
    sa.Column("table_file", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("progress", _JSON),
    sa.Column("error", _JSON),
    sa.Column("timings", _JSON),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text),
    # The rest is null for a job that finished within its request.
    sa.Column("queue", sa.Text),
    sa.Column("memory", sa.BigInteger),
    sa.Column("attempts", sa.Integer),
    sa.Column("node", _ID),
    sa.Index("jobs_by_owner", "owner", "id"),
    sqlite_with_rowid=False,
)

nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)

# Spelt out, because SQLite matches a partial index to a query by its text.
UNFINISHED = sa.text("status IN ('queued', 'running')")

_ID_SHAPE = re.compile(r"[0-9a-f]{32}")

Row = sa.Row[*tuple[Any, ...]]

Item = TypeVar("Item")

_SCHEMA_LOCK = 0x50F7


def _partial_index(name: str, *columns: str, where: sa.TextClause, unique: bool = False) -> None:
    """An index that the usual small job, which matches none of them, does not pay for."""
    indexed = (jobs.c[column] for column in columns)
    sa.Index(name, *indexed, unique=unique, sqlite_where=where, postgresql_where=where)


_partial_index("unfinished_jobs", "status", where=UNFINISHED)
_partial_index("jobs_by_dataset", "dataset", where=sa.text("dataset IS NOT NULL"))
_partial_index(
    "jobs_by_idempotency_key",
    "owner",
    "idempotency_key",
    where=sa.text("idempotency_key IS NOT NULL"),
    unique=True,
)


def new_id() -> str:
    """An id for a job, a dataset or a node. Ids sort by age and cannot be guessed."""
    return first_id_at(time.time()) + os.urandom(9).hex()


def first_id_at(moment: float) -> str:
    """A text that sorts after every id made before `moment`, and before the others."""
    return f"{max(0, int(moment * 1e6)):014x}"


def is_id(text: str) -> bool:
    return _ID_SHAPE.fullmatch(text) is not None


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


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


def read_page(
    database: Database,
    query: sa.Select[*tuple[Any, ...]],
    convert: Callable[[Row], Item],
    limit: int,
    after: str | None,
) -> Page[Item]:
    """Newest first. Pages stay in step while rows come and go."""
    ids = query.selected_columns.id
    if after is not None:
        if not is_id(after):
            raise InvalidInputError.at(
                "invalid_option", "`after` must be the `next` of an earlier page.", field="after"
            )
        query = query.where(ids < after)
    rows = database.read(query.order_by(ids.desc()).limit(limit + 1))
    last = rows[limit - 1].id if len(rows) > limit else None
    return Page([convert(row) for row in rows[:limit]], last)
