"""The files that `softmeans cluster` writes."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, get_args

import orjson
import typer

from softmeans.errors import InvalidInputError
from softmeans.json_text import json_bytes
from softmeans.schemas.downloads import MOST_PAGE_ROWS, DownloadFormat, DownloadOptions
from softmeans.schemas.result import Result
from softmeans.schemas.validation import validated

STANDARD_STREAM = Path("-")

_FORMATS = {f".{name}": name for name in get_args(DownloadFormat)} | {".feather": "arrow"}


class Fit(Protocol):
    """A finished fit, here or on a server."""

    @property
    def algorithm(self) -> str: ...
    @property
    def result(self) -> Result: ...
    def memberships(self, options: DownloadOptions) -> Iterator[bytes]: ...
    def report(self) -> bytes: ...
    def model(self) -> bytes: ...


@dataclass(frozen=True)
class Outputs:
    memberships: Path | None
    rows: DownloadOptions
    report: Path | None
    model: Path | None
    as_json: bool
    quiet: bool

    @classmethod
    def checked(
        cls,
        source: Path,
        memberships: Path | None,
        rows: Mapping[str, Any],
        report: Path | None,
        model: Path | None,
        *,
        as_json: bool,
        quiet: bool,
    ) -> Self:
        """Refuse now whatever would otherwise fail after a long fit."""
        targets = {"--output": memberships, "--report": report, "--model": model}
        used = {source.resolve(): "the input"} if source != STANDARD_STREAM else {}
        used |= {STANDARD_STREAM.resolve(): "--json"} if as_json else {}
        for flag, path in targets.items():
            if path is not None:
                _check_target(path, flag, used)
        if memberships is None and (
            rows["join"] or rows["details"] or rows["threshold"] is not None
        ):
            raise typer.BadParameter("--join, --details and --threshold need --output")
        try:
            options = validated(DownloadOptions, {**rows, "format": _format_of(memberships)})
        except InvalidInputError as error:
            raise typer.BadParameter(error.detail) from None
        return cls(memberships, options, report, model, as_json, quiet)

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.memberships, self.report, self.model) if path]

    def write(self, fit: Fit) -> None:
        if self.memberships:
            is_paged = self.rows.format == "json"
            _write(
                self.memberships,
                _all_pages(fit, self.rows) if is_paged else fit.memberships(self.rows),
            )
        if self.model:
            _write(self.model, [fit.model()])
        if self.report:
            _write(self.report, [fit.report()])
        if self.as_json:
            document = {"algorithm": fit.algorithm, "result": fit.result}
            _write(STANDARD_STREAM, [json_bytes(document), b"\n"])


def _check_target(path: Path, flag: str, used: dict[Path, str]) -> None:
    place = path.resolve()
    if place in used:
        raise typer.BadParameter(f"{path} is already taken by {used[place]}", param_hint=flag)
    used[place] = flag
    if _is_replaced(path) and not (place.parent.is_dir() and os.access(place.parent, os.W_OK)):
        raise typer.BadParameter(f"cannot write in {place.parent}", param_hint=flag)


def _format_of(path: Path | None) -> str:
    if path is None or not _is_replaced(path):
        return "csv"
    if path.suffix.lower() not in _FORMATS:
        raise typer.BadParameter(f"end it in {', '.join(_FORMATS)}", param_hint="--output")
    return _FORMATS[path.suffix.lower()]


def _all_pages(fit: Fit, options: DownloadOptions) -> Iterator[bytes]:
    """One JSON array of every page's rows."""
    offset = 0
    while offset is not None:
        asked = options.model_copy(update={"offset": offset, "limit": MOST_PAGE_ROWS})
        page = orjson.loads(b"".join(fit.memberships(asked)))
        yield (b"," if offset else b"[") + orjson.dumps(page["items"])[1:-1]
        offset = page["next_offset"]
    yield b"]\n"


def _is_replaced(path: Path) -> bool:
    """False for standard output, a pipe or a device, which are written to as they are."""
    return path != STANDARD_STREAM and (path.is_file() or not path.exists())


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    """A failure or Ctrl-C leaves any earlier file as it was."""
    if path == STANDARD_STREAM:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    if not _is_replaced(path):
        with path.open("wb") as stream:
            stream.writelines(chunks)
        return
    place = path.resolve()
    draft = place.with_name(f".softmeans-{secrets.token_hex(4)}")
    try:
        draft.touch(place.stat().st_mode if place.exists() else 0o666)
        with draft.open("wb") as file:
            file.writelines(chunks)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)
