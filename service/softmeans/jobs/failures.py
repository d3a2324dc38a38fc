"""Turns failures of the database and the file store into errors for users."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from obstore.exceptions import BaseError as BucketError
from sqlalchemy import exc

from softmeans.errors import OverloadedError, SoftmeansError, StorageFullError

FORMAT_VERSION = 1

logger = logging.getLogger("softmeans.jobs")

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_SQLITE_NO_ROOM = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}
_POSTGRES_NO_ROOM = "53100"


def storage_full() -> StorageFullError:
    return StorageFullError(
        "storage_full",
        "The server's disk is full, so nothing was stored. Delete jobs or datasets that you no "
        "longer need, or send the fit with `store: false`.",
    )


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise storage_full() from error
        raise
    except (exc.OperationalError, exc.TimeoutError, BucketError) as error:
        cause = getattr(error, "orig", error)
        if (
            getattr(cause, "sqlite_errorname", None) in _SQLITE_NO_ROOM
            or getattr(cause, "sqlstate", None) == _POSTGRES_NO_ROOM
        ):
            raise storage_full() from error
        logger.warning("storage is unavailable", extra={"cause": str(cause)})
        raise OverloadedError(
            "storage_unavailable", "The database or the file store did not answer. Try again."
        ) from error


def require_known_format(version: int, subject: str) -> None:
    if version > FORMAT_VERSION:
        raise SoftmeansError(
            "newer_format",
            f"{subject} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade softmeans.",
        )
