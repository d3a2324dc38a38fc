"""Reading and writing the files that a caller names."""

import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar, get_args

from softmeans.errors import InvalidInputError
from softmeans.schemas.downloads import DownloadFormat, FileOptions
from softmeans.schemas.validation import validated

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
Options = TypeVar("Options", bound=FileOptions)

_FORMATS = {f".{name}": name for name in get_args(DownloadFormat)} | {".feather": "arrow"}


def path_of(file: object) -> Path | None:
    return Path(file).expanduser() if isinstance(file, str | os.PathLike) else None


def read(file: File) -> bytes:
    if isinstance(file, str | os.PathLike):
        return Path(file).expanduser().read_bytes()
    return file.read()


def replaced_path(file: File) -> Path | None:
    """None for an open file, a pipe or a device, which are written to as they are."""
    path = path_of(file)
    return path if path and (path.is_file() or not path.exists()) else None


def row_options(kind: type[Options], file: File, options: Mapping[str, Any]) -> Options:
    """Unless they name a format, a file's suffix does. A stream gets CSV."""
    path = replaced_path(file)
    named = options.get("format") or (_FORMATS.get(path.suffix.lower()) if path else "csv")
    if named is None:
        detail = f"The file's name should end in one of {', '.join(_FORMATS)}."
        raise InvalidInputError.at("invalid_request", detail, field="format")
    return validated(kind, {**options, "format": named})


def write(file: File, chunks: Iterable[bytes]) -> None:
    """A failure or Ctrl-C leaves any earlier file as it was."""
    if not isinstance(file, str | os.PathLike):
        file.writelines(chunks)
        file.flush()
    elif path := replaced_path(file):
        _replace(path.resolve(), chunks)
    else:
        with Path(file).expanduser().open("wb") as stream:
            stream.writelines(chunks)


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    draft = path.with_name(f".softmeans-{secrets.token_hex(4)}")
    try:
        draft.touch(path.stat().st_mode if path.exists() else 0o666)
        with draft.open("wb") as stream:
            stream.writelines(chunks)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
