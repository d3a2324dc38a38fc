"""How a node is configured: one SOFTMEANS_* environment variable for each field."""

import hashlib
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from softmeans.capacity import usable_cores, usable_memory
from softmeans.limits import Limits

ANONYMOUS = "anonymous"
"""The owner of what a server without keys stores."""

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


def _parse_json(value: Any) -> Any:
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise ValueError('must be JSON such as {"billing": ["new key", "old key"]}') from None


def key_digest(key: bytes) -> str:
    """Stands for a key, which is never stored."""
    return hashlib.sha256(key).hexdigest()


_Word = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$")]
_Keys = Annotated[tuple[_Word, ...], Field(min_length=1)]
NamedKeys = Annotated[dict[_Word, _Keys], NoDecode, BeforeValidator(_parse_json)]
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
    storage_timeout: Duration = timedelta(seconds=5)
    sync_writes: bool = True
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
    named_keys: NamedKeys = Field({}, repr=False)
    keyless_owner: str | None = None
    allow_anonymous: bool = False
    allowed_hosts: CommaSeparated = ()
    keep_alive: PositiveInt = 650
    root_path: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def owners(self) -> dict[str, str]:
        """Whom the holder of each key acts as, by the key's digest: its name, or else itself."""
        digests = (key_digest(key.encode()) for key in self.api_keys)
        return {digest: digest for digest in digests} | {
            key_digest(key.encode()): f"name:{name}"
            for name, keys in self.named_keys.items()
            for key in keys
        }

    def successors(self) -> dict[str, str]:
        """The owners whose jobs and datasets now belong to a name."""
        named = {digest: owner for digest, owner in self.owners().items() if owner != digest}
        return named | ({ANONYMOUS: f"name:{self.keyless_owner}"} if self.keyless_owner else {})

    @field_validator("named_keys")
    @classmethod
    def _one_name_to_a_key(cls, names: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        keys = [key for each in names.values() for key in set(each)]
        if len(keys) != len(set(keys)):
            raise ValueError("has the same key under two names")
        return names

    @field_validator("keyless_owner")
    @classmethod
    def _known_name(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is not None and name not in info.data.get("named_keys", ()):
            raise ValueError("must be one of the names in SOFTMEANS_NAMED_KEYS")
        return name

    @field_validator("root_path")
    @classmethod
    def _plain_prefix(cls, path: str) -> str:
        if not re.fullmatch(r"[\w.~%@:+=,/-]*", path, re.ASCII) or "://" in path:
            raise ValueError("must be a path as it stands in a URL, such as /api")
        return "".join(f"/{part}" for part in path.split("/") if part)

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
