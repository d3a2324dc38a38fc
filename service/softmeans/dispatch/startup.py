"""Getting a process ready to fit, whether it serves the API or only works."""

import gc
import logging
import time
from collections.abc import Callable
from functools import partial

from softmeans.jobs.engine import Engine
from softmeans.jobs.records import JobRecord
from softmeans.operations.fit import prepare
from softmeans.operations.warm_up import on_compiling, warm_up
from softmeans.settings import Settings

_log = logging.getLogger("softmeans.node")


def open_engine(settings: Settings, count: Callable[[JobRecord], None] | None = None) -> Engine:
    def ended(job: JobRecord) -> None:
        if count:
            count(job)
        if job.outcome is None:  # One that ran within its request is in that request's line.
            fields = {"job": job.id, "algorithm": job.algorithm, "status": job.status}
            _log.info("job ended", extra=fields | {"code": job.error and job.error.code})

    return Engine(settings, partial(prepare, limits=settings), ended)


def warm_kernels() -> None:
    """Load every kernel from the cache, or compile it and say so."""
    began = time.perf_counter()
    compiled = False

    def announce() -> None:
        nonlocal compiled
        if not compiled:
            _log.warning("compiling the kernels for this machine; later starts will skip this")
        compiled = True

    try:
        with on_compiling(announce):
            warm_up()
    except Exception:
        # Whatever still works should be served, rather than never being ready.
        _log.exception("warm-up failed")
    if compiled:
        gc.collect()  # The compiler leaves much behind.
    # A full collection would walk all that the libraries have loaded, and stall every request.
    gc.freeze()
    _log.info("ready", extra={"seconds": round(time.perf_counter() - began, 2)})
