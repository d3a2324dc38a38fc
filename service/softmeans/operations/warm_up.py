"""Compiling or loading every kernel before a request needs it.

numba compiles on one core in a process, so helper processes that run this module fill its cache.
They have a low priority: a request that arrives meanwhile compiles what it needs ahead of them.
"""

import gc
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np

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
from softmeans_algorithms.core.code_cache import cache_folder, on_compiling
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import as_columns
from softmeans_algorithms.core.threads import thread_count

_LIMITS = Limits()
_MOST_HELPERS = 4
_NICENESS = (5, 19)  # Of the first helper, and of the others.
_POLL_SECONDS = 0.05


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
    if thread_count() > 1 and os.access(cache_folder(), os.W_OK):
        with suppress(OSError):
            _compile_in_helpers(min(thread_count(), _MOST_HELPERS))
    _take(_steps())
    return True


def _steps() -> list[Callable[[], None]]:
    # A first request begins by compiling the choice of scales and weights. The first step skips
    # those, so that what the request needs next is compiled meanwhile.
    plain = METHODS["mixed"].example | {"scale": "standard", "feature_weights": "equal"}
    fits = [
        partial(_fit_body, method.name, fields)
        for method in METHODS.values()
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


def _compile_in_helpers(count: int) -> None:
    """Each takes every step, from its own end or place, so the first to finish has seen all."""
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:  # Leaving closes their input, which ends them.
        commands = (
            [sys.executable, "-P", "-m", __name__, str(n), str(count)] for n in range(count)
        )
        helpers = [
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, **quiet))
            for command in commands
        ]
        while all(helper.poll() is None for helper in helpers):
            time.sleep(_POLL_SECONDS)


def _help(number: int, count: int) -> None:
    def end_with_the_caller() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_the_caller, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS[number > 0])
    gc.disable()  # Compiling makes millions of objects, and the process is short-lived.
    steps = _steps()
    first = len(steps) * (number - number % 2) // count
    steps = steps[first:] + steps[:first]
    _take(steps[::-1] if number % 2 else steps)


if __name__ == "__main__":
    _help(*map(int, sys.argv[1:]))
