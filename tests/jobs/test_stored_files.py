"""The layout of files, and the refusal to misread one."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from softmeans.errors import SoftmeansError
from softmeans.jobs import disk
from softmeans.jobs.files import MappedArrays, lay_out
from tests.jobs.scripted import plan, table_of
from tests.servers import eventually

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
        return dict(MappedArrays(file))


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


def test_a_damaged_installation_file_is_named(engine, open_engine, tmp_path):
    (tmp_path / "files" / "installation").write_bytes(b"")
    with pytest.raises(SoftmeansError) as refusal:
        open_engine()
    assert "`installation` is damaged" in refusal.value.detail


def test_no_run_of_zeroed_bytes_is_read_as_data(tmp_path):
    for start in range(0, len(CONTENT), 3):
        damaged = (CONTENT[:start] + bytes(4) + CONTENT[start + 4 :])[: len(CONTENT)]
        try:
            arrays = read(tmp_path, damaged)
        except SoftmeansError:
            continue
        np.testing.assert_equal(arrays, ARRAYS)  # It was padding, or zeros already.


def test_a_file_that_is_damaged_while_open_is_refused(engine, tmp_path):
    job = engine.submit(plan(table_of(50_000)), "ann", wait=30)
    stored = engine.get("ann", job.id)
    engine.outcome(stored)
    with (tmp_path / "files" / f"{job.id}.result").open("r+b") as file:
        file.seek(5000)
        file.write(bytes(64))
    with pytest.raises(SoftmeansError, match="damaged"):
        engine.outcome(stored)


def test_small_files_that_a_power_cut_harmed_are_restored(open_engine, tmp_path, stored_files):
    first = open_engine()
    emptied, lost, deleted = (first.submit(plan(), "ann", wait=30).id for _ in range(3))
    first.delete("ann", deleted)
    (tmp_path / "files" / f"{emptied}.result").write_bytes(b"")
    (tmp_path / "files" / f"{lost}.result").unlink()
    second = open_engine()
    assert stored_files() == {f"{emptied}.result", f"{lost}.result"}
    for job in (emptied, lost):
        assert second.table(second.get("ann", job)).rows == 10


def test_fits_that_end_together_share_a_flush(engine, monkeypatch):
    flushes = []

    def slow_flush(_):
        flushes.append(len(engine.page("ann", limit=99).items))
        eventually(lambda: len(engine.page("ann", limit=99).items) == 8)

    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as pool:
        patch.setattr(disk, "flush", slow_flush)
        list(pool.map(lambda _: engine.submit(plan(), "ann", wait=30), range(8)))
    assert len(flushes) < 8
    assert flushes[-1] == 8


def test_a_file_that_cannot_be_deleted_yet_goes_later(engine, stored_files, monkeypatch):
    def as_on_windows(path, missing_ok):
        raise PermissionError

    job = engine.submit(plan(), "ann", wait=30)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", as_on_windows)
        engine.delete("ann", job.id)
    assert stored_files()
    engine.start()
    eventually(lambda: not stored_files())
