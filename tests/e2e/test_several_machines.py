"""Two API nodes and two workers that share only Postgres and S3."""

import io
import os
import signal

import numpy as np
import pytest

from benchmarks.cluster import long_fit, running_cluster
from benchmarks.workload import csv_of, rows_of, upload
from tests.servers import eventually

pytestmark = pytest.mark.skipif(
    not {"TEST_POSTGRES_URL", "TEST_S3_ENDPOINT"} <= os.environ.keys(),
    reason="needs Postgres and an S3 server, which `. .ci/services` installs and starts",
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), takeover_after="3s") as nodes:
        yield nodes


def test_any_node_answers_for_any_job(cluster):
    rows = rows_of(500, 3)
    dataset = upload(cluster.second, csv_of(rows))
    job = cluster.submit(dataset=dataset)
    assert cluster.first.delete(f"/v1/datasets/{dataset}").status_code == 204
    result = cluster.job(job, wait=60)["result"]
    for node in (cluster.first, cluster.second):
        predicted = node.post("/v1/predict", json={"job": job, "data": rows.tolist()}).json()
        assert predicted["labels"] == result["labels"]
    assert cluster.second.delete(f"/v1/jobs/{job}").status_code == 204
    assert cluster.first.get(f"/v1/jobs/{job}/model").status_code == 404


def test_files_larger_than_one_upload_part_arrive_whole(cluster):
    job = cluster.submit(data=rows_of(40_000, 2), clusters=30, max_iterations=2, restarts=1)
    assert cluster.job(job, wait=60)["status"] == "succeeded"
    content = cluster.first.get(f"/v1/jobs/{job}/memberships?format=npy").content
    np.testing.assert_allclose(np.load(io.BytesIO(content)).sum(axis=1), np.ones(40_000), 1e-5)


def test_a_retry_on_another_node_gets_the_first_job(cluster):
    request = {
        "json": {"data": [[0], [1], [5]], "clusters": 2},
        "headers": {"Idempotency-Key": "k"},
    }
    first, second = (node.post("/v1/cluster/fcm", **request).json() for node in cluster[:2])
    assert (second["id"], second["status"]) == (first["id"], "succeeded")


def test_events_and_cancel_cross_nodes(cluster):
    job = cluster.submit(**long_fit(600))
    events = []
    with cluster.second.stream("GET", f"/v1/jobs/{job}/events") as stream:
        for line in stream.iter_lines():
            if line.startswith("event:"):
                events.append(line.removeprefix("event:").strip())
            elif '"iteration"' in line:
                cluster.first.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    assert (events[0], events[-1]) == ("progress", "cancelled")
    # Each worker runs one large job at a time, so two start only if the cancelled one has stopped.
    others = [cluster.submit(**long_fit(600)) for _ in range(2)]
    eventually(lambda: all(cluster.worker_of(other) for other in others))
    for other in others:
        cluster.first.delete(f"/v1/jobs/{other}").raise_for_status()


def test_a_silent_workers_job_moves_and_the_worker_may_come_back(cluster):
    job = cluster.submit(**long_fit(1))
    frozen = eventually(lambda: cluster.worker_of(job))
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        finished = cluster.job(job, wait=60)
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    assert finished["status"] == "succeeded"
    assert cluster.worker_of(job) is not frozen

    # Last, since it leaves one worker: the one that was frozen must now take over.
    jobs = [cluster.submit(**long_fit(1.5)) for _ in range(2)]
    (other,) = set(cluster.workers) - {frozen}
    eventually(lambda: other in map(cluster.worker_of, jobs))
    other.kill()
    assert [cluster.job(each, wait=60)["status"] for each in jobs] == ["succeeded"] * 2
    assert cluster.job(job)["result"] == finished["result"]
    frozen.stop()
    assert frozen.process.returncode == 0
