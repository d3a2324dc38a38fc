"""The layout of files, and the refusal to misread one."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from softmeans.errors import SoftmeansError
from softmeans.jobs.files import lay_out, map_arrays

ARRAYS = {
    "odd": np.arange(3, dtype=np.uint8),
    "transposed": np.arange(12.0).reshape(3, 4).T,
    "empty": np.empty((0, 5), np.int32),
    "flags": np.array([True, False]),
    "cube": np.full((2, 3, 2), np.nan, np.float32),
    "empty at the end": np.empty(0),
}
CONTENT = b"".join(lay_out(ARRAYS))


def read(folder, content):
    path = folder / "file"
    path.write_bytes(content)
    with path.open("rb") as file:
        return map_arrays(file)


def test_arrays_come_back_as_they_were_and_aligned(tmp_path):
    arrays = read(tmp_path, CONTENT)
    assert list(arrays) == list(ARRAYS)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)
        assert not array.size or array.ctypes.data % 64 == 0


def test_changing_a_mapped_array_leaves_the_file_alone(tmp_path):
    read(tmp_path, CONTENT)["odd"][:] = 9
    assert (tmp_path / "file").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("content", "code"),
    [
        *((CONTENT[:length], "damaged_file") for length in (0, 10, 40, -64)),
        (bytes(len(CONTENT)), "damaged_file"),
        (CONTENT[:8] + b"\x63" + CONTENT[9:], "newer_format"),
    ],
    ids=["empty", "no preamble", "no index", "last array cut", "zeroed", "newer"],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, content, code):
    with pytest.raises(SoftmeansError) as refusal:
        read(tmp_path, content)
    assert refusal.value.code == code


def test_a_database_from_a_later_release_is_refused(engine, open_engine, tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database, database:
        database.execute("UPDATE installation SET format_version = 99")
    with pytest.raises(SoftmeansError, match="Upgrade"):
        open_engine()


def test_files_are_not_opened_with_the_wrong_database(engine, open_engine, tmp_path):
    with pytest.raises(SoftmeansError, match="another database"):
        open_engine(database_url=f"sqlite:///{tmp_path}/other.sqlite")
