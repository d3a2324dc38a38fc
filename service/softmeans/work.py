"""What passes between the operations, which know the algorithms, and the jobs, which do not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypedDict

import numpy as np
from typing_extensions import TypeVar

from softmeans.encoding import Encoded
from softmeans.schemas.fit import FitRequest
from softmeans.schemas.model import ModelDocument, ModelJson
from softmeans.schemas.result import Summary
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.space import Space

DROPPED_LABEL = -2
"""The stored label of a row left out by `missing: "drop"`. Users see null."""

FORMAT_1_DEFAULTS = {"scale": "standard", "min_share": 0}
"""What a stored task means by leaving these out. Today's tasks always state them."""

Request = TypeVar("Request", bound=FitRequest, default=FitRequest, covariant=True)


class StoredTask(TypedDict):
    """A task as JSON, for the queue. Its table is stored beside it."""

    algorithm: str
    options: dict[str, object]
    references: dict[str, ModelJson]
    reason: str | None


@dataclass(frozen=True)
class Task(Generic[Request]):
    """All that a fit needs, wherever and whenever it runs."""

    algorithm: str
    request: Request
    references: dict[str, ModelDocument]  # The models of the jobs that the request names, by id.
    table: Table
    reason: str | None = None  # Why this algorithm, when the service chose it.
    # When `table` is a sample of rows held elsewhere: see `FitOptions.all_rows`. Never stored.
    all_rows: Callable[[Encoded, Space], Space] | None = None

    @property
    def chooses_geometry(self) -> bool:
        """Whether the service chose fcm for numbers, and no option ties it to spheres."""
        tied = self.request.model_fields_set & {"shape", "noise", "fuzzifier", "initial_centers"}
        return self.algorithm == "fcm" and self.reason is not None and not tied

    def stored(self) -> StoredTask:
        defaults = {name: getattr(self.request, name) for name in FORMAT_1_DEFAULTS}
        return StoredTask(
            algorithm=self.algorithm,
            options=self.request.options_json(exclude_unset=True) | defaults,
            references={job: model.as_json() for job, model in self.references.items()},
            reason=self.reason,
        )


@dataclass(frozen=True)
class Clustering:
    """A fit's result, with the per-row fields kept as arrays."""

    summary: Summary
    # Per-row fields by their path in the result, such as "labels" or "membership_bounds.lower".
    # Rows run along the only axis, or the last but one; a dropped row is NaN or DROPPED_LABEL.
    row_arrays: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Outcome(Clustering):
    """What a fit leaves: its result, and the model that scores new rows."""

    model: ModelDocument


@dataclass(frozen=True)
class Plan:
    """A task that has passed every check that can be made before it runs."""

    task: Task
    seconds: float  # A rough guess at the running time.
    memory: int  # An upper estimate of the bytes needed beyond the table, for a usual count.
    run: Callable[[Monitor], Outcome]  # Raises SoftmeansError or StoppedError.


def in_double(row_arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """As users get them. Memberships are stored in float32 if they were computed so."""
    return {**row_arrays, "memberships": np.asarray(row_arrays["memberships"], np.float64)}


def in_all_rows(array: np.ndarray, kept: Indices, rows: int) -> np.ndarray:
    """Put back the dropped rows, as blanks. Rows run along the only axis, or the last but one."""
    axis = max(array.ndim - 2, 0)
    blank = {"f": np.nan, "i": DROPPED_LABEL, "b": False}[array.dtype.kind]
    whole = np.full((*array.shape[:axis], rows, *array.shape[axis + 1 :]), blank, array.dtype)
    np.moveaxis(whole, axis, 0)[kept] = np.moveaxis(array, axis, 0)
    return whole
