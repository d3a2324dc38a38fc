"""`serve --processes 2`, with named keys, a root path and an awkward data folder."""

import json

import httpx
import psutil
import pytest

from benchmarks.wire import post, unread
from benchmarks.workload import metric, rows_of
from tests.servers import Server, eventually
from tests.service.calling import FCM, SMALL, job_ids, problem, succeeded

NAMED = {"billing": ["new", "old"], "research": ["other"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    settings = {"named_keys": json.dumps(NAMED), "api_keys": "old", "root_path": "/api/"}
    command = ("serve", "--processes", "2")
    with Server(folder, command=command, data_dir=folder / "a%20b?c#d", **settings) as server:
        yield server


@pytest.fixture(scope="module")
def clients(server):
    """One connection to each process, by its id."""
    found = {}

    def both():
        client = httpx.Client(base_url=server.url, headers=server.client.headers, trust_env=False)
        stream = client.get("/healthz").extensions["network_stream"]
        for child in psutil.Process(server.process.pid).children():
            if stream.get_extra_info("client_addr") in [c.raddr for c in child.net_connections()]:
                found.setdefault(child.pid, client)
        return len(found) == 2

    eventually(both)
    return found


def test_each_process_answers_for_every_job_and_counts_for_both(server, clients):
    first, second = clients.values()
    for maker, reader in ((first, second), (second, first)):
        job = succeeded(maker.post(FCM, json=SMALL))
        path = f"/v1/jobs/{job['id']}"
        assert job["links"]["self"] == f"/api{path}"
        assert reader.get(path).json()["result"] == job["result"]
        assert maker.delete(path).is_success
        problem(reader.get(path), 404)
    for client in (first, second):
        assert metric(client, "softmeans_jobs_finished_total") == 2
        assert client.get("/metrics").text.count("\nprocess_open_fds{") == 2
    assert {"jobs.sqlite", "jobs.queue.sqlite"} <= {path.name for path in server.data_dir.iterdir()}


def test_jobs_belong_to_a_name(server):
    job = succeeded(server.client.post(FCM, json=SMALL))["id"]
    seen = {
        key: server.client.get(f"/v1/jobs/{job}", headers={"Authorization": f"Bearer {key}"})
        for key in ("new", "other", "billing")
    }
    assert [answer.status_code for answer in seen.values()] == [200, 404, 401]


def test_memory_is_one_budget_and_a_dead_process_gives_its_share_back(server, clients):
    def reserved(client):
        return metric(client, "softmeans_memory_reserved_bytes")

    fit = {"clusters": 30, "max_iterations": 1, "include_rows": True, "store": False}
    with unread(server.port, post(FCM, data=rows_of(50_000, 2), **fit), key="old") as stalled:
        assert all(reserved(client) > 6e6 for client in clients.values())
        for process in map(psutil.Process, clients):
            if stalled.getsockname() in [each.raddr for each in process.net_connections()]:
                process.kill()
                del clients[process.pid]
                break
        (survivor,) = clients.values()
        eventually(lambda: reserved(survivor) < 1e6, 180)
    assert job_ids(survivor)


def test_the_processes_end_with_their_supervisor(server):
    children = psutil.Process(server.process.pid).children()
    server.kill()
    eventually(lambda: not any(map(is_running, children)))
    assert not list(server.data_dir.glob("processes-*"))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
