"""What an operator meets: starting, stopping, probes, logs, metrics and proxies."""

import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.wire import post, unread
from benchmarks.workload import metric, rows_of
from tests.servers import Process, eventually
from tests.service.calling import FCM, SMALL, job_ids, problem, succeeded


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_first_start_says_so_and_its_processes_share_helpers(start_server, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty"))
    server = start_server(ready=False, command=("serve", "--processes", "2"), threads=2)
    eventually(lambda: server.stderr.count("compiling") == 2)
    response = server.client.get("/readyz")
    problem(response, 503, "compiling")
    assert response.headers["retry-after"]
    assert server.client.get("/healthz").status_code == 200
    started = psutil.Process(server.process.pid).children(recursive=True)
    helpers = [each for each in started if "softmeans.operations.warm_up" in each.cmdline()]
    assert len(helpers) == 2
    server.stop()
    eventually(lambda: not any(map(_is_alive, helpers)), seconds=10)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_the_warm_up_goes_through(server):
    assert "warm-up failed" not in server.stderr


def test_the_root_leads_to_the_docs(client):
    assert "swagger" in client.get("/docs").text


def test_a_request_is_logged_under_its_id(server, client):
    response = client.post(FCM, json=SMALL)
    identity = response.headers["x-request-id"]
    lines = eventually(lambda: [x for x in server.logs() if x.get("request_id") == identity])
    expected = {"method": "POST", "route": FCM, "status": 200, "job": response.json()["id"]}
    assert lines[-1].items() >= expected.items()


@pytest.mark.parametrize(
    ("sent", "kept"), [("proxy-7f3a", True), ("a b", False), ("x" * 99, False)]
)
def test_a_callers_request_id_is_kept_if_it_is_plain(client, sent, kept):
    response = client.get("/v1/nothing", headers={"X-Request-ID": sent})
    assert (response.headers["x-request-id"] == sent) is kept


def test_metrics_count_requests_by_route_and_jobs_by_algorithm(client):
    before = samples(client)
    client.get(client.post(FCM, json=SMALL).headers["location"])
    after = samples(client)
    for series in [
        ("softmeans_http_requests_total", "/v1/jobs/{id}", "200", "GET"),
        ("softmeans_http_request_duration_seconds_count", FCM, "POST"),
        ("softmeans_jobs_finished_total", "fcm", "succeeded"),
    ]:
        assert after[series] == before.get(series, 0) + 1
    assert ("softmeans_jobs", "queued") in after


def test_the_server_has_no_connection_but_its_callers(server, client):
    succeeded(client.post(FCM, json=SMALL))
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {tuple(each.laddr) for each in sockets} == {("127.0.0.1", server.port)}


def test_sigterm_answers_whoever_waits_and_a_worker_runs_their_job(start_server):
    server = start_server(ready=False, workers=0, root_path="/clusters")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.client.post, FCM, json=SMALL, params={"wait": 600})
        (job,) = eventually(lambda: job_ids(server.client))
        with server.client.stream("GET", f"/v1/jobs/{job}/events") as events:
            server.process.terminate()
            events.read()
        assert waiting.result().status_code == 202
        assert waiting.result().headers["location"] == f"/clusters/v1/jobs/{job}"
    server.process.wait(30)

    worker = start_server(command=["worker"], data_dir=server.data_dir)
    assert worker.wait_for_log("job ended")["status"] == "succeeded"
    assert metric(worker.client, "softmeans_jobs_finished_total") == 1
    problem(worker.client.get("/v1/jobs"), 404)


def test_a_caller_who_stops_sending_or_reading_is_given_up(start_server):
    server = start_server(keep_alive=1, allow_anonymous=True)
    assert server.client.get("/v1/jobs", headers={"Via": "a proxy"}).is_success
    for start in (b"", b"GET /healthz HTTP/1.1\r\n"):
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as silent:
            silent.sendall(start)
            assert silent.recv(1) == b""

    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("POST", FCM, b"{", {"Content-Length": 100})
    assert json.load(connection.getresponse())["code"] == "body_stalled"
    connection.close()

    fit = {"clusters": 30, "max_iterations": 1, "include_rows": True, "store": False}
    with unread(server.port, post(FCM, data=rows_of(50_000, 2), **fit)) as stalled:
        eventually(
            lambda: any(
                line.get("route") == FCM and line["status"] == 200 for line in server.logs()
            )
        )
        assert not stalled.makefile("rb").read().endswith(b"0\r\n\r\n")


@pytest.mark.parametrize(
    ("command", "settings", "named"),
    [
        ("serve", {"threads": "many"}, "SOFTMEANS_THREADS"),
        ("worker", {"workers": 0}, "WORKERS"),
        ("worker", {"data_dir": __file__}, "DATA_DIR"),
    ],
)
def test_a_bad_setting_is_named_without_a_traceback(tmp_path, command, settings, named):
    run = Process(tmp_path, command, **settings)
    assert run.process.wait(60) == 2
    assert named in run.stderr
    assert len(run.stderr.splitlines()) == 1


def test_a_taken_port_is_reported_before_anything_is_opened(server, tmp_path):
    run = Process(tmp_path, "serve", "--port", str(server.port))
    assert run.process.wait(60) == 2
    assert "--port" in run.stderr
    assert not run.data_dir.exists()
