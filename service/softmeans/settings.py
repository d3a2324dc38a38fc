"""How a node is configured: one SOFTMEANS_* environment variable for each field."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ByteSize, Field, NonNegativeInt, PositiveInt, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from softmeans.capacity import usable_cores, usable_memory
from softmeans.limits import Limits

_TIME_UNITS = {"": "seconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

# The rest is for the interpreter, the kernels, requests being read and answers being written.
_SHARE_FOR_JOBS = 0.6


def _split_at_commas(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


def _parse_duration(value: Any) -> Any:
    """Add `90`, `30m` and `7d` to the ISO 8601 forms that pydantic reads."""
    if isinstance(value, str) and (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", value)):
        return timedelta(**{_TIME_UNITS[match[2]]: float(match[1])})
    return value


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_at_commas)]
Duration = Annotated[timedelta, Field(gt=timedelta(0)), BeforeValidator(_parse_duration)]


class Settings(BaseSettings, Limits):
    """docs/deployment.md explains each one."""

    model_config = SettingsConfigDict(
        env_prefix="SOFTMEANS_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("softmeans-data")
    database_url: str | None = Field(None, repr=False)
    storage_url: str | None = None
    sync_writes: bool = False
    retention: Duration | None = None

    workers: NonNegativeInt = 2
    threads: PositiveInt = Field(default_factory=usable_cores)
    job_memory: ByteSize = Field(
        default_factory=lambda: ByteSize(int(usable_memory() * _SHARE_FOR_JOBS)), gt=0
    )
    max_queued_jobs: PositiveInt = 1_000
    max_attempts: PositiveInt = 4
    takeover_after: Duration = timedelta(seconds=12)

    api_keys: CommaSeparated = Field((), repr=False)
    allow_anonymous: bool = False
    allowed_hosts: CommaSeparated = ()
    keep_alive: PositiveInt = 650
    root_path: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"sqlite:///.|postgres(ql)?(\+psycopg)?://", url):
            raise ValueError("must be postgresql://user:password@host/name or sqlite:///path")
        return url

    @field_validator("storage_url")
    @classmethod
    def _known_storage(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("s3://", "file:///")):
            raise ValueError("must be s3://bucket/prefix or file:///folder")
        return url
