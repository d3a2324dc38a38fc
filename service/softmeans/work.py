"""What passes between the operations, which know the algorithms, and the jobs, which do not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from softmeans.tables.table import Table
from softmeans_algorithms.core.monitor import Monitor

DROPPED_LABEL = -2
"""The stored label of a row left out by `missing: "drop"`. Users see null."""


@dataclass(frozen=True)
class Task:
    """All that a fit needs, wherever and whenever it runs. Apart from the table, plain JSON."""

    algorithm: str
    options: dict[str, Any]  # The request as sent, without `data`, `columns` and `dataset`.
    references: dict[str, dict[str, Any]]  # The models of the jobs that the options name, by id.
    table: Table
    reason: str | None = None  # Why this algorithm, when the service chose it.


@dataclass(frozen=True)
class Outcome:
    """A finished fit. `summary` and `model` are JSON once orjson has turned arrays into lists."""

    summary: dict[str, Any]  # The result without its per-row fields.
    # Per-row fields by their path in the result, such as "labels" or "membership_bounds.lower".
    # Rows run along the only axis, or the last but one; a dropped row is NaN or DROPPED_LABEL.
    row_arrays: dict[str, np.ndarray]
    model: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """A task that has passed every check that can be made before it runs."""

    task: Task
    seconds: float  # A rough guess at the running time.
    memory: int  # An upper estimate of the bytes needed beyond the table.
    run: Callable[[Monitor], Outcome]  # Raises SoftmeansError or StoppedError.
