"""A job, as users see it."""

from datetime import datetime
from enum import StrEnum
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from softmeans.schemas.problem import Problem

ResultType = TypeVar("ResultType")


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def final(self) -> bool:
        return self not in (Status.QUEUED, Status.RUNNING)


class JobProgress(BaseModel):
    """Where a running job has got to. Empty before it starts and after it ends."""

    stage: str | None = None
    iteration: int | None = None
    objective: float | None = None


class JobSummary(BaseModel):
    """A job without its result."""

    id: str
    status: Status
    algorithm: str
    dataset: str | None = Field(description="The stored dataset that the request named.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    progress: JobProgress
    error: Problem | None = Field(description="Why the job failed.")
    links: dict[str, str] = Field(description="The paths of what can be fetched or done next.")


class Job(JobSummary, Generic[ResultType]):
    result: ResultType | None = Field(description="Present once the job has succeeded.")


class JobPage(BaseModel):
    items: list[JobSummary] = Field(description="Newest first.")
    next: str | None = Field(description="Send this as `after` to get the next page.")
