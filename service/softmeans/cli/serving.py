"""The two commands that keep running: `serve` and `worker`."""

import gc
import ipaddress
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from softmeans.errors import SoftmeansError

if TYPE_CHECKING:
    from softmeans.settings import Settings

# At Python's own threshold, looking for garbage among the imports takes a tenth of a restart.
_ALLOCATIONS_A_COLLECTION = 50_000


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, callers need a key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Serve the API and run jobs. Settings are SOFTMEANS_* environment variables."""
    settings = _configured()
    listener = _bound(host, port)
    exposed = not ipaddress.ip_address(listener.getsockname()[0]).is_loopback

    from softmeans.app import Server

    with _explaining_a_failed_start():
        if exposed and not settings.api_keys and not settings.allow_anonymous:
            settings = settings.model_copy(update={"api_keys": (_own_key(settings.data_dir),)})
        server = Server(settings)
    # The event loop waits this long for a busy thread, several times in each request.
    sys.setswitchinterval(0.001)
    server.run([listener])


def worker() -> None:
    """Run jobs from the shared database, and serve no API."""
    settings = _configured()
    if not settings.workers:
        _fail("SOFTMEANS_WORKERS is 0, so this worker would run nothing. Set it to 1 or more.")

    from softmeans.api.node import open_engine, warm_kernels

    with _explaining_a_failed_start():
        engine = open_engine(settings)
    warm_kernels()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    engine.start()
    stopping.wait()
    engine.stop()


def _configured() -> "Settings":
    """Read the settings, and set the process up for a long life."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    # Once it has freed a block this large, glibc reuses smaller ones instead of mapping new pages.
    bytes(30 << 20)

    from softmeans.cli.configuration import read_settings
    from softmeans.logs import configure_logs

    settings = read_settings()
    configure_logs(settings.log_level)
    return settings


def _bound(host: str, port: int) -> socket.socket:
    """Take the port before anything else, so that a second server cannot disturb the first."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        _fail(f"Cannot listen on {host} port {port}: {error.strerror}. Check --host and --port.")
    return listener


def _own_key(data_dir: Path) -> str:
    """The key of an exposed server that was given none. It is kept, since jobs belong to it."""
    path = data_dir / "api-key"
    if path.exists() and (key := path.read_text().strip()):
        typer.echo(f"SOFTMEANS_API_KEYS is not set, so callers need the key in {path}")
        return key
    key = secrets.token_urlsafe(32)
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(f"{key}\n")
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
