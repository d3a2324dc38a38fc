"""Jobs and datasets as the rest of the service sees them, and this node's share of the work."""

import asyncio
import shutil
import tempfile
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress

from softmeans.errors import ConflictError, SoftmeansError, StorageFullError
from softmeans.jobs.database import START_SECONDS, Database, Page, new_id
from softmeans.jobs.datasets import Datasets
from softmeans.jobs.disk import FileLock, make_folder
from softmeans.jobs.failures import failing_to_start, logger, storage_errors
from softmeans.jobs.files import Files, result_file
from softmeans.jobs.ledger import Idempotency, JobRecord, Ledger
from softmeans.jobs.memory import MemoryBudget, Reservation, Reserve, Tally
from softmeans.jobs.queue import Queue
from softmeans.jobs.runner import HandOver, Runner, queue_for
from softmeans.jobs.storage import open_storage
from softmeans.jobs.upkeep import Nodes, PeriodicTasks, Sweeper
from softmeans.schemas.job import Status
from softmeans.settings import Settings
from softmeans.tables.table import Table
from softmeans.work import Clustering, Plan, StoredTask
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import use_threads

_PROGRESS_SECONDS = 0.25
_UPKEEP_SECONDS = 2.0
_BEATS_BEFORE_TAKEOVER = 6
_STOP_SECONDS = 3.0
_EXPIRY_BATCH = 500
_STORAGE_ADVICE = ("SOFTMEANS_DATA_DIR", "SOFTMEANS_STORAGE_URL and, for S3, the AWS_* variables")

# This node wakes a watcher when it ends a job. What other nodes do is found by asking.
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.25


class Engine:
    """One to a process. `wait` and `watch` are for the event loop; the rest may block."""

    def __init__(
        self,
        settings: Settings,
        prepare: Callable[[StoredTask, Table], Plan],
        on_finish: Callable[[JobRecord], None] = lambda job: None,
        tally: Tally | None = None,
    ) -> None:
        node = new_id()
        self._settings = settings
        self._on_finish = on_finish
        self.scratch_dir = settings.data_dir.resolve() / "scratch" / node
        self._locks = settings.data_dir.resolve() / "locks"
        self.memory = MemoryBudget(settings.job_memory, tally)
        with failing_to_start("The data folder", "SOFTMEANS_DATA_DIR"):
            make_folder(settings.data_dir)
            self._locks.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=settings.data_dir).close()
        with self._starting_alone():
            self._database = Database(settings)
            takeover = settings.takeover_after.total_seconds()
            self._nodes = Nodes(self._database, node, takeover, self._locks)
            self._beat()
            self._adopt()
            with failing_to_start("The file store", _STORAGE_ADVICE[bool(settings.storage_url)]):
                storage = open_storage(settings, self._database, self.scratch_dir)
                timeout = settings.storage_timeout.total_seconds()
                self._files = Files(storage, self.memory.cache, timeout)
                self._files.bind(self._database.installation)
        self._ledger = Ledger(self._database, node)
        self.datasets = Datasets(self._database, self._files)
        self._runner = Runner(
            settings, self._ledger, self._files, self.memory, prepare, self._ended
        )
        self._queue = Queue(self._database, node, settings.workers, self._runner.run_queued)
        self._sweeper = Sweeper(self._database, self._files, self._nodes, self.scratch_dir.parent)
        self._tasks = PeriodicTasks()
        self._watchers = Watchers(self._ledger)
        self.wait = self._watchers.wait
        self.watch = self._watchers.watch

    def start(self) -> None:
        use_threads(self._settings.threads)
        timeout = self._settings.takeover_after.total_seconds()
        self._tasks.repeat(self._beat, timeout / _BEATS_BEFORE_TAKEOVER)
        with self._starting_alone():
            self._queue.start()
            self._recover()  # Before the first sweep, which goes by who is alive.
        self._database.is_starting = False
        self._tasks.repeat(self._runner.publish_progress, _PROGRESS_SECONDS)
        self._tasks.repeat(self._recover, min(_UPKEEP_SECONDS, timeout / 2))
        self._tasks.repeat(self._clean, _UPKEEP_SECONDS)
        self._tasks.repeat(self._files.catch_up, _UPKEEP_SECONDS)
        self._tasks.repeat(self.memory.tidy, _PROGRESS_SECONDS)

    def stop(self) -> None:
        """Running jobs go back to the queue, for another node or the next start."""
        with suppress(SoftmeansError):  # After an outage, others take over as from a crash.
            self._runner.stop(_STOP_SECONDS)
        self._tasks.stop(_STOP_SECONDS)
        self._queue.stop()
        shutil.rmtree(self.scratch_dir, ignore_errors=True)
        with suppress(SoftmeansError):
            self._files.catch_up()
        with suppress(SoftmeansError):
            self._nodes.leave()
        self._database.close()

    def check(self) -> None:
        """Raises if the database does not answer."""
        self._nodes.living()

    def submit(
        self,
        plan: Plan,
        owner: str,
        *,
        wait: float,
        dataset: str | None = None,
        idempotency: Idempotency | None = None,
        on_start: Callable[[HandOver], object] = lambda _: None,
    ) -> JobRecord:
        """A small job runs on this thread, if `wait` allows. Any other comes back queued.

        If a small job fails before it is handed over, its error is raised and nothing is kept.
        """
        job = self._runner.submit(plan, owner, wait, dataset, idempotency, on_start)
        if job.status is Status.QUEUED:
            self._queue.offer(job.id, queue_for(plan))
        return job

    def run_unstored(self, plan: Plan, monitor: Monitor, memory: Reservation) -> JobRecord:
        return self._runner.run_unstored(plan, monitor, memory)

    def replay(self, owner: str, idempotency: Idempotency) -> JobRecord | None:
        """The job that was first sent with this key."""
        return self._ledger.replay(owner, idempotency)

    def get(self, owner: str, job_id: str) -> JobRecord:
        return self._ledger.get(owner, job_id)

    def page(
        self, owner: str, *, limit: int, after: str | None = None, status: Status | None = None
    ) -> Page[JobRecord]:
        return self._ledger.page(owner, limit, after, status)

    def counts(self) -> dict[Status, int]:
        """The queued and the running jobs of all owners, on all nodes."""
        return self._ledger.counts()

    def cancel(self, owner: str, job_id: str) -> JobRecord:
        """A job that has already ended is left as it is."""
        self.get(owner, job_id)
        if self._ledger.cancel(job_id):
            self._runner.interrupt(job_id)
            self._ended(self.get(owner, job_id))
        return self.get(owner, job_id)

    def delete(self, owner: str, job_id: str) -> None:
        job = self.get(owner, job_id)
        self._remove(job_id)
        self._runner.interrupt(job_id)
        self._watchers.wake(job_id)
        if job.dataset is not None:
            self.datasets.purge(job.dataset)

    def outcome(self, job: JobRecord, reserve: Reserve | None = None) -> Clustering:
        return job.outcome or self._files.open(result_file(_succeeded(job).id)).outcome(reserve)

    def table(self, job: JobRecord) -> Table:
        return self._files.table(_succeeded(job).table_file)

    def model(self, owner: str, job_id: str) -> memoryview:
        """The model document's JSON, where it lies in its file."""
        return self._files.open(result_file(_succeeded(self.get(owner, job_id)).id)).text("model")

    @contextmanager
    def _starting_alone(self) -> Iterator[None]:
        """Processes that share a folder take turns, since SQLite is set up in several steps."""
        setting = "SOFTMEANS_DATABASE_URL" if self._settings.database_url else "SOFTMEANS_DATA_DIR"
        with failing_to_start("The database", setting):
            lock = FileLock(self._locks / "start", wait=START_SECONDS)
            try:
                yield
            finally:
                lock.release()

    def _adopt(self) -> None:
        """Repeated, since a node with the earlier settings may still be running."""
        for old, new in self._settings.successors().items():
            self._database.change_owner(old, new)

    def _remove(self, job_id: str) -> None:
        try:
            self._ledger.remove(job_id)
        except StorageFullError:  # Even removing a row takes room, which the files will make.
            with suppress(StorageFullError):
                self._files.delete_job(job_id)
            self._ledger.remove(job_id)
        self._files.delete_job(job_id)

    def _ended(self, job: JobRecord) -> None:
        self._watchers.wake(job.id)
        self._on_finish(job)

    def _beat(self) -> None:
        self._nodes.beat()
        # Each time, because the folder of a node that seemed dead is swept away.
        self.scratch_dir.mkdir(parents=True, exist_ok=True)

    def _recover(self) -> None:
        for node in self._nodes.remove_dead():
            logger.warning("taking over from a dead node", extra={"node": node})
        self._ledger.release_abandoned(self._runner.active)
        with storage_errors():
            self._queue.reconcile(self._ledger, self._nodes, self._runner.active)

    def _clean(self) -> None:
        if self._settings.retention is not None:
            cutoff = time.time() - self._settings.retention.total_seconds()
            while expired := self._ledger.finished_before(cutoff, _EXPIRY_BATCH):
                for job_id in expired:
                    self._remove(job_id)
            self.datasets.expire(cutoff)
        self.datasets.purge()
        self._adopt()
        self._sweeper.sweep_if_due()


def _succeeded(job: JobRecord) -> JobRecord:
    if job.status is Status.SUCCEEDED:
        return job
    advice = "Send the fit again." if job.status.final else "Wait for it with `?wait=SECONDS`."
    raise ConflictError(
        "job_not_succeeded", f"Job {job.id} has no result: its status is {job.status}. {advice}"
    )


class Watchers:
    """Follows jobs from the event loop, without holding a thread."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._wakers: dict[Callable[[], object], str] = {}
        self._lock = threading.Lock()

    def wake(self, job_id: str) -> None:
        """From any thread."""
        with self._lock:
            for waker, watched in self._wakers.items():
                if watched == job_id:
                    waker()

    async def wait(self, owner: str, job_id: str, seconds: float) -> JobRecord:
        """The job once it has ended, or as it is when the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), aclosing(self.watch(owner, job_id)) as changes:
                async for job in changes:
                    if job.status.final:
                        return job
        return await asyncio.to_thread(self._ledger.get, owner, job_id)

    async def watch(self, owner: str, job_id: str) -> AsyncGenerator[JobRecord, None]:
        """The job as it is, then after each change of status or progress until it ends."""
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def waker() -> None:
            loop.call_soon_threadsafe(woken.set)

        with self._lock:
            self._wakers[waker] = job_id
        try:
            seen, pause = None, _FIRST_PAUSE
            while True:
                woken.clear()
                job = await asyncio.to_thread(self._ledger.get, owner, job_id)
                if seen != (job.status, job.progress):
                    seen = (job.status, job.progress)
                    yield job
                if job.status.final:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), pause)
                pause = min(pause * 1.5, _LONGEST_PAUSE)
        finally:
            with self._lock:
                del self._wakers[waker]
