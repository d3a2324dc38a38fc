"""Multipart forms, with the file streamed to disk as it arrives."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from service.api.bodies import limited_chunks
from service.api.calls import Call
from service.api.problems import BadRequestError, UnsupportedMediaError
from service.dispatch.uploads import Upload
from service.errors import InvalidInputError
from service.jobs.failures import storage_errors

_MOST_FIELDS = 32
_LARGEST_FIELD = 4 << 20
# Enough to be worth a hop to another thread.
_BATCH_BYTES = 2 << 20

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
    folder = call.node.engine.scratch_dir / f"upload-{secrets.token_hex(8)}"
    try:
        yield await _receive(call, parameters.get(b"boundary"), folder)
    finally:
        await call.node.lanes.brief(shutil.rmtree, folder, True)


async def _receive(call: Call, boundary: bytes | None, folder: Path) -> Upload:
    lanes, settings = call.node.lanes, call.node.settings
    chunks = limited_chunks(call.request, settings.max_upload_size, _ADVICE, settings.keep_alive)
    batch: list[bytes] = []
    batched = 0
    try:
        form = _Form(boundary, folder)
        writing: asyncio.Future[None] = lanes.brief(form.write, [])
        try:
            async for chunk in chunks:
                batch.append(chunk)
                batched += len(chunk)
                if batched >= _BATCH_BYTES:
                    await writing  # One batch is written while the next arrives.
                    writing, batch, batched = lanes.brief(form.write, batch), [], 0
        finally:
            await writing
        return await lanes.brief(form.finish, batch)
    except FormParserError:
        raise BadRequestError(
            "malformed_form",
            f"The form is malformed, cut short, or has a text field over "
            f"{_LARGEST_FIELD >> 20} MiB. {_HOW}",
        ) from None


class _Form:
    """Takes the chunks of a multipart body. Files go into `folder`, and fields stay in memory."""

    def __init__(self, boundary: bytes | None, folder: Path) -> None:
        self._folder = folder
        self._fields: dict[str, str] = {}
        self._path: Path | None = None
        self._complete = False
        self._parser = FormParser(
            "multipart/form-data",
            self._take_field,
            self._take_file,
            self._take_end,
            boundary,
            config={
                "UPLOAD_DIR": str(folder),
                "UPLOAD_DELETE_TMP": False,
                "MAX_MEMORY_FILE_SIZE": 0,
                "MAX_FIELD_SIZE": _LARGEST_FIELD,
            },
        )

    def write(self, chunks: list[bytes]) -> None:
        with storage_errors():
            self._folder.mkdir(exist_ok=True)
            for chunk in chunks:
                self._parser.write(chunk)

    def finish(self, chunks: list[bytes]) -> Upload:
        self.write(chunks)
        if not self._complete:
            raise FormParserError
        if self._path is None:
            raise InvalidInputError.at("missing_file", f"No file was sent. {_HOW}", field="file")
        # Browsers send the fields that were left blank.
        filled = {name: value for name, value in self._fields.items() if value or name == "file"}
        return Upload(self._path, filled)

    def _take_field(self, field: Field) -> None:
        self._keep(field.field_name, field.value)

    def _take_file(self, file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        path = Path(os.fsdecode(file.actual_file_name or b""))
        if file.field_name == b"file":
            self._keep(file.field_name, file.file_name)
            self._path = path
        elif file.size > _LARGEST_FIELD:
            raise InvalidInputError.at("missing_file", f"The file has the wrong name. {_HOW}")
        else:
            self._keep(file.field_name, path.read_bytes())  # As with `-F options=@options.json`.

    def _take_end(self) -> None:
        self._complete = True

    def _keep(self, name: bytes | None, value: bytes | None) -> None:
        key = (name or b"").decode(errors="replace")
        if key in self._fields:
            raise InvalidInputError.at("invalid_request", f"Send `{key}` only once.", field=key)
        if len(self._fields) == _MOST_FIELDS:
            raise FormParserError
        self._fields[key] = (value or b"").decode(errors="replace")
