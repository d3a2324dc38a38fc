"""The job layer's front: one node's share of the work, and every owner's jobs and datasets."""

import shutil
import time
from collections.abc import Callable
from typing import Any

from softmeans.errors import ConflictError, StorageFullError
from softmeans.jobs.chores import Chores
from softmeans.jobs.database import Database
from softmeans.jobs.datasets import Datasets
from softmeans.jobs.failures import logger, storage_errors
from softmeans.jobs.files import Files, result_file
from softmeans.jobs.ids import new_id
from softmeans.jobs.intake import Intake
from softmeans.jobs.ledger import Ledger
from softmeans.jobs.memory import MemoryBudget
from softmeans.jobs.nodes import Nodes
from softmeans.jobs.queue import Queue
from softmeans.jobs.records import Idempotency, JobRecord, Page
from softmeans.jobs.retries import Retries
from softmeans.jobs.storage import open_storage
from softmeans.jobs.sweeping import Sweeper
from softmeans.jobs.watching import Watchers
from softmeans.jobs.worker import Worker
from softmeans.schemas.job import Status
from softmeans.settings import Settings
from softmeans.tables.table import Table
from softmeans.work import Outcome, Plan, Task
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import use_threads

_PROGRESS_SECONDS = 0.25
_UPKEEP_SECONDS = 2.0
_BEATS_BEFORE_TAKEOVER = 6
_STOP_SECONDS = 3.0
_EXPIRY_BATCH = 500


class Engine:
    """One to a process. `wait` and `watch` are for the event loop; the rest may block."""

    def __init__(
        self,
        settings: Settings,
        prepare: Callable[[Task], Plan],
        on_finish: Callable[[JobRecord], None] = lambda job: None,
    ) -> None:
        node = new_id()
        self._settings = settings
        self._on_finish = on_finish
        self.scratch_dir = settings.data_dir.resolve() / "scratch" / node
        self.memory = MemoryBudget(settings.job_memory)
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._database = Database(settings)
        self._nodes = Nodes(self._database, node, settings.takeover_after.total_seconds())
        self._beat()
        self._files = Files(open_storage(settings, self.scratch_dir))
        self._files.bind(self._database.installation)
        self._ledger = Ledger(self._database, node)
        self.datasets = Datasets(self._database, self._files)
        retries = Retries(settings.max_attempts, settings.takeover_after.total_seconds() / 2)
        self._worker = Worker(self._ledger, self._files, self.memory, prepare, retries, self._ended)
        self._queue = Queue(self._database, node, settings.workers, self._worker.run)
        self._intake = Intake(settings, self._ledger, self._files, self.memory, self._queue)
        self._sweeper = Sweeper(self._database, self._files, self._nodes, self.scratch_dir.parent)
        self._chores = Chores()
        self._watchers = Watchers(self._ledger)
        self.wait = self._watchers.wait
        self.watch = self._watchers.watch

    def start(self) -> None:
        use_threads(self._settings.threads)
        patience = self._settings.takeover_after.total_seconds()
        self._chores.repeat(self._beat, patience / _BEATS_BEFORE_TAKEOVER)
        self._queue.start()
        self._recover()  # Before the first sweep, which goes by who is alive.
        self._chores.repeat(self._worker.publish_progress, _PROGRESS_SECONDS)
        self._chores.repeat(self._recover, min(_UPKEEP_SECONDS, patience / 2))
        self._chores.repeat(self._clean, _UPKEEP_SECONDS)

    def stop(self) -> None:
        """Running jobs go back to the queue, for another node or the next start."""
        self._worker.stop(_STOP_SECONDS)
        self._chores.stop(_STOP_SECONDS)
        self._queue.stop()
        shutil.rmtree(self.scratch_dir, ignore_errors=True)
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
    ) -> JobRecord:
        """A small job comes back finished, within `wait` seconds; any other, queued.

        If a small job fails, its error is raised and nothing is kept.
        """
        job, is_new = self._intake.submit(plan, owner, wait, dataset, idempotency)
        if is_new and job.status.final:
            self._on_finish(job)
        return job

    def run_unstored(self, plan: Plan, monitor: Monitor) -> JobRecord:
        job = self._intake.run_unstored(plan, monitor)
        self._on_finish(job)
        return job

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
            self._worker.interrupt(job_id)
            self._ended(job_id)
        return self.get(owner, job_id)

    def delete(self, owner: str, job_id: str) -> None:
        job = self.get(owner, job_id)
        self._remove(job_id)
        self._worker.interrupt(job_id)
        self._watchers.wake(job_id)
        if job.dataset is not None:
            self.datasets.purge(job.dataset)

    def outcome(self, job: JobRecord) -> Outcome:
        return job.outcome or self._files.open(result_file(_succeeded(job).id)).outcome()

    def table(self, job: JobRecord) -> Table:
        return self._files.open(_succeeded(job).table_file).table

    def model(self, owner: str, job_id: str) -> dict[str, Any]:
        return self._files.open(result_file(_succeeded(self.get(owner, job_id)).id)).model

    def _remove(self, job_id: str) -> None:
        try:
            self._ledger.remove(job_id)
        except StorageFullError:  # Even removing a row takes room, which the files will make.
            self._files.delete_job(job_id)
            self._ledger.remove(job_id)
        self._files.delete_job(job_id)

    def _ended(self, job_id: str) -> None:
        self._watchers.wake(job_id)
        if job := self._ledger.find(job_id):
            self._on_finish(job)

    def _beat(self) -> None:
        self._nodes.beat()
        # Each time, because the folder of a node that seemed dead is swept away.
        self.scratch_dir.mkdir(parents=True, exist_ok=True)

    def _recover(self) -> None:
        for node in self._nodes.bury_dead():
            logger.warning("taking over from a dead node", extra={"node": node})
        self._ledger.release_abandoned(self._worker.in_hand)
        with storage_errors():
            self._queue.reconcile(self._ledger, self._nodes, self._worker.in_hand)

    def _clean(self) -> None:
        if self._settings.retention is not None:
            cutoff = time.time() - self._settings.retention.total_seconds()
            while expired := self._ledger.finished_before(cutoff, _EXPIRY_BATCH):
                for job_id in expired:
                    self._remove(job_id)
            self.datasets.expire(cutoff)
        self.datasets.purge()
        self._files.close_idle()
        self._sweeper.sweep_if_due()


def _succeeded(job: JobRecord) -> JobRecord:
    if job.status is Status.SUCCEEDED:
        return job
    advice = "Send the fit again." if job.status.final else "Wait for it with `?wait=SECONDS`."
    raise ConflictError(
        "job_not_succeeded", f"Job {job.id} has no result: its status is {job.status}. {advice}"
    )
