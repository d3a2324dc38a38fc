"""Runs fits and stores their results: a small one within its request, and any other from the queue.

A job is accepted only when its caller is answered. By then its files and its row are written, in
that order, so a crash can leave a file without a row, which is swept up, but never the reverse.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from softmeans.errors import OverloadedError, SoftmeansError, StorageFullError
from softmeans.jobs.database import new_id
from softmeans.jobs.failures import UnavailableError, logger
from softmeans.jobs.files import (
    Files,
    dataset_file,
    input_file,
    outcome_arrays,
    result_file,
    table_arrays,
    task_arrays,
)
from softmeans.jobs.ledger import Idempotency, JobRecord, Ledger, QueueEntry
from softmeans.jobs.memory import (
    MemoryBudget,
    Reservation,
    memory_errors,
    table_bytes,
    without_frames,
)
from softmeans.jobs.queue import LARGE, SMALL
from softmeans.schemas.job import Status
from softmeans.settings import Settings
from softmeans.tables.table import Table
from softmeans.work import Outcome, Plan, StoredTask, Task
from softmeans_algorithms.core.monitor import Monitor, StoppedError

# By their estimated times: a tiny fit needs no slot, and one that is not small is queued.
_TINY_SECONDS = 0.05
_SMALL_SECONDS = 1.0
_UNSTORED_SLOTS = 16
_WRITING_THREADS = 16
# From this size, a table is written while its fit runs rather than with the result.
_WRITE_ALONGSIDE_BYTES = 1 << 20
# Long enough for short retries to follow one another, and no longer, since it holds a worker.
_RETRY_WAIT_SECONDS = 0.25
_OUTAGE_PAUSE_SECONDS = 1.0

HandOver = Callable[[int], JobRecord | None]
"""Records a fit that is running within its request, so that the request can be answered without it.

The job takes over so many of the request's bytes. The result is None if it has ended meanwhile.
"""


@dataclass
class _Run:
    """A fit in progress on this node."""

    job: JobRecord
    idempotency: Idempotency | None = None
    monitor: Monitor = field(default_factory=Monitor)
    recorded: bool = False  # Whether the ledger has it as running here.
    ended: bool = False
    is_in_doubt: bool = False  # After an outage, its row may have been added all the same.
    with_input: Future[JobRecord] | None = None  # The job, once its table has been written.
    # Held while the job's row is written, so that it is recorded once.
    recording: threading.Lock = field(default_factory=threading.Lock)

    def job_so_far(self) -> JobRecord:
        return self.with_input.result() if self.with_input and not self.recorded else self.job


class Runner:
    """`prepare` remakes the plan of a stored task. `on_end` hears of each job that ends here."""

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        files: Files,
        memory: MemoryBudget,
        prepare: Callable[[StoredTask, Table], Plan],
        on_end: Callable[[JobRecord], None],
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._files = files
        self._memory = memory
        self._prepare = prepare
        self._on_end = on_end
        self.active: dict[str, _Run] = {}
        self._writers = ThreadPoolExecutor(_WRITING_THREADS, thread_name_prefix="input")
        self._inline_slots = threading.Semaphore(settings.workers)
        self._unstored_slots = threading.Semaphore(_UNSTORED_SLOTS)
        self._overrunning: set[str] = set()
        self._admission = threading.Lock()
        self._retrying = threading.Lock()
        self._up_since = time.monotonic()
        self._stopping = False

    def submit(
        self,
        plan: Plan,
        owner: str,
        wait: float,
        dataset: str | None,
        idempotency: Idempotency | None,
        on_start: Callable[[HandOver], object],
    ) -> JobRecord:
        """Run a fit on this thread if it should take less than `wait`, or else queue it."""
        self._memory.require_possible(plan.memory)
        job = JobRecord(new_id(), owner, plan.task.algorithm, Status.QUEUED, time.time())
        if dataset is not None:
            job = replace(job, dataset=dataset, table_file=dataset_file(dataset))
        run = _Run(job, idempotency)
        is_small = plan.seconds <= _SMALL_SECONDS and plan.seconds < wait
        has_room = len(self._overrunning) < self._settings.workers
        with ExitStack() as held:
            memory = held.enter_context(Reservation(self._memory))
            if is_small and has_room and _admitted(plan, self._inline_slots, memory, held):
                return self._run_inline(run, plan, memory, on_start)
        return self._enqueue(run, plan)

    def run_unstored(self, plan: Plan, monitor: Monitor, memory: Reservation) -> JobRecord:
        """`memory` is the request's, which holds the table and goes on to hold the outcome."""
        self._memory.require_possible(memory.size + plan.memory)
        job = JobRecord(new_id(), "", plan.task.algorithm, Status.QUEUED, time.time())
        with ExitStack() as held, memory_errors():
            if not _admitted(plan, self._unstored_slots, memory, held):
                raise OverloadedError(
                    "server_busy",
                    "There is no room for this fit now, and with `store: false` it cannot wait in "
                    "the queue. Try again shortly, or leave `store` out.",
                )
            monitor.reserve = memory.add
            job = _succeeded(job, plan.run(monitor), monitor)
        self._on_end(job)
        return job

    def run_queued(self, job_id: str) -> bool:
        """Safe to call twice, or for a job that has ended. Returns whether more work is welcome."""
        try:
            job = self._ledger.find(job_id)
        except UnavailableError:
            return False
        if job is None:
            return True
        run = _Run(job)
        # A node that was frozen can be dealt a job that it is still running.
        if self.active.setdefault(job_id, run) is not run:
            return False
        with Reservation(self._memory) as memory, self._ending(run, in_request=False):
            entry = self._still_queued(job_id)
            with self._retry_turn(entry.attempts):
                memory.wait_for(entry.memory, lambda: self._still_queued(job_id))
                run.recorded = self._ledger.claim(job_id)
                if run.recorded:
                    self._fit_and_store(run, self._plan_of(job, memory), memory)
        return not self._stopping

    def interrupt(self, job_id: str) -> None:
        self._memory.cache.drop(_plan_key(job_id))
        if run := self.active.get(job_id):
            run.monitor.stop()

    def publish_progress(self) -> None:
        """The reply is also how a cancel or a delete on another node reaches this one."""
        for run in list(self.active.values()):
            if run.recorded and not self._report(run):
                run.monitor.stop()

    def stop(self, seconds: float) -> None:
        """Hand every job back to the queue."""
        self._stopping = True
        deadline = time.monotonic() + seconds
        while self.active and time.monotonic() < deadline:
            for job_id in list(self.active):
                self.interrupt(job_id)
            time.sleep(0.01)
        for job_id in list(self.active):
            self._ledger.hand_back(job_id)

    def _fit_and_store(self, run: _Run, plan: Plan, memory: Reservation) -> JobRecord:
        """The one place where a stored job runs, whether in its request or from the queue."""
        run.monitor.reserve = memory.add
        outcome = plan.run(run.monitor)
        while True:
            try:
                return self._store(run, plan, outcome)
            except UnavailableError:
                if not run.recorded:
                    raise
            time.sleep(_OUTAGE_PAUSE_SECONDS)  # The result is kept until storage is back.

    def _store(self, run: _Run, plan: Plan, outcome: Outcome) -> JobRecord:
        with run.recording, run.monitor.timing("store"):
            run.ended = True
            run.monitor.report("storing")
            if run.recorded and not self._report(run):
                raise StoppedError
            job, arrays = run.job_so_far(), outcome_arrays(outcome)
            if not job.table_file:
                job = replace(job, table_file=result_file(job.id))
                arrays = {**arrays, **table_arrays(plan.task.table)}
            self._files.write(result_file(job.id), arrays)
            job = _succeeded(job, outcome, run.monitor)
            if not run.recorded:
                job = self._record(job, plan.task, run.idempotency)
                self._ledger.flush()
        if not run.recorded:
            if job.id == run.job.id:
                self._on_end(job)
        elif self._ledger.succeed(job.id, run.monitor.timings):
            self._announce(job.id)
        elif (now := self._ledger.find(job.id)) is None or now.status is Status.CANCELLED:
            # Otherwise another node has taken the job over, and the result file is that node's.
            self._files.delete(result_file(job.id))
        return job

    @contextmanager
    def _ending(self, run: _Run, in_request: bool) -> Iterator[None]:
        """Send a run's error to the request that still waits for it, or else to the ledger."""
        job_id = run.job.id
        try:
            with memory_errors():
                yield
        except Exception as error:
            with run.recording:
                run.ended = True
            if in_request and not run.recorded:
                raise
            # If the ledger is out of reach, `release_abandoned` queues the job again later.
            with suppress(OverloadedError, StorageFullError):
                if isinstance(error, StoppedError | OverloadedError):
                    self._ledger.hand_back(job_id)
                elif self._ledger.fail(job_id, _as_told(error, job_id)):
                    self._announce(job_id)
            without_frames(error)
        finally:
            self.active.pop(job_id, None)

    def _run_inline(
        self, run: _Run, plan: Plan, memory: Reservation, on_start: Callable[[HandOver], object]
    ) -> JobRecord:
        if not run.job.table_file and plan.task.table.numbers.nbytes >= _WRITE_ALONGSIDE_BYTES:
            run.with_input = self._writers.submit(self._write_input, run.job, plan.task)
        on_start(partial(self._hand_over, run, plan, memory))
        try:
            with self._ending(run, in_request=True):
                job = self._fit_and_store(run, plan, memory)
        except Exception as error:
            if run.with_input:
                run.with_input.exception()  # Waits, or the file would appear after its deletion.
            if not (run.is_in_doubt or isinstance(error, OverloadedError)):  # Or the sweep judges.
                self._files.delete_job(run.job.id)
            raise
        finally:
            self._overrunning.discard(run.job.id)
        return run.job if run.recorded else job

    def _hand_over(self, run: _Run, plan: Plan, memory: Reservation, size: int) -> JobRecord | None:
        with run.recording:
            if run.ended:
                return None
            memory.keep(memory.size + size)
            self._overrunning.add(run.job.id)
            try:
                return self._record_running(run, plan)
            except BaseException as error:
                run.is_in_doubt = isinstance(error, OverloadedError)
                run.monitor.stop()
                raise

    def _record_running(self, run: _Run, plan: Plan) -> JobRecord:
        job = run.job_so_far()
        if job.table_file != input_file(job.id):
            job = self._write_input(job, plan.task)
        job = replace(job, status=Status.RUNNING, started_at=job.created_at)
        self.active[job.id] = run  # Before its row, or it would seem abandoned.
        accepted = self._record(job, plan.task, run.idempotency, QueueEntry(LARGE, plan.memory, 1))
        if accepted.id == job.id:
            run.job, run.recorded = accepted, True
        else:
            run.monitor.stop()
        self._ledger.flush()
        return accepted

    def _enqueue(self, run: _Run, plan: Plan) -> JobRecord:
        self._require_room()  # Before writing what may be gigabytes.
        job = self._write_input(run.job, plan.task)
        with self._admission:
            try:
                self._require_room()
            except OverloadedError:
                self._files.delete_job(job.id)
                raise
            entry = QueueEntry(queue_for(plan), plan.memory)
            accepted = self._record(job, plan.task, run.idempotency, entry)
        self._ledger.flush()  # Outside the lock, so that others can share it.
        if accepted.id == job.id and self._settings.workers:
            # The plan holds the table, and perhaps an encoded copy of it.
            table = plan.task.table
            size = table_bytes(table) + min(plan.memory, table.numbers.nbytes)
            self._memory.cache.put(_plan_key(job.id), plan, size)
        return accepted

    def _require_room(self) -> None:
        if self._ledger.counts()[Status.QUEUED] >= self._settings.max_queued_jobs:
            raise OverloadedError(
                "queue_full",
                f"The queue holds its limit of {self._settings.max_queued_jobs:,} jobs "
                "(SOFTMEANS_MAX_QUEUED_JOBS). Try again shortly.",
            )

    def _write_input(self, job: JobRecord, task: Task) -> JobRecord:
        """Store the task, with its table unless that is a dataset."""
        table = {} if job.dataset else table_arrays(task.table)
        self._files.write(input_file(job.id), {**task_arrays(task), **table})
        return job if job.dataset else replace(job, table_file=input_file(job.id))

    def _record(
        self,
        job: JobRecord,
        task: Task,
        idempotency: Idempotency | None,
        entry: QueueEntry | None = None,
    ) -> JobRecord:
        """Add the row, or yield to the job that has just been given the same key."""
        with self._files.deleted_if_refused(input_file(job.id), result_file(job.id)):
            while not self._ledger.add(job, idempotency, entry):
                if idempotency and (first := self._ledger.replay(job.owner, idempotency)):
                    self._files.delete_job(job.id)
                    return first
                if job.dataset is not None:
                    # It was deleted after it was opened, so the job needs a table of its own.
                    job = self._write_input(replace(job, dataset=None), task)
        return job

    def _still_queued(self, job_id: str) -> QueueEntry:
        entry = self._ledger.queued(job_id).get(job_id)
        if entry is None or self._stopping:
            raise StoppedError
        return entry

    def _plan_of(self, job: JobRecord, memory: Reservation) -> Plan:
        plan: Plan | None = self._memory.cache.drop(_plan_key(job.id))
        if plan is None:
            task = self._files.open(input_file(job.id)).task()
            return self._prepare(task, self._files.table(job.table_file))
        memory.keep(memory.size + table_bytes(plan.task.table))  # The cache's, so far.
        return plan

    @contextmanager
    def _retry_turn(self, attempts: int) -> Iterator[None]:
        """Raises StoppedError if a job that a crash cut short should stay in the queue for now.

        Nothing says whether the job caused the crash, so retries run one at a time. From the second
        on, they also wait until the node has stayed up for a while: a node that keeps dying for
        some other reason then uses up no job's attempts.
        """
        if attempts >= self._settings.max_attempts:
            raise SoftmeansError(
                "worker_lost",
                f"This job was cut short {attempts} times, most likely because its worker ran out "
                "of memory. Use fewer rows or clusters, or a larger machine.",
            )
        with ExitStack() as held:
            if attempts:
                uptime = time.monotonic() - self._up_since
                needed = (attempts - 1) * self._settings.takeover_after.total_seconds() / 2
                if uptime < needed or not self._retrying.acquire(timeout=_RETRY_WAIT_SECONDS):
                    raise StoppedError
                held.callback(self._retrying.release)
            yield

    def _report(self, run: _Run) -> bool:
        return self._ledger.report(run.job.id, run.monitor.progress)

    def _announce(self, job_id: str) -> None:
        if job := self._ledger.find(job_id):
            self._on_end(job)


def queue_for(plan: Plan) -> str:
    return SMALL if plan.seconds <= _SMALL_SECONDS else LARGE


def _plan_key(job_id: str) -> str:
    return f"{job_id}.plan"


def _admitted(plan: Plan, slots: threading.Semaphore, memory: Reservation, held: ExitStack) -> bool:
    """Whether a slot and memory are free now. `held` gives the slot back."""
    if plan.seconds > _TINY_SECONDS:
        if not slots.acquire(blocking=False):
            return False
        held.callback(slots.release)
    return memory.try_grow_to(memory.size + plan.memory)


def _succeeded(job: JobRecord, outcome: Outcome, monitor: Monitor) -> JobRecord:
    return replace(
        job,
        status=Status.SUCCEEDED,
        started_at=job.created_at,
        finished_at=time.time(),
        timings=monitor.timings,
        outcome=outcome,
    )


def _as_told(error: Exception, job_id: str) -> SoftmeansError:
    """The error as the job's owner may see it."""
    if isinstance(error, SoftmeansError):
        return error
    logger.error("job crashed", extra={"job": job_id}, exc_info=error)
    return SoftmeansError(
        "internal_error", "The job met a fault in the server. Its log has the details."
    )
