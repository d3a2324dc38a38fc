"""How far a worksheet reaches, found before it is loaded.

A loaded sheet is a dense grid, so two cells in far corners would take hundreds of gigabytes.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from softmeans.limits import Limits
from softmeans.tables.checks import check_limits
from softmeans.tables.reading.grids.layout import HEAD_ROWS
from softmeans.tables.reading.refusals import check_unpacked, damaged
from softmeans.tables.reading.unpacking import ARCHIVE_ERRORS, WORKBOOK_PART, blocks_of, open_member

_RELATIONS_PART = "xl/_rels/workbook.xml.rels"
_BYTES_A_CELL = 32
# A cell with only a style closes itself, and does not count.
_FILLED_CELL = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r\s*=\s*["'][A-Za-z]+[0-9]+["'](?:[^>]*[^/>])?>"""
_REFERENCE = r"""\sr\s*=\s*["'](?P<column>[A-Za-z]+)(?P<row>[0-9]+)"""


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*ARCHIVE_ERRORS, LookupError, ValueError, ElementTree.ParseError):
        raise damaged("xlsx") from None


def sheet_parts(path: Path) -> dict[str, str]:
    """Where each sheet lies in the archive. Also proves the other parts no larger than declared."""
    with _opened(path) as archive:
        relations, workbook = (
            ElementTree.parse(open_member(archive, part))
            for part in (_RELATIONS_PART, WORKBOOK_PART)
        )
        targets = {each.attrib["Id"]: each.attrib["Target"] for each in relations.getroot()}
        parts = {}
        for sheet in workbook.iterfind(".//{*}sheets/{*}sheet"):
            attributes = {key.rpartition("}")[2]: value for key, value in sheet.attrib.items()}
            target = targets[attributes["id"]]
            parts[attributes["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"
        for name in set(archive.namelist()) - set(parts.values()):
            for _ in blocks_of(open_member(archive, name)):
                pass
        return parts


def check_sheet(path: Path, part: str | None, limits: Limits) -> None:
    rows = columns = 0
    cut_tag = b""
    with _opened(path) as archive:
        for block in blocks_of(open_member(archive, part or "")):
            xml = cut_tag + block
            cut_tag = xml[max(xml.rfind(b"<"), len(xml) - 1024) :]
            last_row, last_column = _reach(xml.decode("latin-1"))
            rows, columns = max(rows, last_row), max(columns, last_column)
            # As in a text file, titles and margins get the benefit of the doubt here.
            check_limits(rows - HEAD_ROWS, columns - HEAD_ROWS, limits)
            check_unpacked(rows * columns * _BYTES_A_CELL, path.stat().st_size, limits)


def _reach(xml: str) -> tuple[int, int]:
    cells = pl.Series([xml]).str.extract_all(_FILLED_CELL)[0]
    references = cells.str.extract_groups(_REFERENCE).struct.unnest()
    row = references["row"].cast(pl.Float64).max() or 0
    return int(min(row, 1e18)), max(map(_column_number, references["column"].unique()), default=0)


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
