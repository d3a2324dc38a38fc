"""The one shape of an error: RFC 9457 problem details."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from softmeans.errors import SoftmeansError

MEDIA_TYPE = "application/problem+json"

# An answer to a huge request must not be huge itself.
_MOST_FAULTS = 20
_LONGEST_TEXT = 1000


class ProblemFault(BaseModel):
    """One thing wrong with the input, and where."""

    detail: str
    field: str | None = Field(None, description="The option, such as `viewpoints[0].name`.")
    row: int | None = Field(None, description="Counted from 0, as in the results.")
    column: str | None = None


class Problem(BaseModel):
    """Why a request or a job failed."""

    type: str = "about:blank"
    title: str = Field(description="The name of the status.")
    status: int
    code: str = Field(description="A stable name for the cause, for programs to act on.")
    detail: str = Field(description="What is wrong and what to do about it.")
    errors: list[ProblemFault] = Field([], description="Each fault in the input.")

    @classmethod
    def from_error(cls, error: SoftmeansError) -> "Problem":
        faults = [
            ProblemFault(
                detail=_clipped(fault.detail),
                field=fault.field and _clipped(fault.field),
                row=fault.row,
                column=fault.column and _clipped(fault.column),
            )
            for fault in error.errors[:_MOST_FAULTS]
        ]
        return cls(
            title=HTTPStatus(error.status).phrase,
            status=error.status,
            code=error.code,
            detail=_clipped(error.detail),
            errors=faults,
        )


def _clipped(text: str) -> str:
    """Cut the middle out: a message starts with the cause and ends with the remedy."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}…{text[-half:]}"
