"""Multipart forms, with the file streamed to disk as it arrives."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from softmeans.api.bodies import limited_chunks
from softmeans.api.calls import Call
from softmeans.api.problems import BadRequestError, UnsupportedMediaError
from softmeans.dispatch import Upload
from softmeans.errors import InvalidInputError
from softmeans.jobs.failures import storage_errors

_MOST_FIELDS = 32
_FIELD_BYTES = 4 << 20
# Enough to be worth a hop to another thread.
_BATCH_BYTES = 2 << 20

# The parser gives a header's name and value without the colon between them.
_DISPOSITION = re.compile(rb"^content-disposition(.*)", re.IGNORECASE | re.MULTILINE)

_ADVICE = "Send it as Parquet or gzipped, or raise SOFTMEANS_MAX_UPLOAD_SIZE."
_HOW = "Send the table as a multipart form's `file`, as with `curl -F file=@table.csv`."


@asynccontextmanager
async def received_upload(call: Call) -> AsyncIterator[Upload]:
    """The request's form. Its file lasts until the block ends."""
    kind, parameters = parse_options_header(call.request.headers.get("content-type"))
    if kind != b"multipart/form-data":
        raise UnsupportedMediaError(
            "unsupported_media_type", f"{_HOW} For rows in JSON, use /v1/cluster/fcm."
        )
    path = call.node.engine.scratch_dir / f"upload-{secrets.token_hex(8)}"
    try:
        form = _Form(parameters.get(b"boundary", b""), path)
        try:
            yield await _receive(call, form)
        finally:
            await asyncio.to_thread(form.discard)
    except FormParserError:
        raise BadRequestError(
            "malformed_form", f"The form is broken or cut short. {_HOW}"
        ) from None


async def _receive(call: Call, form: "_Form") -> Upload:
    """One batch of chunks is written while the next arrives."""
    chunks = limited_chunks(call, call.node.settings.max_upload_size, _ADVICE)
    writing: asyncio.Task[None] | None = None
    batch: list[bytes] = []
    batched = 0
    try:
        async for chunk in chunks:
            batch.append(chunk)
            batched += len(chunk)
            await call.hold(2 * batched + form.field_bytes)
            if batched >= _BATCH_BYTES:
                if writing:
                    await writing
                writing = asyncio.create_task(asyncio.to_thread(form.write, batch))
                batch, batched = [], 0
    finally:
        if writing:
            await writing
    return await asyncio.to_thread(form.finish, batch)


class _Form:
    """Takes the chunks of a multipart body. `file` goes to `path`, and the rest stays in memory.

    The library's own form parser cannot close the file of an upload that is abandoned.
    """

    def __init__(self, boundary: bytes, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._fields: dict[str, bytearray] = {}
        self._headers = bytearray()
        self._name = ""  # Of the part that is arriving.
        self._complete = False
        self.field_bytes = 0
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._take_header,
                "on_header_value": self._take_header,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._begin_part,
                "on_part_data": self._take_data,
                "on_end": self._take_end,
            },
        )

    def write(self, chunks: list[bytes]) -> None:
        with storage_errors():
            for chunk in chunks:
                self._parser.write(chunk)

    def finish(self, chunks: list[bytes]) -> Upload:
        self.write(chunks)
        if not self._complete:
            raise FormParserError
        if self._file is None:
            raise InvalidInputError.at("missing_file", f"No file was sent. {_HOW}", field="file")
        with storage_errors():
            self._file.close()
        # Browsers send the fields that were left blank.
        filled = {name: text for name, text in self._fields.items() if text or name == "file"}
        return Upload(self._path, {name: _decoded(text) for name, text in filled.items()})

    def discard(self) -> None:
        self._fields.clear()  # The parser's callbacks keep the form itself, in a cycle.
        if self._file is not None:
            with suppress(OSError):  # Closing writes what is buffered, and the disk may be full.
                self._file.close()
        with suppress(OSError):  # Windows keeps a file that is mapped. It goes with its folder.
            self._path.unlink()

    def _take_header(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _begin_part(self) -> None:
        disposition = _DISPOSITION.search(self._headers)
        parameters = parse_options_header(bytes(disposition[1]))[1] if disposition else {}
        self._headers.clear()
        if b"name" not in parameters or len(self._fields) == _MOST_FIELDS:
            raise FormParserError
        name = self._name = _decoded(parameters[b"name"])
        if name in self._fields:
            raise InvalidInputError.at("invalid_request", f"Send `{name}` only once.", field=name)
        self._fields[name] = bytearray()
        if name == "file" and b"filename" in parameters:
            self._fields[name] += parameters[b"filename"]
            self._file = self._path.open("wb")

    def _take_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file" and self._file is not None:
            self._file.write(memoryview(data)[start:end])
            return
        self._fields[self._name] += data[start:end]
        self.field_bytes += end - start
        if self.field_bytes > _FIELD_BYTES:
            detail = f"The form's other fields are over {_FIELD_BYTES >> 20} MiB. {_HOW}"
            raise InvalidInputError.at("invalid_request", detail, field=self._name)

    def _take_end(self) -> None:
        self._complete = True


def _decoded(text: bytes | bytearray) -> str:
    return text.decode(errors="replace")
