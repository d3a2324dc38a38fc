"""What the job layer tells its callers."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple, TypeVar

from softmeans.errors import SoftmeansError
from softmeans.schemas.job import Status
from softmeans.schemas.problem import Problem
from softmeans.work import Outcome

Item = TypeVar("Item")


class Idempotency(NamedTuple):
    key: str
    fingerprint: str  # Of the request, to tell a retry from a key used twice.


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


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
    progress: dict[str, Any] = field(default_factory=dict)
    error: SoftmeansError | None = None
    timings: dict[str, float] = field(default_factory=dict)  # Seconds, by stage.
    outcome: Outcome | None = None  # At hand only in the call that ran the job.

    def document(self) -> dict[str, Any]:
        """The fields of a JobSummary, all but `links`."""
        error = self.error and Problem.from_error(self.error).model_dump(exclude_none=True)
        return {
            "id": self.id,
            "status": self.status,
            "algorithm": self.algorithm,
            "dataset": self.dataset,
            "created_at": _moment(self.created_at),
            "started_at": _moment(self.started_at),
            "finished_at": _moment(self.finished_at),
            "progress": self.progress,
            "error": error,
        }


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
