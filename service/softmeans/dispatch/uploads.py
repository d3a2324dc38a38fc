"""Files that arrive in a form."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import orjson

from softmeans.jobs.engine import Engine
from softmeans.limits import Limits
from softmeans.schemas.dataset import Dataset
from softmeans.schemas.forms import DatasetForm
from softmeans.schemas.upload import ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables.building.load import load_file
from softmeans.tables.table import Table

# A file's text, its typed columns and the table made of them are in memory together.
_READ_BYTES_A_BYTE = 4
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Upload:
    path: Path
    fields: dict[str, str]  # The form as sent, with the file's name under `file`.

    @property
    def name(self) -> str:
        """Without its folders, whichever slash parts them."""
        name = PureWindowsPath(self.fields["file"]).name[-_LONGEST_NAME:]
        return "".join(filter(str.isprintable, name))

    def digest(self) -> bytes:
        """The same for a retry, whose multipart boundary and so whose bytes differ."""
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(orjson.dumps(self.fields, option=orjson.OPT_SORT_KEYS))
        return digest.digest()


def read_upload(engine: Engine, limits: Limits, upload: Upload, options: ReadOptions) -> Table:
    with engine.memory.take(upload.path.stat().st_size * _READ_BYTES_A_BYTE):
        return load_file(upload.path, upload.name, options, limits)


def store_dataset(engine: Engine, limits: Limits, owner: str, upload: Upload) -> Dataset:
    table = read_upload(engine, limits, upload, validated(DatasetForm, upload.fields))
    return engine.datasets.add(owner, table, upload.name)
