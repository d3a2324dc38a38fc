"""Compiling or loading every kernel before a request needs it. Helper processes run this module."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np

from softmeans.compile_helpers import compile_in_helpers
from softmeans.json_text import json_bytes
from softmeans.limits import Limits
from softmeans.methods.registry import METHODS
from softmeans.operations.fit import prepare
from softmeans.operations.predict import Scoring
from softmeans.schemas.fit import FitRequest
from softmeans.schemas.predict import ScoreOptions
from softmeans.schemas.upload import NO_OPTIONS
from softmeans.tables import table_from_rows
from softmeans.tables.budget import Budget
from softmeans.tables.build import build_table
from softmeans.tables.cells.sheet import Matrix
from softmeans.tables.readers import json_body as body
from softmeans.tables.table import Table
from softmeans.work import Task
from softmeans_algorithms.core.code_cache import on_compiling
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points, as_columns
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.threads import thread_count

_LIMITS = Limits()
_SINGLE_POINTS = numba.typeof(
    Points.from_columns(np.eye(1), has_blanks=False)._replace(values=np.eye(1, dtype=np.float32))
)


class _NotCached(BaseException):
    """It is no `Exception`, so that nothing on the way catches it."""


def warm_up(announce: Callable[[], object] = lambda: None) -> bool:
    """Fit and predict small requests that between them take every compiled path.

    If any kernel is not in the cache, this calls `announce` first, and returns true.
    """
    caller = threading.current_thread()

    def leave() -> None:
        if threading.current_thread() is caller:
            raise _NotCached

    with suppress(_NotCached), on_compiling(leave):
        _take(_steps())
        return False
    announce()
    compile_in_helpers(thread_count())
    _take(_steps())
    return True


def warm_rare_passes(space: type[Space] = Space) -> None:
    """After `warm_up`, have every method's pass take float32 too, as few requests will ask."""
    sweep: Any = space.sweep_kernel
    for _, *others in sweep.signatures:
        sweep.compile((_SINGLE_POINTS, *others))
    for subclass in space.__subclasses__():
        warm_rare_passes(subclass)


def _steps() -> list[Callable[[], None]]:
    # A first request compiles the choice of scales and starts, and the test for structure. The
    # first step skips those, so that the other half of what it needs is compiled meanwhile.
    plain: dict[str, Any] = {"data": [[row] for row in range(10)], "initial_centers": [[0], [9]]}
    plain |= {"scale": "standard", "feature_weights": "equal", "time_limit": 1e-9}
    fits = [
        partial(_fit_body, method.name, fields)
        for method in reversed(METHODS.values())  # So that helpers meet among fcm's short steps.
        for fields in (method.example, *method.warm_ups)
    ]
    return [partial(_fit_body, "mixed", plain), body.warm_up, *fits, _fit_embeddings]


def _take(steps: list[Callable[[], None]]) -> None:
    for step in steps:
        step()


def _fit_body(algorithm: str, fields: dict[str, Any]) -> None:
    parsed = body.parse_body(json_bytes(fields), _LIMITS)
    request = METHODS[algorithm].body_type.model_validate(parsed)
    _fit(algorithm, request, table_from_rows(request.data, request.columns, _LIMITS))


def _fit_embeddings() -> None:
    """The smallest table that is kept, started and fitted in single precision."""
    rows, columns, clusters = 8192, 256, 8
    vectors = np.random.default_rng(0).random((rows, columns), np.float32)
    vectors += np.tile(vectors[:clusters], (rows // clusters, 1))
    matrix = Matrix(as_columns(vectors, np.float32), [f"x{at}" for at in range(columns)], False)
    request = METHODS["fcm"].request_type(clusters=clusters, max_iterations=1)
    _fit("fcm", request, build_table(matrix, NO_OPTIONS, Budget(_LIMITS)))


def _fit(algorithm: str, request: FitRequest, table: Table) -> None:
    outcome = prepare(Task(algorithm, request, {}, table), _LIMITS).run(Monitor())
    Scoring(outcome.model, table, ScoreOptions(distances=True)).answer()


def _help(number: int, count: int) -> None:
    def end_with_the_caller() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_the_caller, daemon=True).start()
    gc.disable()  # Compiling makes millions of objects, and the process is short-lived.
    steps = _steps()
    first = len(steps) * (number - number % 2) // count
    steps = steps[first:] + steps[:first]
    _take(steps[::-1] if number % 2 else steps)
    os._exit(0)  # Or Python would spend a second on them now.


if __name__ == "__main__":
    _help(*map(int, sys.argv[1:]))
