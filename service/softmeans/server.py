"""Runs the application under uvicorn: in this process, or in several under its supervisor."""

import ctypes
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from softmeans.errors import SoftmeansError
from softmeans.logs import configure_logs
from softmeans.settings import Settings

_log = logging.getLogger("softmeans.server")

# Less than the ten seconds that Docker allows between SIGTERM and SIGKILL.
_SECONDS_TO_FINISH_REQUESTS = 5
# The supervisor replaces a process that is silent for this long. A busy one can be for seconds.
# It is also how long the supervisor can take to notice one that dies while being asked.
_HUNG_SECONDS = 30
# At Python's own threshold, looking for garbage among the imports takes a tenth of a restart.
_ALLOCATIONS_A_COLLECTION = 50_000
_M_ARENA_MAX = -8


def serve(
    settings: Settings, listener: socket.socket, processes: int = 1, probes_only: bool = False
) -> None:
    """Until a signal ends it. A start that fails raises SoftmeansError."""
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    launch = _Launch(settings, url, probes_only, processes)
    if processes == 1:
        uvicorn.Server(_config(launch)).run([listener])
        return
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="processes-", dir=settings.data_dir) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        Multiprocess(_config(replace(launch, shared=Path(folder))), [listener]).run()
        with suppress(FileNotFoundError):
            raise SoftmeansError("failed_start", Path(folder, "failure").read_text())


def prepare_process(settings: Settings) -> None:
    """Set the process up for a long life. Call it before the libraries load and start threads."""
    configure_logs(settings.log_level)
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    # The event loop waits this long for a busy thread, several times in each request.
    sys.setswitchinterval(0.001)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its others would spin, and never be used.
    # With one heap, what any thread or library frees can be used by the next, or given back.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)
    # Once it has freed a block this large, glibc reuses smaller ones instead of mapping new pages.
    bytes(30 << 20)


@dataclass(frozen=True)
class _Launch:
    """uvicorn calls it in each process, for the application."""

    settings: Settings
    url: str
    probes_only: bool
    processes: int
    shared: Path | None = None

    def __call__(self) -> ASGIApp:
        if self.shared is None:
            return self._started_app()
        threading.Thread(target=_end_with_parent, args=(self.shared,), daemon=True).start()
        try:
            return self._started_app()
        except SoftmeansError as error:
            (self.shared / "failure").write_text(error.detail)  # For the supervisor to say once.
            sys.exit(STARTUP_FAILURE)

    def _started_app(self) -> ASGIApp:
        prepare_process(self.settings)
        # Not at the top, so that a supervisor loads no numerical library.
        from softmeans.api.node import Node
        from softmeans.api.processes import ProcessGroup
        from softmeans.app import create_app

        group = ProcessGroup(self.shared, self.processes) if self.shared else None
        node = Node(self.settings, group)
        app = create_app(node, self.probes_only)
        with ThreadPoolExecutor(1) as elsewhere:  # DBOS must not see the event loop.
            elsewhere.submit(node.engine.start).result()
        _log.info("listening", extra={"url": self.url, "docs": f"{self.url}/docs"})
        return app


def _config(launch: _Launch) -> uvicorn.Config:
    return uvicorn.Config(
        launch,
        factory=True,
        workers=launch.processes,
        root_path=launch.settings.root_path,
        timeout_keep_alive=launch.settings.keep_alive,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
        timeout_worker_healthcheck=_HUNG_SECONDS,
        lifespan="on",
        http="softmeans.api.protocol:Protocol",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )


def _end_with_parent(shared: Path) -> None:
    """After `kill -9` of the supervisor, its processes would keep the port from the next one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
        shutil.rmtree(shared, ignore_errors=True)
