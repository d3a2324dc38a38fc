"""Accepting jobs, and what is kept of them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from softmeans.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    OverloadedError,
    StorageFullError,
    TooLargeError,
)
from softmeans.jobs.files import parsed
from softmeans.jobs.ledger import Idempotency
from softmeans.jobs.memory import Reservation
from softmeans.settings import ANONYMOUS, key_digest
from softmeans_algorithms.core.monitor import Monitor, StoppedError
from tests.jobs.scripted import plan, table_of
from tests.servers import eventually

LARGE = 100_000


@pytest.mark.parametrize(("rows", "files"), [(10, 1), (LARGE, 2)])
@pytest.mark.parametrize("sync_writes", [False, True])
def test_a_small_job_is_stored_when_its_call_returns(
    open_engine, stored_files, rows, files, sync_writes
):
    table = table_of(rows)
    job = open_engine(sync_writes=sync_writes).submit(plan(table), "ann", wait=30)
    other = open_engine()
    stored = other.get("ann", job.id)
    assert (stored.status, len(stored_files())) == ("succeeded", files)
    assert np.array_equal(other.outcome(stored).row_arrays["doubled"], 2 * table.numbers.T)
    assert np.array_equal(other.table(stored).numbers, table.numbers)
    assert parsed(other.model("ann", job.id)) == {"rows": rows}


@pytest.mark.parametrize("rows", [10, LARGE])
def test_a_small_job_that_fails_leaves_nothing(engine, stored_files, rows):
    with pytest.raises(InvalidInputError):
        engine.submit(plan(table_of(rows), ending="refusal"), "ann", wait=30)
    assert not stored_files()
    assert not engine.page("ann", limit=5).items


@pytest.mark.parametrize(
    ("options", "wait", "workers"),
    [({"guess": 5}, 30, 2), ({}, 0, 2), ({}, 30, 0)],
    ids=["large", "no wait", "no workers"],
)
def test_other_jobs_are_queued(open_engine, options, wait, workers):
    engine = open_engine(workers=workers)
    job = engine.submit(plan(**options), "ann", wait=wait)
    assert engine.get("ann", job.id).status == "queued"
    with pytest.raises(ConflictError, match="queued"):
        engine.model("ann", job.id)


def test_a_full_queue_refuses_all_but_small_jobs(open_engine, stored_files):
    engine = open_engine(max_queued_jobs=3)

    def accepted(_):
        try:
            return bool(engine.submit(plan(), "ann", wait=0))
        except OverloadedError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(accepted, range(16))) == len(stored_files()) == 3
    assert engine.submit(plan(), "ann", wait=30).status == "succeeded"


@pytest.mark.parametrize("wait", [0, 30])
def test_simultaneous_duplicates_make_one_job(engine, stored_files, wait):
    key = Idempotency("key", "same")
    with ThreadPoolExecutor(8) as pool:
        jobs = pool.map(
            lambda _: engine.submit(plan(), "ann", wait=wait, idempotency=key), range(8)
        )
        (only,) = {job.id for job in jobs}
    assert engine.replay("ann", key).id == only
    assert engine.replay("bob", key) is None
    with pytest.raises(InvalidInputError, match="different request"):
        engine.submit(plan(), "ann", wait=wait, idempotency=Idempotency("key", "other"))
    assert len(stored_files()) == 1


def test_owners_see_only_their_own(engine):
    job = engine.submit(plan(), "ann", wait=30).id
    dataset = engine.datasets.add("ann", table_of(), "a.csv").id
    engine.model("ann", job)  # Being cached must not let anyone else in.
    datasets = engine.datasets
    calls = [(call, job) for call in (engine.get, engine.model, engine.cancel, engine.delete)]
    calls += [(call, dataset) for call in (datasets.get, datasets.open, datasets.delete)]
    for call, own in calls:
        for stranger in (own, "../installation", "\0"):
            with pytest.raises(NotFoundError):
                call("bob", stranger)
    assert not engine.page("bob", limit=5).items
    assert not datasets.page("bob", limit=5).items


def test_pages_hold_each_job_once_while_others_arrive(engine):
    ids = [engine.submit(plan(), "ann", wait=30).id for _ in range(5)]
    seen, after = [], None
    for _ in range(3):
        page = engine.page("ann", limit=2, after=after)
        seen, after = seen + [job.id for job in page.items], page.next
        engine.submit(plan(), "ann", wait=30)
    assert (seen, after) == (ids[::-1], None)


def test_jobs_share_a_datasets_file_until_the_last_of_them_goes(engine, stored_files):
    dataset = engine.datasets.add("ann", table_of(), "a.csv").id
    table = engine.datasets.open("ann", dataset)
    first, last = (engine.submit(plan(table), "ann", wait=30, dataset=dataset) for _ in range(2))
    engine.datasets.delete("ann", dataset)
    with pytest.raises(NotFoundError):
        engine.datasets.open("ann", dataset)
    engine.delete("ann", first.id)
    assert stored_files() == {f"{dataset}.dataset", f"{last.id}.result"}
    assert np.array_equal(engine.table(last).numbers, table.numbers)
    engine.delete("ann", last.id)
    assert not stored_files()


@pytest.mark.parametrize("rows", [10, LARGE])
@pytest.mark.parametrize("wait", [0, 30])
def test_a_dataset_deleted_during_a_fit_does_not_break_it(engine, stored_files, rows, wait):
    dataset = engine.datasets.add("ann", table_of(rows), "a.csv").id
    table = engine.datasets.open("ann", dataset)
    engine.datasets.delete("ann", dataset)
    assert not stored_files()
    job = engine.submit(plan(table), "ann", wait=wait, dataset=dataset)
    engine.start()
    eventually(lambda: engine.get("ann", job.id).status == "succeeded")
    assert np.array_equal(engine.table(engine.get("ann", job.id)).numbers, table.numbers)


def test_a_write_that_finds_no_room_is_a_clear_error_and_harms_nothing(
    engine, stored_files, files_limited_to
):
    kept = engine.submit(plan(), "ann", wait=30)
    table = table_of(LARGE)
    with files_limited_to(1 << 20):
        for wait in (0, 30):
            with pytest.raises(StorageFullError):
                engine.submit(plan(table), "ann", wait=wait)
        with pytest.raises(StorageFullError):
            engine.datasets.add("ann", table, "a.csv")
    with files_limited_to(8 << 10), pytest.raises(StorageFullError):  # Now the row cannot be added.
        engine.submit(plan(), "ann", wait=30)
    assert stored_files() == {f"{kept.id}.result"}
    assert engine.submit(plan(table), "ann", wait=30).status == "succeeded"
    assert len(engine.page("ann", limit=9).items) == 2


def unstored(engine, plan, monitor):
    with Reservation(engine.memory) as memory:
        return engine.run_unstored(plan, monitor, memory)


def test_an_unstored_fit_writes_nothing_and_can_be_stopped(engine, stored_files):
    assert unstored(engine, plan(), Monitor()).outcome.model.as_json() == {"rows": 10}
    monitor = Monitor()
    monitor.stop()
    with pytest.raises(StoppedError):
        unstored(engine, plan(gate="never"), monitor)
    assert not stored_files()


def test_memory_decides_what_runs_now_what_waits_and_what_is_refused(open_engine):
    engine = open_engine(job_memory=100_000)
    with pytest.raises(TooLargeError, match="SOFTMEANS_JOB_MEMORY"):
        engine.submit(plan(memory=95_000), "ann", wait=30)
    with Reservation(engine.memory) as other:
        other.add(90_000)
        assert engine.submit(plan(memory=1_000), "ann", wait=30).status == "succeeded"
        assert engine.submit(plan(memory=5_000), "ann", wait=30).status == "queued"
        with pytest.raises(OverloadedError):
            unstored(engine, plan(memory=5_000), Monitor())
    assert engine.submit(plan(memory=80_000), "ann", wait=30).status == "succeeded"


def test_a_fit_that_outgrows_its_estimate_is_held_to_the_budget(open_engine):
    engine = open_engine(job_memory=100_000)
    assert engine.submit(plan(memory=50_000, more=30_000), "ann", wait=30).status == "succeeded"
    with pytest.raises(TooLargeError):
        engine.submit(plan(memory=50_000, more=45_000), "ann", wait=30)
    with pytest.raises(TooLargeError):
        unstored(engine, plan(memory=50_000, more=45_000), Monitor())


def test_a_name_adopts_the_work_of_its_keys_and_of_the_keyless(open_engine):
    before, key = open_engine(), Idempotency("used by all", "same")
    owners = [key_digest(b"a"), key_digest(b"b"), ANONYMOUS, key_digest(b"c")]
    jobs = [before.submit(plan(), owner, wait=30, idempotency=key).id for owner in owners]
    dataset = before.datasets.add(ANONYMOUS, table_of(), "a.csv").id

    def ids(engine, owner):
        return sorted(job.id for job in engine.page(owner, limit=9).items)

    names = {"billing": ["a", "b"]}
    assert ids(open_engine(named_keys=names), "name:billing") == jobs[:2]
    after = open_engine(named_keys=names, keyless_owner="billing")
    assert (ids(after, "name:billing"), ids(after, owners[3])) == (jobs[:3], jobs[3:])
    assert after.datasets.get("name:billing", dataset).id == dataset
    assert after.replay("name:billing", key).id == jobs[0]
