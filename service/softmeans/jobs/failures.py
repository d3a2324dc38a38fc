"""Turns failures of the database and the file store into errors for users."""

import errno
import logging
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from obstore.exceptions import BaseError as BucketError
from sqlalchemy import exc

from softmeans.errors import OverloadedError, SoftmeansError, StorageFullError

FORMAT_VERSION = 2

logger = logging.getLogger("softmeans.jobs")

# Codes of the system, of SQLite and of Postgres.
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, "53100"}
_NO_ROOM |= {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}
_READ_ONLY = {errno.EROFS, "SQLITE_READONLY", "25006"}

_SECONDS_BETWEEN_TRIES = 1.0


class UnavailableError(OverloadedError):
    """The database or the file store failed. A write may have been made all the same."""

    def __init__(self, detail: str = "did not answer") -> None:
        detail = f"The database or the file store {detail}. Try again."
        super().__init__("storage_unavailable", detail)


class ReadOnlyError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("takes no writes just now")


def storage_full() -> StorageFullError:
    return StorageFullError(
        "storage_full",
        "The server's disk is full, so nothing was stored. Delete jobs or datasets that you no "
        "longer need, or send the fit with `store: false`.",
    )


def is_read_only(error: BaseException) -> bool:
    return _code_of(error) in _READ_ONLY


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except (exc.IntegrityError, exc.DataError):  # The statement's fault, not the database's.
        raise
    except (OSError, sqlite3.Error, exc.DBAPIError, exc.TimeoutError, BucketError) as error:
        if _code_of(error) in _NO_ROOM:
            raise storage_full() from error
        raise (ReadOnlyError() if is_read_only(error) else UnavailableError()) from error


class CircuitBreaker:
    """Once a store has kept a caller waiting in vain, one caller a second tries it, and the others
    are refused at once. Otherwise every thread would soon be waiting, and requests behind them.
    """

    def __init__(self, timeout: float) -> None:
        self._slow_seconds = timeout / 2
        self._refusing_until = 0.0

    @contextmanager
    def guard(self) -> Iterator[None]:
        began = time.monotonic()
        if self._refusing_until:
            if began < self._refusing_until:
                raise UnavailableError
            self._refusing_until = began + _SECONDS_BETWEEN_TRIES
        try:
            with storage_errors():
                yield
        except UnavailableError:
            now = time.monotonic()
            was_slow = now - began > self._slow_seconds
            self._refusing_until = now + _SECONDS_BETWEEN_TRIES if was_slow else 0
            raise
        self._refusing_until = 0


@contextmanager
def failing_to_start(subject: str, advice: str) -> Iterator[None]:
    """Name the cause, which an operator may be told though a caller may not."""
    try:
        with storage_errors():
            yield
    except (UnavailableError, StorageFullError) as error:
        detail = f"{subject} cannot be used: {cause_of(error) or error.detail}. Check {advice}."
        raise SoftmeansError(error.code, detail) from None


def cause_of(error: SoftmeansError) -> str | None:
    """What the system or the driver said, in one line."""
    if error.__cause__ is None or not isinstance(error, UnavailableError | StorageFullError):
        return None
    said = str(getattr(error.__cause__, "orig", error.__cause__)).partition("\n\n")[0]
    said = re.sub(r"<\?xml.*?<Message>(.*?)</Message>.*", r"\1", said, flags=re.DOTALL)  # From S3.
    return " ".join(said.split()).rstrip(".")


def require_known_format(version: int, subject: str) -> None:
    if version > FORMAT_VERSION:
        raise SoftmeansError(
            "newer_format",
            f"{subject} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade softmeans.",
        )


def _code_of(error: BaseException) -> object:
    error = getattr(error, "orig", error)
    codes = (getattr(error, name, None) for name in ("errno", "sqlite_errorname", "sqlstate"))
    return next(filter(None, codes), None)
