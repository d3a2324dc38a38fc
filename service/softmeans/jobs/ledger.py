"""The jobs table, which alone says what state a job is in.

    queued ──claim──▶ running ──finish──▶ succeeded or failed
       ▲────release─────┘        either may be cancelled

Each move is one conditional statement, so of two nodes that race, exactly one wins.
"""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple

import sqlalchemy as sa

from softmeans.errors import Fault, InvalidInputError, NotFoundError, SoftmeansError
from softmeans.jobs.database import (
    UNFINISHED,
    Database,
    Page,
    Row,
    first_id_at,
    is_id,
    jobs,
    nodes,
    read_page,
)
from softmeans.schemas.job import Status
from softmeans.work import Outcome
from softmeans_algorithms.core.monitor import Progress

# Built once: building a statement takes longer than running it.
_INSERT = jobs.insert()
_BY_ID = jobs.select().where(jobs.c.id == sa.bindparam("id"))
_BY_KEY = jobs.select().where(
    jobs.c.owner == sa.bindparam("owner"), jobs.c.idempotency_key == sa.bindparam("key")
)
_COUNTS = sa.select(jobs.c.status, sa.func.count()).where(UNFINISHED).group_by(jobs.c.status)


class Idempotency(NamedTuple):
    key: str
    fingerprint: str  # Of the request, to tell a retry from a key used twice.


@dataclass(frozen=True, slots=True)
class JobRecord:
    id: str
    owner: str
    algorithm: str
    status: Status
    created_at: float
    started_at: float | None = None
    finished_at: float | None = None
    dataset: str | None = None
    table_file: str = ""  # Empty if the job is not stored.
    progress: Progress | None = None
    error: SoftmeansError | None = None
    timings: dict[str, float] = field(default_factory=dict)  # Seconds, by stage.
    outcome: Outcome | None = None  # Present only in the call that ran the job.


class QueueEntry(NamedTuple):
    """What a worker must know of a queued job before it opens any file."""

    queue: str
    memory: int
    attempts: int = 0


class Ledger:
    def __init__(self, database: Database, node: str) -> None:
        self._database = database
        self._node = node

    def add(
        self, job: JobRecord, idempotency: Idempotency | None, entry: QueueEntry | None = None
    ) -> bool:
        """False if the idempotency key is taken or the dataset has gone. `flush` must follow."""
        values: dict[str, object] = {
            "id": job.id,
            "owner": job.owner,
            "algorithm": job.algorithm,
            "status": job.status.value,
            "dataset": job.dataset,
            "table_file": job.table_file,
            "created_at": job.created_at,
            "started_at": job.started_at,
            "finished_at": job.finished_at,
        }
        if idempotency:
            values |= {"idempotency_key": idempotency.key, "fingerprint": idempotency.fingerprint}
        if entry:
            values |= entry._asdict()
        if job.status is Status.RUNNING:
            values["node"] = self._node
        try:
            self._database.write(_INSERT, values, flushed=False)
        except sa.exc.IntegrityError:
            return False
        return True

    def flush(self) -> None:
        self._database.flush()

    def find(self, job_id: str) -> JobRecord | None:
        rows = self._database.read(_BY_ID, {"id": job_id}) if is_id(job_id) else ()
        return _record(rows[0]) if rows else None

    def get(self, owner: str, job_id: str) -> JobRecord:
        job = self.find(job_id)
        if job is None or job.owner != owner:
            raise NotFoundError(
                "job_not_found",
                f"There is no job {job_id[:64]!r}. It may have been deleted, or have expired.",
            )
        return job

    def replay(self, owner: str, idempotency: Idempotency) -> JobRecord | None:
        rows = self._database.read(_BY_KEY, {"owner": owner, "key": idempotency.key})
        if rows and rows[0].fingerprint != idempotency.fingerprint:
            raise InvalidInputError.at(
                "idempotency_key_reused",
                "This Idempotency-Key was first sent with a different request. Use a new key for "
                "each new request.",
                field="Idempotency-Key",
            )
        if not rows:
            return None
        self._database.flush()  # The request that added it may not have got that far.
        return _record(rows[0])

    def page(
        self, owner: str, limit: int, after: str | None, status: Status | None
    ) -> Page[JobRecord]:
        query = jobs.select().where(jobs.c.owner == owner)
        if status is not None:
            query = query.where(jobs.c.status == status.value)
        return read_page(self._database, query, _record, limit, after)

    def counts(self) -> dict[Status, int]:
        found = {Status(status): count for status, count in self._database.read(_COUNTS)}
        return {Status.QUEUED: 0, Status.RUNNING: 0} | found

    def queued(self, job_id: str | None = None) -> dict[str, QueueEntry]:
        """All queued jobs, oldest first, or just the one."""
        query = sa.select(jobs.c.id, jobs.c.queue, jobs.c.memory, jobs.c.attempts)
        query = query.where(UNFINISHED, jobs.c.status == Status.QUEUED.value)
        if job_id is not None:
            query = query.where(jobs.c.id == job_id)
        return {row.id: QueueEntry(*row[1:]) for row in sorted(self._database.read(query))}

    def claim(self, job_id: str) -> bool:
        return self._update(
            (jobs.c.id == job_id) & (jobs.c.status == Status.QUEUED.value),
            flushed=False,
            status=Status.RUNNING.value,
            node=self._node,
            attempts=jobs.c.attempts + 1,
            started_at=time.time(),
        )

    def report(self, job_id: str, progress: Progress) -> bool:
        """False once the job has been cancelled, deleted or taken over."""
        known = {key: value for key, value in progress._asdict().items() if value is not None}
        return self._update(self._running_here(job_id), flushed=False, progress=known)

    def succeed(self, job_id: str, timings: dict[str, float]) -> bool:
        return self._end(self._running_here(job_id), Status.SUCCEEDED, timings=timings)

    def fail(self, job_id: str, error: SoftmeansError) -> bool:
        waiting = (jobs.c.id == job_id) & (jobs.c.status == Status.QUEUED.value)
        saved = {
            "status": int(error.status),
            "code": error.code,
            "detail": error.detail,
            "errors": [asdict(fault) for fault in error.errors],
        }
        return self._end(waiting | self._running_here(job_id), Status.FAILED, error=saved)

    def cancel(self, job_id: str) -> bool:
        return self._end(sa.and_(jobs.c.id == job_id, UNFINISHED), Status.CANCELLED)

    def hand_back(self, job_id: str) -> bool:
        """Return a job to the queue without counting the attempt against it."""
        return self._release(self._running_here(job_id), attempts=jobs.c.attempts - 1)

    def release_abandoned(self, active: Collection[str]) -> None:
        """Queue again what dead nodes were running, and what this one has lost hold of."""
        running = sa.and_(UNFINISHED, jobs.c.status == Status.RUNNING.value)
        orphaned = jobs.c.node.not_in(sa.select(nodes.c.id))
        query = sa.select(jobs.c.id, jobs.c.node, jobs.c.attempts)
        for job in self._database.read(
            query.where(running, orphaned | (jobs.c.node == self._node))
        ):
            if job.node == self._node:
                if job.id not in active:
                    self.hand_back(job.id)
            else:
                same_run = (jobs.c.node == job.node) & (jobs.c.attempts == job.attempts)
                self._release(sa.and_(jobs.c.id == job.id, running, same_run))

    def remove(self, job_id: str) -> None:
        self._database.write(jobs.delete().where(jobs.c.id == job_id))

    def finished_before(self, moment: float, limit: int) -> list[str]:
        old = (jobs.c.id < first_id_at(moment)) & (jobs.c.finished_at < moment)
        return [row.id for row in self._database.read(sa.select(jobs.c.id).where(old).limit(limit))]

    def _running_here(self, job_id: str) -> sa.ColumnElement[bool]:
        return sa.and_(
            jobs.c.id == job_id, jobs.c.status == Status.RUNNING.value, jobs.c.node == self._node
        )

    def _end(self, which: sa.ColumnElement[bool], status: Status, **values: Any) -> bool:
        return self._update(
            which, status=status.value, finished_at=time.time(), progress=None, **values
        )

    def _release(self, which: sa.ColumnElement[bool], **values: Any) -> bool:
        return self._update(
            which, status=Status.QUEUED.value, node=None, started_at=None, progress=None, **values
        )

    def _update(self, which: sa.ColumnElement[bool], flushed: bool = True, **values: Any) -> bool:
        return self._database.write(jobs.update().where(which).values(values), flushed=flushed) > 0


def _error(status: int, code: str, detail: str, errors: list[Any]) -> SoftmeansError:
    error = SoftmeansError(code, detail, [Fault(**fault) for fault in errors])
    error.status = HTTPStatus(status)
    return error


def _record(row: Row) -> JobRecord:
    return JobRecord(
        id=row.id,
        owner=row.owner,
        algorithm=row.algorithm,
        status=Status(row.status),
        created_at=row.created_at,
        started_at=row.started_at,
        finished_at=row.finished_at,
        dataset=row.dataset,
        table_file=row.table_file,
        progress=Progress(**row.progress) if row.progress else None,
        error=row.error and _error(**row.error),
        timings=row.timings or {},
    )
