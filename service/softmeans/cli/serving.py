"""The two commands that keep running: `serve` and `worker`."""

import ipaddress
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from softmeans.errors import SoftmeansError

if TYPE_CHECKING:
    from softmeans.settings import Settings

_Host = Annotated[
    str, typer.Option(help="The address to listen on. Beyond loopback, callers need a key.")
]
_BACKLOG = 2048


def serve(
    host: _Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    processes: Annotated[
        int, typer.Option(min=1, max=256, help="More answer more small requests a second.")
    ] = 1,
) -> None:
    """Serve the API and run jobs. Settings are SOFTMEANS_* environment variables."""
    from softmeans.cli.configuration import read_settings

    _listen(read_settings(), host, port, processes)


def worker(
    host: _Host = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve /metrics, /healthz and /readyz on this port."),
    ] = None,
) -> None:
    """Run jobs from the shared database, and serve no API."""
    from softmeans.cli.configuration import read_settings
    from softmeans.server import prepare_process

    settings = read_settings()
    if not settings.workers:
        _fail("SOFTMEANS_WORKERS is 0, so this worker would run nothing. Set it to 1 or more.")
    if port is not None:
        _listen(settings, host, port, probes_only=True)
        return
    prepare_process(settings)
    from softmeans.api.node import open_engine, warm_kernels

    stopping = threading.Event()
    with _explaining_a_failed_start():
        engine = open_engine(settings)
        warm_kernels()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        engine.start()
    while not stopping.wait(1):  # On Windows, no signal interrupts a wait.
        pass
    engine.stop()


def _listen(
    settings: "Settings", host: str, port: int, processes: int = 1, probes_only: bool = False
) -> None:
    from softmeans.compile_helpers import start_helpers_if_nothing_is_compiled
    from softmeans.logs import configure_logs

    configure_logs(settings.log_level)
    listener = _listener(host, port)
    start_helpers_if_nothing_is_compiled(settings.threads)
    from softmeans import server

    exposed = not ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    with _explaining_a_failed_start():
        if exposed and not settings.owners() and not settings.allow_anonymous:
            settings = settings.model_copy(update={"api_keys": (_own_key(settings.data_dir),)})
        server.serve(settings, listener, processes, probes_only)


def _listener(host: str, port: int) -> socket.socket:
    """Take the port before anything else, so that a second server cannot disturb the first."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        if os.name == "posix":  # On Windows it would allow taking a port that is in use.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(_BACKLOG)  # Two can bind to a port, but only one can listen.
    except OSError as error:
        _fail(f"Cannot listen on {host} port {port}: {error.strerror}. Check --host and --port.")
    return listener


def _own_key(data_dir: Path) -> str:
    """The key of an exposed server that was given none. It is kept, since jobs belong to it."""
    from softmeans.jobs.disk import flush_file, flush_folder, make_folder

    path = data_dir / "api-key"
    if path.exists() and (key := path.read_text().strip()):
        typer.echo(f"SOFTMEANS_API_KEYS is not set, so callers need the key in {path}")
        return key
    key = secrets.token_urlsafe(32)
    make_folder(data_dir)
    path.touch(mode=0o600)
    path.write_text(f"{key}\n")
    flush_file(path)
    flush_folder(data_dir)
    typer.echo(
        f"Other machines can reach this server, so it has made an API key, kept in {path}.\n"
        f"Send it with each request:\n\n    Authorization: Bearer {key}\n"
    )
    return key


@contextmanager
def _explaining_a_failed_start() -> Iterator[None]:
    try:
        yield
    except SoftmeansError as error:
        _fail(f"Cannot start. {error.detail}")
    except OSError as error:
        _fail(f"Cannot start: {error}. Check SOFTMEANS_DATA_DIR.")


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(2)
