"""The files that a command is to write, checked before a long run and not after it."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import typer

from softmeans.errors import InvalidInputError
from softmeans.library.files import replaced_path, row_options
from softmeans.schemas.downloads import DownloadOptions

STANDARD_STREAM = Path("-")


def to_read(path: Path) -> Path | IO[bytes]:
    return sys.stdin.buffer if path == STANDARD_STREAM else path


def to_write(path: Path) -> Path | IO[bytes]:
    return sys.stdout.buffer if path == STANDARD_STREAM else path


def check_targets(
    inputs: Mapping[str, Path], targets: Mapping[str, Path | None], rows: Mapping[str, Any]
) -> None:
    """`targets` go by their flags, and `rows` are the options of `--output`."""
    used = {path.resolve(): name for name, path in inputs.items() if path != STANDARD_STREAM}
    for flag, path in targets.items():
        if path is None:
            continue
        place = path.resolve()
        if place in used:
            raise typer.BadParameter(f"{path} is already taken by {used[place]}", param_hint=flag)
        used[place] = flag
        is_writable = place.parent.is_dir() and os.access(place.parent, os.W_OK)
        if replaced_path(to_write(path)) and not is_writable:
            raise typer.BadParameter(f"cannot write in {place.parent}", param_hint=flag)
    if output := targets["--output"]:
        try:
            row_options(DownloadOptions, to_write(output), rows)
        except InvalidInputError as error:
            raise typer.BadParameter(error.detail, param_hint="--output") from None
    elif rows:
        raise typer.BadParameter("--join, --details and --threshold need --output")
