"""The layout of files, and the refusal to misread one."""

import errno
import fcntl
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from softmeans.errors import SoftmeansError, StorageFullError
from softmeans.jobs import disk
from softmeans.jobs.engine import Engine
from softmeans.jobs.files import CheckedArrays, lay_out
from softmeans.jobs.storage import Folder
from softmeans.settings import Settings
from softmeans_algorithms.core.threads import thread_count
from tests.jobs.scripted import plan, prepare, table_of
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
    (folder / "file").write_bytes(content)
    return dict(CheckedArrays(Folder(folder, sync_writes=False).open("file")))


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
    dict(engine.outcome(stored).row_arrays)
    with (tmp_path / "files" / f"{job.id}.result").open("r+b") as file:
        file.seek(5000)
        file.write(bytes(64))
    with pytest.raises(SoftmeansError, match="damaged"):
        dict(engine.outcome(stored).row_arrays)


@pytest.mark.parametrize("size", [1, 1 << 16, (8 << 20) + (1 << 16), (17 << 20) + 3])
def test_a_file_of_any_size_is_written_whole(tmp_path, size):
    content = np.random.default_rng(size).bytes(size)
    chunks = [content[:7], b"", memoryview(content)[7:70_000], content[70_000:]]
    Folder(tmp_path, sync_writes=True).write("file", chunks, is_read_soon=False)
    assert (tmp_path / "file").read_bytes() == content


@pytest.mark.skipif(not hasattr(os, "O_DIRECT"), reason="only Linux writes past the cache")
def test_a_file_system_that_refuses_direct_writes_gets_ordinary_ones(tmp_path, monkeypatch):
    def refusing(descriptor, content, write=os.write):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_DIRECT:
            raise OSError(errno.EINVAL, "Invalid argument")
        return write(descriptor, content)

    monkeypatch.setattr(os, "write", refusing)
    Folder(tmp_path, sync_writes=True).write("file", [CONTENT], is_read_soon=False)
    assert (tmp_path / "file").read_bytes() == CONTENT


def test_small_files_stay_readable_once_a_storage_url_is_set(engine, open_engine, tmp_path):
    old = engine.submit(plan(), "ann", wait=30)
    moved = open_engine(storage_url=(tmp_path / "files").as_uri())
    assert moved.outcome(moved.get("ann", old.id)).summary == old.outcome.summary
    new = moved.submit(plan(), "ann", wait=30)
    assert (tmp_path / "files" / f"{new.id}.result").exists()


def test_a_database_that_there_is_no_room_to_rewrite_still_opens(tmp_path, files_limited_to):
    settings = Settings(data_dir=tmp_path, threads=thread_count())
    first = Engine(settings, prepare)
    jobs = [first.submit(plan(table_of(5000)), "ann", wait=30).id for _ in range(12)]
    first.stop()
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.executescript("PRAGMA auto_vacuum = NONE; VACUUM")  # As format 1 had it.
    with files_limited_to((tmp_path / "jobs.sqlite").stat().st_size // 2):
        second = Engine(settings, prepare)
    assert second.table(second.get("ann", jobs[0])).rows == 5000
    second.stop()


def test_deleting_a_job_makes_room_on_a_full_disk(engine, tmp_path, files_limited_to):
    dataset = engine.datasets.add("ann", table_of(50_000), "a.csv").id
    job = engine.submit(plan(engine.datasets.open("ann", dataset)), "ann", wait=0, dataset=dataset)
    engine.start()
    eventually(lambda: engine.get("ann", job.id).status == "succeeded")
    result = tmp_path / "files" / f"{job.id}.result"
    assert result.exists()
    with files_limited_to(0), suppress(StorageFullError):  # This limit, unlike a disk, stays.
        engine.delete("ann", job.id)
    assert not result.exists()


def test_a_deleted_small_job_leaves_no_trace_and_takes_no_room(tmp_path):
    def database_after(keep):
        engine = Engine(Settings(data_dir=tmp_path / str(keep), threads=thread_count()), prepare)
        job = engine.submit(plan(table), "ann", wait=30)
        if not keep:
            engine.delete("ann", job.id)
        engine.stop()
        return (tmp_path / str(keep) / "jobs.sqlite").read_bytes()

    table = table_of(2000)
    kept, deleted, cells = database_after(True), database_after(False), table.numbers[0].tobytes()
    pieces = [cells[start : start + 64] for start in range(0, len(cells), 1024)]
    assert any(piece in kept for piece in pieces)
    assert not any(piece in deleted for piece in pieces)
    assert len(deleted) < len(kept) - table.numbers.nbytes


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

    job = engine.submit(plan(table_of(50_000)), "ann", wait=30)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", as_on_windows)
        engine.delete("ann", job.id)
    assert stored_files()
    engine.start()
    eventually(lambda: not stored_files())
