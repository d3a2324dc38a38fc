"""Every failure that a user can be told of. The API and the command line translate each once."""

from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus


@dataclass(frozen=True)
class Fault:
    """One thing wrong with the input, and where. Rows count from 0, as in the results."""

    detail: str
    field: str | None = None
    row: int | None = None
    column: str | None = None


class SoftmeansError(Exception):
    """`code` is stable for programs; `detail` names the cause and says what to do."""

    status = HTTPStatus.INTERNAL_SERVER_ERROR

    def __init__(self, code: str, detail: str, errors: Sequence[Fault] = ()) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.errors = tuple(errors)

    def __reduce__(self) -> tuple[object, ...]:
        """Lets the error cross to another process, as from a worker of joblib or Dask."""
        return type(self), (self.code, self.detail, self.errors)


class InvalidInputError(SoftmeansError):
    status = HTTPStatus.UNPROCESSABLE_ENTITY

    @classmethod
    def at(
        cls,
        code: str,
        detail: str,
        *,
        field: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> "InvalidInputError":
        """An error with a single fault."""
        return cls(code, detail, [Fault(detail, field, row, column)])


class UnauthorizedError(SoftmeansError):
    status = HTTPStatus.UNAUTHORIZED


class ForbiddenError(SoftmeansError):
    status = HTTPStatus.FORBIDDEN


class NotFoundError(SoftmeansError):
    status = HTTPStatus.NOT_FOUND


class ConflictError(SoftmeansError):
    status = HTTPStatus.CONFLICT


class TooLargeError(SoftmeansError):
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class OverloadedError(SoftmeansError):
    """Worth sending again after `retry_after` seconds."""

    status = HTTPStatus.SERVICE_UNAVAILABLE
    retry_after = 1


class StorageFullError(SoftmeansError):
    status = HTTPStatus.INSUFFICIENT_STORAGE


class ServerError(SoftmeansError):
    """A server could not be reached, or failed."""

    status = HTTPStatus.BAD_GATEWAY
