"""The tables, in SQLite or Postgres. Times are seconds since 1970.

Every change is a single statement, so none needs a transaction.
"""

import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import orjson
import sqlalchemy as sa

from softmeans.errors import InvalidInputError
from softmeans.jobs.disk import GroupFlush, flush_folder
from softmeans.jobs.failures import (
    FORMAT_VERSION,
    CircuitBreaker,
    UnavailableError,
    require_known_format,
)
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

# Used in SQLite alone: see `BesideSqlite`.
small_files = sa.Table(
    "small_files",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# Spelt out, because SQLite matches a partial index to a query by its text.
UNFINISHED = sa.text("status IN ('queued', 'running')")

_BATCH = 500
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",  # Whole after a power cut. `Database.flush` makes it current too.
    "checkpoint_fullfsync = ON",  # For macOS.
    "foreign_keys = ON",
    "secure_delete = ON",  # Users' rows lie in `small_files`.
)
_ID_SHAPE = re.compile(r"[0-9a-f]{32}")

Row = sa.Row[*tuple[Any, ...]]

Item = TypeVar("Item")

_SCHEMA_LOCK = 0x50F7
# A statement may take this long during a start, which makes tables and waits for other starts.
START_SECONDS = 120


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


def owner_of(file_name: str) -> str:
    """The id of the job or dataset that a stored file belongs to."""
    return file_name.partition(".")[0]


class Database:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.storage_timeout.total_seconds()
        self.is_starting = True
        self.breaker = CircuitBreaker(self._timeout)
        self._writer: sa.Connection | None = None
        self._writer_turn = threading.Lock()
        self._flush_log: GroupFlush | None = None
        own = sa.URL.create("sqlite", database=str(settings.data_dir / "jobs.sqlite"))
        url = sa.make_url(settings.database_url or own)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            path = Path(str(url.database)).resolve()
            self._engine = self._sqlite(url)
            # The queue gets a file of its own, so that its polling never locks out a request.
            queue_url = url.set(database=str(path.with_suffix(".queue.sqlite")))
            self.queue_engine = self._sqlite(queue_url, autocommit=False)
            # SQLite makes a second writer sleep for milliseconds, so threads take turns at one.
            self._writer = self._engine.connect()
        else:
            self._engine = self._postgres(url)
            self.queue_engine = self._postgres(url, autocommit=False)
        self.installation = self._install()
        if self.is_sqlite:
            flush_log = GroupFlush(f"{path}-wal")
            flush_log()  # Whatever the setting, since the stored files will be tied to this id.
            flush_folder(path.parent)
            self._flush_log = flush_log if settings.sync_writes else None

    def read(self, query: sa.Executable, values: Mapping[str, Any] | None = None) -> Sequence[Row]:
        with self.breaker.guard(), self._engine.connect() as connection:
            return connection.execute(query, values).all()

    def write(
        self, change: sa.Executable, values: Mapping[str, Any] | None = None, flushed: bool = True
    ) -> int:
        """Returns how many rows were changed. Unless `flushed`, a power cut may undo it."""
        with self.breaker.guard(), self._writing() as connection:
            changed = connection.execute(change, values).rowcount
        if changed and flushed:
            self.flush()
        return changed

    def flush(self) -> None:
        """Make every write so far outlast a power cut, as Postgres does unasked.

        SQLite would flush each commit apart, and keep all other writers waiting meanwhile.
        """
        try:
            if self._flush_log:
                self._flush_log()
        except OSError as error:
            raise UnavailableError from error

    def known(self, ids: Sequence[str]) -> set[str]:
        """Those of the ids that are a job's or a dataset's."""
        selects = (sa.select(table.c.id).where(table.c.id.in_(ids)) for table in (jobs, datasets))
        return {row.id for row in self.read(sa.union_all(*selects))}

    def change_owner(self, old: str, new: str) -> None:
        """Safe to cut short, and to repeat."""
        other = jobs.alias()
        keys = sa.select(other.c.idempotency_key).where(
            other.c.owner == new, other.c.idempotency_key.is_not(None)
        )
        # Two owners may have used one idempotency key, and only one job can keep it.
        key = sa.case((jobs.c.idempotency_key.in_(keys), None), else_=jobs.c.idempotency_key)
        for table, values in ((datasets, {}), (jobs, {"idempotency_key": key})):
            batch = sa.select(table.c.id).where(table.c.owner == old).limit(_BATCH)
            while ids := [row.id for row in self.read(batch)]:
                self.write(table.update().where(table.c.id.in_(ids)).values(owner=new, **values))

    def close(self) -> None:
        with self._writer_turn:
            if self._writer is not None:
                self._writer.close()
                self._writer = self._flush_log = None
        self._engine.dispose()
        self.queue_engine.dispose()

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        if (writer := self._writer) is None:
            with self._engine.connect() as connection:
                yield connection
            return
        if not self._writer_turn.acquire(timeout=self._timeout):
            raise UnavailableError
        try:
            yield writer
        finally:
            self._writer_turn.release()

    def _sqlite(self, url: sa.URL, autocommit: bool = True) -> sa.Engine:
        engine = _engine(url, autocommit, max_overflow=-1, connect_args={"timeout": self._timeout})

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            if not autocommit:
                connection.isolation_level = "IMMEDIATE"  # As DBOS sets on its own connections.

        return engine

    def _postgres(self, url: sa.URL, autocommit: bool = True) -> sa.Engine:
        from softmeans.jobs.postgres import limit_waits  # Its driver is slow to import.

        # At worst a caller waits for the pool, for a ping, and then for a new connection.
        engine = _engine(
            url.set(drivername="postgresql+psycopg"),
            autocommit,
            pool_pre_ping=True,
            pool_timeout=self._timeout / 2,
            connect_args={"connect_timeout": math.ceil(self._timeout / 2)},
        )
        limit_waits(engine, lambda: START_SECONDS if self.is_starting else self._timeout)
        return engine

    def _install(self) -> str:
        """Make or upgrade the tables, and return the id that this database was given at first.

        In one transaction, and under a lock, since several nodes may start at the same moment.
        """
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            installation.create(connection, checkfirst=True)
            found = connection.execute(installation.select()).one_or_none()
            identity, version = found or (new_id(), 0)
            require_known_format(version, "The database")
            metadata.create_all(connection)  # Version 2 only adds a table.
            if version < FORMAT_VERSION:
                connection.execute(installation.delete())
                connection.execute(installation.insert().values((identity, FORMAT_VERSION)))
            connection.exec_driver_sql("COMMIT")
            if self.is_sqlite and not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                # So that a deleted small file gives its room back to the disk.
                connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
                with suppress(sa.exc.OperationalError):  # Without room for it, a later start will.
                    connection.exec_driver_sql("VACUUM")
        return str(identity)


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
