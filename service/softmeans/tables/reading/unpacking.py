"""Compressed files: gzip, and a zip archive that holds one table."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.tables.reading.refusals import check_unpacked, damaged, not_a_table
from softmeans.tables.reading.signatures import ZIP_SIGNATURE
from softmeans.wording import listed

WORKBOOK_PART = "xl/workbook.xml"
# A password and an unknown compression method are both RuntimeErrors.
ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)

_GZIP_SIGNATURE = b"\x1f\x8b"
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}
_BLOCK = 1 << 20


@contextmanager
def scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="softmeans-") as folder:
        yield Path(folder, "table")


@contextmanager
def unpacked(path: Path, filename: str, limits: Limits) -> Iterator[tuple[Path, str]]:
    """The path and name of the file inside, or of the file itself if it is not compressed."""
    with path.open("rb") as file:
        start = file.read(len(ZIP_SIGNATURE))
    if start.startswith(_GZIP_SIGNATURE):
        with scratch_file() as target:
            _gunzip(path, target, limits)
            yield target, PurePath(filename).stem
    elif start == ZIP_SIGNATURE and (member := _zipped_table(path, limits)):
        with scratch_file() as target:
            _unzip(path, member, target)
            yield target, member
    else:
        yield path, filename


def _gunzip(path: Path, target: Path, limits: Limits) -> None:
    try:
        with path.open("rb") as packed, gzip.open(packed) as source, target.open("wb") as sink:
            while block := source.read(_BLOCK):
                check_unpacked(sink.tell() + len(block), packed.tell(), limits)
                sink.write(block)
    except ARCHIVE_ERRORS:
        raise damaged("gzip") from None


def _zipped_table(path: Path, limits: Limits) -> str | None:
    """The name of an archive's one file, or None if the archive is a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (*ARCHIVE_ERRORS, ValueError):
        raise damaged("xlsx or zip") from None
    check_unpacked(sum(member.file_size for member in members), path.stat().st_size, limits)
    names = [member.filename for member in members if not member.is_dir()]
    if WORKBOOK_PART in names:
        return None
    if _OFFICE_PARTS.intersection(names):
        raise not_a_table("an office document other than an xlsx workbook")
    # macOS adds hidden files to the archives it makes.
    tables = [name for name in names if not PurePath(name).name.startswith(".")]
    if len(tables) != 1:
        raise InvalidInputError.at(
            "not_a_table",
            f"The zip archive holds {listed(tables) or 'no file'}. Send one table on its own.",
            field="file",
        )
    return tables[0]


def _unzip(path: Path, member: str, target: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive, target.open("wb") as sink:
            sink.writelines(blocks_of(open_member(archive, member)))
    except ARCHIVE_ERRORS:
        raise damaged("zip") from None


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # Python inflates the other methods without a bound, whatever size the archive declares.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise not_a_table("a zip archive with an unusual compression method")
    return archive.open(name)


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Read a file to its end, then close it."""
    with file:
        while block := file.read(_BLOCK):
            yield block
