"""One run of `softmeans cluster`, from the file to an exit code."""

import gc
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum
from http import HTTPStatus
from pathlib import Path
from typing import Any

from softmeans.cli.outputs import STANDARD_STREAM, Fit, Outputs
from softmeans.cli.terminal import Bar, Terminal, print_summary
from softmeans.errors import SoftmeansError

_ABOUT_THE_INPUT = (HTTPStatus.UNPROCESSABLE_ENTITY, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


class Exit(IntEnum):
    """2 is a mistake on the command line itself, and is Typer's to give."""

    DONE = 0
    REFUSED = 1
    FAILED = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def run(
    file: Path,
    options: dict[str, Any],
    outputs: Outputs,
    url: str | None,
    api_key: str | None,
    flags: Collection[str],
) -> Exit:
    """`flags` are the options that messages should call by their names on the command line."""
    terminal = Terminal(flags, stdout_is_taken=outputs.as_json or STANDARD_STREAM in outputs.paths)
    options = options if outputs.as_json else {"include_rows": False} | options
    try:
        with _collector_paused(), terminal.bar(hidden=outputs.quiet) as bar, _on_disk(file) as path:
            fit = _fit(path, options, url, api_key, bar)
            if not terminal.stdout_is_taken:
                bar.show("writing")
                outputs.write(fit)
        if terminal.stdout_is_taken:
            outputs.write(fit)
        if not outputs.quiet and not outputs.as_json:
            print_summary(
                terminal, fit, [path for path in outputs.paths if path != STANDARD_STREAM]
            )
        for warning in fit.result["warnings"]:
            terminal.complain("Warning", warning["message"])
    except SoftmeansError as error:
        terminal.complain("Error", error.detail)
        return Exit.REFUSED if error.status in _ABOUT_THE_INPUT else Exit.FAILED
    except BrokenPipeError:
        sys.stdout = None  # Or Python would try to flush it on the way out, and say so.
        return Exit.PIPE_CLOSED
    except (OSError, MemoryError) as error:
        terminal.complain("Error", str(error) or "There is not enough memory.")
        return Exit.FAILED
    except KeyboardInterrupt:
        terminal.complain("Stopped", "Interrupted before the end.")
        return Exit.INTERRUPTED
    return Exit.DONE


def _fit(
    path: Path, options: dict[str, Any], url: str | None, api_key: str | None, bar: Bar
) -> Fit:
    # Imported here so that a run against a server never loads the numerical libraries.
    if url:
        from softmeans.cli.remote import fit_on_server

        return fit_on_server(path, options, url, api_key, bar)
    from softmeans.cli.local import fit_here

    return fit_here(path, options, bar)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A short run is mostly imports, and searching them for cycles would add a fifth to it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _on_disk(file: Path) -> Iterator[Path]:
    """A pipe can be read only once, and a file is read more than once."""
    if file != STANDARD_STREAM and file.is_file():
        yield file
        return
    with tempfile.TemporaryDirectory(prefix="softmeans-") as folder:
        copy = Path(folder, "input")
        source = sys.stdin.buffer if file == STANDARD_STREAM else file.open("rb")
        with source, copy.open("wb") as sink:
            shutil.copyfileobj(source, sink)
        yield copy
