"""Short, seeded runs of the endurance benchmarks."""

import subprocess

import pytest

from benchmarks import cancelling, kills, soak
from benchmarks.workload import csv_of, metric, rows_of, upload
from softmeans.methods.registry import METHODS
from tests.servers import Server, eventually


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("one-worker"), workers=1, job_memory="300MB") as server:
        yield server


@pytest.fixture
def disk(tmp_path):
    """None where no file system can be mounted, which leaves plain kills."""
    try:
        disk = kills.Disk(tmp_path)
    except (OSError, subprocess.CalledProcessError):
        yield None
    else:
        yield disk
        disk.unmount()


def test_kills_and_power_cuts_under_load_lose_nothing(tmp_path, disk):
    report = kills.run(tmp_path, rounds=2, seed=0, longest_life=0.8, disk=disk)
    assert report.accepted
    assert not report.faults


def test_mixed_load_meets_no_fault_and_leaves_nothing_behind(one_worker):
    report = soak.soak(one_worker, seconds=2, pause=0, rows=40_000, settling=0)
    assert report.statuses[200]
    assert not report.errors
    assert not report.files_left
    assert not report.deleted_but_mapped
    assert report.peak < report.idle + 1.2 * 300
    eventually(lambda: metric(one_worker.client, "softmeans_memory_reserved_bytes") == 0)


@pytest.mark.parametrize("algorithm", METHODS)
def test_a_cancel_frees_the_worker(one_worker, algorithm):
    dataset = upload(one_worker.client, csv_of(rows_of(20_000, 8)))
    # Left alone, the first job would outlast the wait for the second to start.
    assert cancelling.seconds_to_free(one_worker.client, algorithm, dataset, after=0.1) > 0
