"""The queue that deals jobs out to workers. The only module that knows DBOS.

Only ids pass through it, and the ledger can always refill it: see `reconcile`.
"""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from softmeans.errors import SoftmeansError
from softmeans.jobs.database import Database
from softmeans.jobs.ledger import Ledger
from softmeans.jobs.upkeep import Nodes

# Two queues with workers of their own, so that a small job never waits behind a large one.
SMALL = "small"
LARGE = "large"

# A node wakes its own queues. This is how soon it notices what another has added.
_POLL_SECONDS = 0.25


class Queue:
    """One to a process, as DBOS is."""

    def __init__(
        self, database: Database, node: str, workers: int, run: Callable[[str], bool]
    ) -> None:
        self._database = database
        self._node = node
        self._workers = workers
        self._run = run
        self._idle: set[str] = set()
        self._workflow: Callable[[str, str], None] | None = None  # Set while DBOS runs.

    def start(self) -> None:
        # Finding a handler, DBOS adds none of its own, and its records go wherever ours do.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        dbos = DBOS(
            config={
                "name": "softmeans",
                # Fixed, or an upgrade would strand the jobs that it interrupts.
                "application_version": "1",
                "executor_id": self._node,
                "system_database_url": str(self._database.queue_engine.url),
                "system_database_engine": self._database.queue_engine,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # The ledger counts attempts, since DBOS would blame a job for its neighbour's crash.
        @DBOS.workflow(name="fit", max_recovery_attempts=None)
        def fit(job_id: str, queue: str) -> None:
            if self._run(job_id):
                DBOS.wake_queue(queue)  # For the next in line.

        DBOS.listen_queues([SMALL, LARGE] if self._workers else [])
        DBOS.launch()
        # It would retry for good, sleeping for up to a minute. `reconcile` makes up for failures.
        dbos._sys_db._retry_connection_errors = False
        for name in (SMALL, LARGE):
            DBOS.register_queue(
                name,
                worker_concurrency=self._workers or 1,
                polling_interval_sec=_POLL_SECONDS,
                on_conflict="always_update" if self._workers else "never_update",
            )
        self._workflow = fit

    def stop(self) -> None:
        self._workflow = None
        DBOS.destroy(destroy_registry=True)

    def offer(self, job_id: str, queue: str) -> None:
        """Does nothing if the job is there already. If it fails, `reconcile` tries again."""
        if self._workflow is None:
            return
        with suppress(SoftmeansError), self._database.breaker.guard(), SetWorkflowID(job_id):
            DBOS.enqueue_workflow(queue, self._workflow, job_id, queue)
        if self._workers:
            DBOS.wake_queue(queue)

    def reconcile(self, ledger: Ledger, nodes: Nodes, active: Collection[str]) -> None:
        """Take back what dead nodes hold, forget what has ended, and add what is missing."""
        # Read first, so that a node that has only just started is not mistaken for dead.
        entries = DBOS.list_workflows(load_input=False, load_output=False)
        holders = {e.workflow_id: e.executor_id or "" for e in entries if e.status == "PENDING"}
        if dead := set(holders.values()) - nodes.living():
            DBOS.recover_workflows(list(dead))

        # DBOS could not record the end of these, as on a full disk. Seen once, one may be starting.
        idle = {job for job, node in holders.items() if node == self._node and job not in active}
        stuck, self._idle = idle & self._idle, idle
        held = {e.workflow_id for e in entries if e.status == "ENQUEUED"} | (holders.keys() - stuck)
        if ended := [entry.workflow_id for entry in entries if entry.workflow_id not in held]:
            DBOS.delete_workflows(ended)

        for job_id, entry in ledger.queued().items():
            if job_id not in held:
                self.offer(job_id, entry.queue)
