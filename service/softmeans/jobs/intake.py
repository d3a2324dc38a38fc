"""Accepts fits: a small one runs at once, and any other is queued.

A job is accepted only when its caller is answered. By then its files and its row are written, in
that order, so a crash can leave a file without a row, which is swept up, but never the reverse.
"""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from softmeans.errors import OverloadedError
from softmeans.jobs.container import Arrays
from softmeans.jobs.direct import Deadline, Seats
from softmeans.jobs.files import (
    Files,
    dataset_file,
    input_file,
    outcome_arrays,
    result_file,
    table_arrays,
    task_arrays,
)
from softmeans.jobs.ids import new_id
from softmeans.jobs.ledger import Ledger, Ticket
from softmeans.jobs.memory import MemoryBudget, memory_errors
from softmeans.jobs.queue import LARGE, SMALL, Queue
from softmeans.jobs.records import Idempotency, JobRecord
from softmeans.schemas.job import Status
from softmeans.settings import Settings
from softmeans.work import Plan, Task
from softmeans_algorithms.core.monitor import Monitor, StoppedError

# A fit that is guessed to take longer than this is queued.
_SMALL_SECONDS = 1.0
# When the guess was wrong, the most that is spent before the job is queued after all.
_LONGEST_DIRECT_SECONDS = 3.0
# From this size, a table is written while its fit runs rather than with the result.
_WRITE_ALONGSIDE_BYTES = 1 << 20
_UNSTORED_SEATS = 16


class Intake:
    def __init__(
        self, settings: Settings, ledger: Ledger, files: Files, memory: MemoryBudget, queue: Queue
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._files = files
        self._memory = memory
        self._queue = queue
        self._seats = Seats(settings.workers, memory)
        self._unstored_seats = Seats(_UNSTORED_SEATS, memory)
        self._writers = ThreadPoolExecutor(settings.workers + 1, thread_name_prefix="table-writer")
        self._admission = threading.Lock()

    def submit(
        self,
        plan: Plan,
        owner: str,
        patience: float,
        dataset: str | None,
        idempotency: Idempotency | None,
    ) -> tuple[JobRecord, bool]:
        """The job, and whether it is new rather than one with the same idempotency key."""
        self._memory.require_possible(plan.memory)
        job = JobRecord(
            new_id(), owner, plan.task.algorithm, Status.QUEUED, time.time(), dataset=dataset
        )
        queue = SMALL if plan.seconds <= _SMALL_SECONDS else LARGE
        accepted = None
        if queue == SMALL and plan.seconds < patience and self._settings.workers:
            with self._seats.enter(plan) as admitted:
                try:
                    if admitted:
                        seconds = min(patience, _LONGEST_DIRECT_SECONDS)
                        accepted = self._run_now(job, plan, Deadline(seconds), idempotency)
                except StoppedError:
                    queue = LARGE if patience >= _SMALL_SECONDS else SMALL
        accepted = accepted or self._enqueue(job, plan, queue, idempotency)
        return accepted, accepted.id == job.id

    def run_unstored(self, plan: Plan, monitor: Monitor) -> JobRecord:
        self._memory.require_possible(plan.memory + plan.task.table.numbers.nbytes)
        with self._unstored_seats.enter(plan) as admitted:
            if not admitted:
                raise OverloadedError(
                    "server_busy",
                    "There is no room for this fit now, and with `store: false` it cannot wait in "
                    "the queue. Try again shortly, or leave `store` out.",
                )
            job = JobRecord(new_id(), "", plan.task.algorithm, Status.QUEUED, time.time())
            return _run(job, plan, monitor)

    def _run_now(
        self, job: JobRecord, plan: Plan, monitor: Monitor, idempotency: Idempotency | None
    ) -> JobRecord:
        table = plan.task.table
        writing: Future[None] | None = None
        if job.dataset is not None:
            table_file = dataset_file(job.dataset)
        elif table.numbers.nbytes >= _WRITE_ALONGSIDE_BYTES:
            table_file = input_file(job.id)
            writing = self._writers.submit(self._write_input, job.id, plan.task, with_table=True)
        else:
            table_file = result_file(job.id)
        try:
            job = _run(job, plan, monitor, table_file)
            assert job.outcome is not None
            with monitor.timing("store"):
                own_table = table_arrays(table) if table_file == result_file(job.id) else {}
                self._files.write(result_file(job.id), {**outcome_arrays(job.outcome), **own_table})
                if writing:
                    writing.result()
        except Exception:
            if writing:
                wait([writing])
                self._files.delete_job(job.id)
            raise
        with monitor.timing("store"):
            return self._record(job, plan.task, idempotency)

    def _enqueue(
        self, job: JobRecord, plan: Plan, queue: str, idempotency: Idempotency | None
    ) -> JobRecord:
        self._require_room()  # Before writing what may be gigabytes.
        self._write_input(job.id, plan.task, with_table=job.dataset is None)
        job = replace(
            job, table_file=dataset_file(job.dataset) if job.dataset else input_file(job.id)
        )
        with self._admission:
            try:
                self._require_room()
            except OverloadedError:
                self._files.delete_job(job.id)
                raise
            accepted = self._record(job, plan.task, idempotency, Ticket(queue, plan.memory))
        if accepted.id == job.id:
            self._queue.offer(job.id, queue)
        return accepted

    def _record(
        self,
        job: JobRecord,
        task: Task,
        idempotency: Idempotency | None,
        ticket: Ticket | None = None,
    ) -> JobRecord:
        """Add the row, or yield to the job that has just been given the same key."""
        with self._files.deleted_if_refused(input_file(job.id), result_file(job.id)):
            while not self._ledger.add(job, idempotency, ticket):
                if idempotency and (first := self._ledger.replay(job.owner, idempotency)):
                    self._files.delete_job(job.id)
                    return first
                if job.dataset is not None:
                    # It was deleted after it was opened, so the job needs a table of its own.
                    self._write_input(job.id, task, with_table=True)
                    job = replace(job, dataset=None, table_file=input_file(job.id))
        return job

    def _write_input(self, job_id: str, task: Task, *, with_table: bool) -> None:
        table: Arrays = table_arrays(task.table) if with_table else {}
        self._files.write(input_file(job_id), {**task_arrays(task), **table})

    def _require_room(self) -> None:
        if self._ledger.counts()[Status.QUEUED] >= self._settings.max_queued_jobs:
            raise OverloadedError(
                "queue_full",
                f"The queue holds its limit of {self._settings.max_queued_jobs:,} jobs "
                "(SOFTMEANS_MAX_QUEUED_JOBS). Try again shortly.",
            )


def _run(job: JobRecord, plan: Plan, monitor: Monitor, table_file: str = "") -> JobRecord:
    with memory_errors():
        outcome = plan.run(monitor)
    return replace(
        job,
        status=Status.SUCCEEDED,
        started_at=job.created_at,
        finished_at=time.time(),
        table_file=table_file,
        timings=monitor.timings,
        outcome=outcome,
    )
