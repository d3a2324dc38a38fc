"""Arrow IPC files (Feather) and streams."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits
from softmeans.tables.reading.formats.columnar import ARROW_ERRORS, sheet_from_batches
from softmeans.tables.reading.refusals import check_unpacked, damaged
from softmeans.tables.reading.sheet import Sheet
from softmeans.tables.reading.signatures import ARROW_FILE_SIGNATURE

# Field numbers in Arrow's File.fbs and Message.fbs.
_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_MESSAGE_HEADER = 2
_DICTIONARY_DATA = 1
_BATCH_LENGTH, _BATCH_BUFFERS, _BATCH_COMPRESSION = 0, 2, 3


def read(path: Path, options: ReadOptions, limits: Limits) -> Sheet:
    packed_size = path.stat().st_size
    try:
        with pa.memory_map(str(path)) as file:
            content = file.read_buffer()
        is_file = content[: len(ARROW_FILE_SIGNATURE)].to_pybytes() == ARROW_FILE_SIGNATURE
        messages = _file_messages(content) if is_file else pa.ipc.MessageReader.open_stream(content)
        _check_sizes(messages, packed_size, limits)
        table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all()
        return sheet_from_batches(table.schema, table.to_batches(), packed_size, options, limits)
    except (*ARROW_ERRORS, struct.error, EOFError, IndexError, TypeError):
        raise damaged("Arrow") from None


class _Flatbuffer(NamedTuple):
    """One table of Arrow's metadata. pyarrow shows no unpacked size until it has unpacked."""

    content: memoryview
    start: int

    @classmethod
    def root(cls, buffer: pa.Buffer) -> "_Flatbuffer":
        content = memoryview(buffer)
        return cls(content, struct.unpack_from("<I", content)[0])

    def has(self, field: int) -> bool:
        return self._position(field) != self.start

    def integer(self, field: int) -> int:
        return self._read("<q", self._position(field)) if self.has(field) else 0

    def table(self, field: int) -> "_Flatbuffer":
        position = self._position(field)
        return _Flatbuffer(self.content, position + self._read("<I", position))

    def structs(self, field: int, layout: str) -> Iterator[tuple[Any, ...]]:
        if not self.has(field):
            return iter(())
        start = self.table(field).start
        end = start + 4 + self._read("<I", start) * struct.calcsize(layout)
        return struct.iter_unpack(layout, self.content[start + 4 : end])

    def _position(self, field: int) -> int:
        directory = self.start - self._read("<i", self.start)
        entry = 4 + 2 * field
        is_listed = entry < self._read("<H", directory)
        return self.start + (self._read("<H", directory + entry) if is_listed else 0)

    def _read(self, layout: str, position: int) -> int:
        return int(struct.unpack_from(layout, self.content, position)[0])


def _file_messages(content: pa.Buffer) -> Iterator[pa.Message]:
    if content[-len(ARROW_FILE_SIGNATURE) :].to_pybytes() != ARROW_FILE_SIGNATURE:
        raise damaged("Arrow")
    end = len(content) - len(ARROW_FILE_SIGNATURE) - 4
    footer = _Flatbuffer.root(content[end - struct.unpack_from("<i", content, end)[0] : end])
    for field in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for offset, _, _ in footer.structs(field, "<qi4xq"):
            yield pa.ipc.read_message(content[offset:])


def _check_sizes(messages: Iterable[pa.Message], packed_size: int, limits: Limits) -> None:
    rows = size = 0
    for message in messages:
        batch = _Flatbuffer.root(message.metadata).table(_MESSAGE_HEADER)
        if message.type == "dictionary":
            batch = batch.table(_DICTIONARY_DATA)
        elif message.type == "record batch":
            rows += batch.integer(_BATCH_LENGTH)
        else:
            continue
        for offset, length in batch.structs(_BATCH_BUFFERS, "<qq"):
            # A compressed buffer starts with its full length.
            is_packed = length and batch.has(_BATCH_COMPRESSION)
            size += max(
                length, struct.unpack_from("<q", message.body, offset)[0] if is_packed else 0
            )
        check_limits(rows, 0, limits)
        check_unpacked(size, packed_size, limits)
