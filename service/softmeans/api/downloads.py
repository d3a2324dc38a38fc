"""Answers that are files: which format the caller wants, and how one is sent and described."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from fastapi import Request, Response
from python_multipart.multipart import parse_options_header

from softmeans.api.answers import Streamed
from softmeans.api.calls import Call
from softmeans.operations.downloads import Download
from softmeans.schemas.downloads import DownloadFormat, FileOptions
from softmeans.schemas.result import WarningEntry
from softmeans.schemas.validation import validated
from softmeans.tables.writing import MEDIA_TYPES
from softmeans.wording import short

Options = TypeVar("Options", bound=FileOptions)

WARNINGS_HEADER = "Softmeans-Warnings"
FILE_CONTENT = {
    media_type: {"schema": {"type": "string", "format": "binary"}}
    for name, media_type in MEDIA_TYPES.items()
    if name != "json"
}

# Proxies allow as little as 4 kB for all of an answer's headers.
_HEADER_BYTES = 3000
_LONGEST_MESSAGE = 400
_FORMATS = {media_type.encode(): name for name, media_type in MEDIA_TYPES.items()}


def accepted_format(request: Request) -> DownloadFormat:
    """The format that `Accept` prefers. JSON, if it names none of ours."""
    best: tuple[float, DownloadFormat] = (0, "json")
    for offer in request.headers.get("accept", "").lower().split(","):
        media_type, parameters = parse_options_header(offer)
        with suppress(ValueError):
            quality = float(parameters.get(b"q", 1))
            if media_type in _FORMATS and quality > best[0]:
                best = quality, _FORMATS[media_type]
    return best[1]


def in_format(options: Options, name: DownloadFormat) -> Options:
    """Checked again, since not every option suits every format."""
    return validated(type(options), options.model_dump() | {"format": name})


def file_response(
    call: Call, download: Download, warnings: Sequence[WarningEntry] = ()
) -> Response:
    headers = {"Vary": "Accept"}
    if download.suffix != ".json":
        headers["Content-Disposition"] = f'attachment; filename="memberships{download.suffix}"'
    if warnings:
        headers[WARNINGS_HEADER] = _header_of(warnings)
    return Streamed(download.chunks, download.media_type, call.memory.size, headers)


def _header_of(warnings: Sequence[WarningEntry]) -> str:
    """As many as fit, as JSON in ASCII. The first always does."""
    entries = [
        {"code": each["code"], "message": short(each["message"], _LONGEST_MESSAGE)}
        for each in warnings[:20]
    ]
    while len(text := json.dumps(entries)) > _HEADER_BYTES:
        if len(entries) > 1:
            entries.pop()
        else:
            entries[0]["message"] = short(entries[0]["message"], len(entries[0]["message"]) // 2)
    return text
