"""Short, seeded runs of the endurance benchmarks."""

import pytest

from benchmarks import cancelling, kills, soak
from benchmarks.workload import csv_of, rows_of, upload
from softmeans.methods.registry import METHODS
from tests.servers import Server


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("one-worker"), workers=1) as server:
        yield server


def test_kills_under_load_lose_nothing(tmp_path):
    report = kills.run(tmp_path, rounds=2, seed=0, longest_life=0.8)
    assert report.accepted
    assert not report.faults


def test_mixed_load_meets_no_fault_and_leaves_no_file(one_worker):
    report = soak.soak(one_worker, seconds=2, pause=0)
    assert report.statuses[200]
    assert not report.errors
    assert not report.files_left


@pytest.mark.parametrize("algorithm", METHODS)
def test_a_cancel_frees_the_worker(one_worker, algorithm):
    dataset = upload(one_worker.client, csv_of(rows_of(20_000, 8)))
    # Left alone, the first job would outlast the wait for the second to start.
    assert cancelling.seconds_to_free(one_worker.client, algorithm, dataset, after=0.1) > 0
