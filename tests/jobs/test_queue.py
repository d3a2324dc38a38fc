"""Queued jobs, from waiting to every way of ending."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

import pytest

from softmeans.errors import NotFoundError, TooLargeError
from softmeans.jobs.database import new_id
from softmeans.jobs.engine import Engine
from softmeans.settings import Settings
from softmeans_algorithms.core.threads import thread_count
from tests.jobs.scripted import calls, gates, plan, prepare, table_of
from tests.servers import eventually


def queue(engine, **options):
    return engine.submit(plan(**options), "ann", wait=0).id


def handed_over(engine, table=None, **options):
    started = SimpleQueue()
    keywords = {"wait": 30, "on_start": started.put}
    Thread(target=engine.submit, args=(plan(table, **options), "ann"), kwargs=keywords).start()
    return started.get(timeout=30)(0)


def status(engine, job):
    return engine.get("ann", job).status


def ending(engine, job):
    return asyncio.run(engine.wait("ann", job, 60))


class TestOneNode:
    @pytest.fixture(scope="class")
    @classmethod
    def running(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("node")
        engine = Engine(
            Settings(data_dir=folder, job_memory=10**6, threads=thread_count()), prepare
        )
        engine.start()
        yield engine
        engine.stop()

    def test_a_watcher_sees_progress_and_then_the_end(self, running):
        async def follow(job):
            async for record in running.watch("ann", job):
                if record.progress:
                    assert record.progress == ("fitting", 1, None)
                    gates["watched"].set()
                    break
            return [record async for record in running.watch("ann", job)][-1]

        last = asyncio.run(follow(queue(running, gate="watched")))
        assert (last.status, last.progress) == ("succeeded", None)
        assert running.outcome(last).summary == {"sum": table_of().numbers.sum()}

    def test_a_failure_keeps_its_cause(self, running):
        error = ending(running, queue(running, ending="refusal")).error
        assert (error.status, error.code, error.errors[0].field) == (422, "too_few_rows", "data")

    @pytest.mark.parametrize("rows", [10, 100_000])
    @pytest.mark.parametrize(("end", "final"), [(None, "succeeded"), ("refusal", "failed")])
    def test_a_slow_inline_fit_carries_on_as_the_job(self, running, end, final, rows):
        name = f"slow {end} {rows}"
        job = handed_over(running, table_of(rows), gate=name, ending=end)
        assert job.status == status(running, job.id) == "running"
        gates[name].set()
        assert ending(running, job.id).status == final
        assert (calls[name, "prepare"], calls[name, "run"]) == (1, 1)

    def test_a_queued_fit_is_prepared_once(self, running):
        gates["once"].set()
        assert ending(running, queue(running, gate="once")).status == "succeeded"
        assert calls["once", "prepare"] == 1

    def test_running_out_of_memory_is_explained(self, running):
        assert ending(running, queue(running, ending="greed")).error.code == "not_enough_memory"
        with pytest.raises(TooLargeError):
            running.submit(plan(ending="greed"), "ann", wait=30)

    def test_a_bug_fails_its_job_without_quoting_anything(self, running):
        error = ending(running, queue(running, ending="bug")).error
        assert error.code == "internal_error"
        assert "secret" not in error.detail

    def test_small_jobs_pass_large_ones_and_stopping_frees_a_worker(self, running):
        cancelled, deleted = (queue(running, guess=9, gate="never") for _ in range(2))
        eventually(lambda: running.counts()["running"] == 2)
        skipped, third = queue(running, guess=9), queue(running, guess=9, gate="third")
        assert ending(running, queue(running)).status == "succeeded"
        assert asyncio.run(running.wait("ann", third, 0.05)).status == "queued"
        assert running.cancel("ann", skipped).status == "cancelled"
        assert running.cancel("ann", cancelled).status == "cancelled"
        eventually(lambda: status(running, third) == "running")
        running.delete("ann", deleted)
        assert ending(running, queue(running, guess=9)).status == "succeeded"
        gates["third"].set()
        assert ending(running, third).status == running.cancel("ann", third).status == "succeeded"
        assert running.get("ann", skipped).started_at is None

    def test_jobs_that_do_not_fit_together_run_in_turn(self, running):
        jobs = [queue(running, guess=9, memory=600_000, lasts=0.1) for _ in range(2)]
        first, second = sorted((ending(running, job) for job in jobs), key=lambda j: j.started_at)
        assert first.status == second.status == "succeeded"
        assert first.finished_at <= second.started_at


@pytest.mark.parametrize("inline", [False, True])
def test_a_stopped_node_hands_its_jobs_back_without_blame(open_engine, inline):
    first = open_engine(max_attempts=1)
    first.start()
    job = handed_over(first, gate="restarted").id if inline else queue(first, gate="restarted")
    eventually(lambda: status(first, job) == "running")
    first.stop()
    second = open_engine(max_attempts=1)
    assert status(second, job) == "queued"
    gates["restarted"].set()
    second.start()
    assert ending(second, job).status == "succeeded"


def test_a_job_that_kills_its_worker_fails_alone(open_engine, tmp_path, processes):
    front = open_engine(workers=0)
    front.start()
    neighbour = queue(front, guess=9, lasts=0.6)
    killer = queue(front, guess=9, lasts=0.3, ending="death")
    settings = {"SOFTMEANS_DATA_DIR": str(tmp_path), "SOFTMEANS_MAX_ATTEMPTS": "2"}
    command = [sys.executable, "-m", "tests.jobs.scripted"]

    def supervise():
        if not processes or processes[-1].poll() is not None:
            root = Path(__file__).parents[2]
            processes.append(subprocess.Popen(command, env=os.environ | settings, cwd=root))
        return not any(front.counts().values())

    eventually(supervise)
    assert len(processes) == 3
    assert front.get("ann", killer).error.code == "worker_lost"
    assert status(front, neighbour) == "succeeded"


def test_a_node_that_keeps_dying_young_uses_up_no_attempts(open_engine, tmp_path):
    young = open_engine(takeover_after="1h")
    twice, once = queue(young), queue(young)
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database, database:
        database.executemany("UPDATE jobs SET attempts = ? WHERE id = ?", [(2, twice), (1, once)])
    young.start()
    assert ending(young, once).status == "succeeded"
    assert status(young, twice) == "queued"
    young.stop()
    settled = open_engine(takeover_after="0.2s")
    settled.start()
    assert ending(settled, twice).status == "succeeded"


def test_upkeep_removes_what_has_expired_or_strayed_and_no_more(
    open_engine, tmp_path, stored_files
):
    strays = [f"{new_id()}.result", f"{new_id()}.partial"]
    dead_scratch = tmp_path / "scratch" / new_id()
    engine = open_engine(workers=1, retention="0.5s")
    dead_scratch.mkdir()
    being_written = f"{new_id()}.result"
    for name in [*strays, being_written, "notes.txt"]:
        (tmp_path / "files" / name).touch()
    expired = engine.submit(plan(), "ann", wait=30).id
    engine.datasets.add("ann", table_of(), "unused.csv")
    used = engine.datasets.add("ann", table_of(), "used.csv").id
    waiting = engine.submit(plan(gate="never"), "ann", wait=0, dataset=used).id
    time.sleep(0.5)
    engine.start()
    kept = {being_written, "notes.txt", f"{used}.dataset", f"{waiting}.input"}
    eventually(lambda: stored_files() == kept)
    assert not dead_scratch.exists()
    assert not engine.datasets.page("ann", limit=9).items
    with pytest.raises(NotFoundError):
        engine.get("ann", expired)


def test_a_job_that_ends_while_nothing_can_be_written_runs_again_later(
    open_engine, files_limited_to
):
    engine = open_engine(takeover_after="0.5s")
    engine.start()
    job = queue(engine, gate="disk")
    eventually(lambda: status(engine, job) == "running")
    with files_limited_to(0):
        gates["disk"].set()
        eventually(lambda: not engine._runner.active)
    assert ending(engine, job).status == "succeeded"


def test_a_node_with_our_host_name_and_process_id_is_not_taken_for_dead(open_engine, tmp_path):
    """As is the case for two containers. Here, both engines are in one process."""
    open_engine()
    open_engine().start()
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM nodes").fetchone() == (2,)
