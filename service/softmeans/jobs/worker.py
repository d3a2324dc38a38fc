"""Runs the jobs that the queue deals to this node."""

import time
from collections.abc import Callable

from softmeans.errors import OverloadedError, SoftmeansError
from softmeans.jobs.failures import logger
from softmeans.jobs.files import Files, input_file, outcome_arrays, result_file
from softmeans.jobs.ledger import Ledger, Ticket
from softmeans.jobs.memory import MemoryBudget, memory_errors
from softmeans.jobs.retries import Retries
from softmeans.schemas.job import Status
from softmeans.work import Plan, Task
from softmeans_algorithms.core.monitor import Monitor, StoppedError


class Worker:
    def __init__(
        self,
        ledger: Ledger,
        files: Files,
        memory: MemoryBudget,
        prepare: Callable[[Task], Plan],
        retries: Retries,
        on_end: Callable[[str], None],
    ) -> None:
        self._ledger = ledger
        self._files = files
        self._memory = memory
        self._prepare = prepare
        self._retries = retries
        self._on_end = on_end
        self.in_hand: dict[str, Monitor] = {}
        self._claimed: set[str] = set()
        self._stopping = False

    def run(self, job_id: str) -> bool:
        """Safe to call twice, or for a job that has ended. Returns whether more work is welcome."""
        monitor = Monitor()
        # A node that was frozen can be dealt a job that it is still running.
        if self.in_hand.setdefault(job_id, monitor) is not monitor:
            return False
        try:
            if self._attempt(job_id, monitor):
                self._on_end(job_id)
        finally:
            self._claimed.discard(job_id)
            del self.in_hand[job_id]
        return not self._stopping

    def interrupt(self, job_id: str) -> None:
        if monitor := self.in_hand.get(job_id):
            monitor.stop()

    def publish_progress(self) -> None:
        """The reply is also how a cancel or a delete on another node reaches this one."""
        for job_id in list(self._claimed):
            monitor = self.in_hand.get(job_id)
            if monitor and not self._report(job_id, monitor):
                monitor.stop()

    def stop(self, seconds: float) -> None:
        """Hand every job back to the queue."""
        self._stopping = True
        deadline = time.monotonic() + seconds
        while self.in_hand and time.monotonic() < deadline:
            for job_id in list(self.in_hand):
                self.interrupt(job_id)
            time.sleep(0.01)
        for job_id in list(self.in_hand):
            self._ledger.hand_back(job_id)

    def _attempt(self, job_id: str, monitor: Monitor) -> bool:
        """Whether the job ended here."""
        try:
            ticket = self._ticket(job_id)
            with (
                memory_errors(),
                self._retries.turn(ticket.attempts),
                self._memory.wait_for(ticket.memory, lambda: self._ticket(job_id)),
            ):
                return self._ledger.claim(job_id) and self._fit(job_id, monitor)
        except (StoppedError, OverloadedError):  # The latter when storage is out of reach.
            self._ledger.hand_back(job_id)
            return False
        except SoftmeansError as error:
            return self._ledger.fail(job_id, error)
        except Exception:
            logger.exception("job crashed", extra={"job": job_id})
            return self._ledger.fail(job_id, _internal_error())

    def _ticket(self, job_id: str) -> Ticket:
        """Raises StoppedError unless the job is still waiting to be run here."""
        ticket = self._ledger.tickets(job_id).get(job_id)
        if ticket is None or self._stopping:
            raise StoppedError
        return ticket

    def _fit(self, job_id: str, monitor: Monitor) -> bool:
        self._claimed.add(job_id)
        job = self._ledger.find(job_id)
        if job is None:
            return False
        table = self._files.open(job.table_file).table
        plan = self._prepare(self._files.open(input_file(job_id)).task(table))
        outcome = plan.run(monitor)
        monitor.report("storing")
        if not self._report(job_id, monitor):
            return False
        with monitor.timing("store"):
            self._files.write(result_file(job_id), outcome_arrays(outcome))
        if self._ledger.succeed(job_id, monitor.timings):
            return True
        # If another node has taken the job over, the result file is now that node's.
        job = self._ledger.find(job_id)
        if job is None or job.status is Status.CANCELLED:
            self._files.delete(result_file(job_id))
        return False

    def _report(self, job_id: str, monitor: Monitor) -> bool:
        known = {
            key: value for key, value in monitor.progress._asdict().items() if value is not None
        }
        return self._ledger.report(job_id, known)


def _internal_error() -> SoftmeansError:
    return SoftmeansError(
        "internal_error", "The job met a fault in the server. Its log has the details."
    )
