"""From a file to the reader of its format, unpacked and as UTF-8. Its bytes count, not its name."""

import codecs
import gzip
import importlib
import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Set
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePath
from types import ModuleType
from typing import IO, NamedTuple

from chardetng_py import EncodingDetector

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables.budget import Budget, damaged, empty_file, not_a_table
from softmeans.tables.cells.sheet import Matrix, Precedent, Sheet
from softmeans.wording import listed
from softmeans_algorithms.core.results import Notice


class _Format(NamedTuple):
    name: str
    module: str  # It loads on first use: some of the libraries are slow to.
    reader: str
    options: frozenset[str]
    signatures: tuple[bytes, ...] = ()  # Text has none.


_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_OF_CELLS = frozenset({"decimal", "date_order", "blank"})
_OF_GRIDS = _OF_CELLS | {"header", "skip_rows", "skip_footer"}
_OF_TEXT = _OF_GRIDS | {"separator", "encoding", "pad_rows"}
_DELIMITED = _Format("delimited", "delimited", "read", _OF_TEXT)
_JSON = _Format("json", "records", "read", _OF_CELLS | {"encoding"})
_BINARY = (
    _Format("xlsx", "workbook", "read", _OF_GRIDS | {"sheet"}, (_ZIP,)),
    _Format("parquet", "columnar", "read_parquet", _OF_CELLS, (b"PAR1\x15",)),
    _Format("arrow", "columnar", "read_arrow", _OF_CELLS, (b"ARROW1\0\0", b"\xff\xff\xff\xff")),
    _Format("npy", "columnar", "read_npy", _OF_CELLS, (b"\x93NUMPY",)),
)
_OTHER_DOCUMENTS = {
    rb"\xd0\xcf\x11\xe0": "an old-style or password-protected Office document",
    rb"%PDF-": "a PDF document",
    rb"\{\\rtf": "a rich text document",
    rb"(?i)\s*<(!doctype|\?xml|html|head>|body>|table[ >])": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer, not the data that it points to",
    rb"(?s)(?![\xff\xfe]{2})(?:.{0,40}?[\x01-\x08\x0e-\x1a]){2}|\x89PNG": "binary, not text",
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(rb'\s*(\{\s*"|\[\s*[\[{])')
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}
# A password and an unknown compression method are both RuntimeErrors.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)
# Python's codecs of these names lack what Windows added to them.
_WINDOWS_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
_BLOCK = 1 << 20
_TELLING_BYTES = 1 << 16


def read_file(
    path: Path, filename: str, options: ReadOptions, budget: Budget, like: Precedent
) -> tuple[Sheet | Matrix, ReadOptions]:
    """The file's columns, and the options with those of `like` that suit it filled in."""
    with ExitStack() as scratch:
        path, filename = _unpacked(path, filename, budget, scratch)
        start, notices = _start(path), list[Notice]()
        found = next((each for each in _BINARY if start.startswith(each.signatures)), None)
        if found:
            budget.packed_size = path.stat().st_size
        else:
            _refuse_other_documents(start)
            path, notices = _as_utf8(path, options.encoding, like, budget, scratch)
            is_json = PurePath(filename).suffix.lower() in _JSON_SUFFIXES
            found = _JSON if is_json or _JSON_START.match(_start(path)) else _DELIMITED
        for name in options.given:
            if name not in found.options:
                detail = (
                    f"The upload option `{name}` has no use with {found.name} files. Remove it."
                )
                raise InvalidInputError.at("invalid_request", detail, field=name)
        suited = found.options - {"encoding"}
        if str(like.reading.get("separator")).encode() not in start:
            suited -= {"separator"}
        options = inheriting(options, like, suited)
        read: Sheet | Matrix = getattr(_module(found), found.reader)(path, options, budget)
        if isinstance(read, Sheet):
            read.notices[:0] = notices
        return read, options


def inheriting(options: ReadOptions, like: Precedent, names: Set[str] = _OF_CELLS) -> ReadOptions:
    inherited = {name: like.reading[name] for name in names & like.reading.keys()}
    if not inherited:
        return options
    return validated(ReadOptions, inherited | options.given)


def load_readers() -> None:
    """Load now what the first upload of each format would otherwise wait for."""
    for each in (_DELIMITED, *_BINARY):
        _module(each)


def _module(found: _Format) -> ModuleType:
    return importlib.import_module(f"{__package__}.{found.module}")


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024).removeprefix(codecs.BOM_UTF8)


def _refuse_other_documents(start: bytes) -> None:
    if not start:
        raise empty_file()
    for pattern, what in _OTHER_DOCUMENTS.items():
        if re.match(pattern, start):
            raise not_a_table(what)


def _unpacked(path: Path, filename: str, budget: Budget, scratch: ExitStack) -> tuple[Path, str]:
    """The path and name of the file inside, or of the file itself if it is not compressed."""
    start = _start(path)
    try:
        if start.startswith(_GZIP):
            with path.open("rb") as packed, gzip.GzipFile(fileobj=packed) as source:
                return _copied(source, packed, budget, scratch), PurePath(filename).stem
        if start.startswith(_ZIP):
            with zipfile.ZipFile(path) as archive:
                if member := _zipped_table(archive, path.stat().st_size, budget):
                    with archive.open(member) as file:
                        return _copied(file, None, budget, scratch), member
    except (*_ARCHIVE_ERRORS, ValueError):
        raise damaged("gzip" if start.startswith(_GZIP) else "xlsx or zip") from None
    return path, filename


def _copied(
    source: IO[bytes] | gzip.GzipFile, packed: IO[bytes] | None, budget: Budget, scratch: ExitStack
) -> Path:
    target = scratch.enter_context(budget.scratch_file())
    with target.open("wb") as sink:
        while block := source.read(_BLOCK):
            if packed:
                budget.check_unpacked(sink.tell() + len(block), packed.tell())
            sink.write(block)
    return target


def _zipped_table(archive: zipfile.ZipFile, packed_size: int, budget: Budget) -> str | None:
    """The name of an archive's one file, or None if the archive is a workbook."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    budget.check_unpacked(sum(member.file_size for member in members), packed_size)
    # Python inflates the other methods without a bound, whatever size the archive declares.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise not_a_table("a zip archive with an unusual compression method")
    names = [member.filename for member in members]
    if "xl/workbook.xml" in names:
        return None
    if _OFFICE_PARTS.intersection(names):
        raise not_a_table("an office document other than an xlsx workbook")
    # macOS adds hidden files to the archives it makes.
    tables = [name for name in names if not PurePath(name).name.startswith(".")]
    if len(tables) != 1:
        detail = f"The zip archive holds {listed(tables) or 'no file'}. Send one table on its own."
        raise InvalidInputError.at("not_a_table", detail, field="file")
    return tables[0]


def _as_utf8(
    path: Path, told: str | None, like: Precedent, budget: Budget, scratch: ExitStack
) -> tuple[Path, list[Notice]]:
    encoding, notices = told or _encoding_of(path), []
    if not told and not encoding.startswith("utf"):
        encoding = str(like.reading.get("encoding", encoding))
        message = (
            f"The file is not UTF-8, and was read as {encoding}. If names or words look wrong, "
            "set the upload option `encoding`."
        )
        notices = [Notice("encoding_guessed", message)]
    try:
        with path.open(encoding=encoding) as source:
            if encoding in ("ascii", "utf-8", "utf-8-sig"):  # It needs only checking.
                while source.read(_TELLING_BYTES):
                    pass
                return path, notices
            copy = scratch.enter_context(budget.scratch_file())
            with copy.open("w", encoding="utf-8") as sink:
                shutil.copyfileobj(source, sink)
            return copy, notices
    except (ValueError, LookupError):
        raise InvalidInputError.at(
            "wrong_encoding",
            f"Part of the file is not valid {encoding} text: it is truncated, or mixes encodings. "
            "Save it as UTF-8, or set the upload option `encoding`.",
            field="encoding",
        ) from None


def _encoding_of(path: Path) -> str:
    if (wide := json.detect_encoding(_start(path))) != "utf-8":  # chardetng knows no UTF-16.
        return wide
    with path.open("rb") as file:
        blocks, detector = iter(partial(file.read, _TELLING_BYTES), b""), EncodingDetector()
        detector.feed(next((each for each in blocks if not each.isascii()), b""), last=False)
        detector.feed(file.read(_TELLING_BYTES), last=False)
    guess = str(detector.guess(tld=None, allow_utf8=True))
    return _WINDOWS_CODECS.get(guess, guess.lower())
