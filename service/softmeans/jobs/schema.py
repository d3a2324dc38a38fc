"""The database's tables. Times are seconds since 1970."""

import sqlalchemy as sa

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
