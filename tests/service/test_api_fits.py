"""How a fit is asked for and answered, whatever the algorithm."""

import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.servers import eventually
from tests.service.calling import CSV, ENDLESS, FCM, SMALL, job_ids, post_rows, problem, succeeded


def test_a_small_fit_answers_with_the_job_that_a_later_get_returns(client):
    response = client.post(FCM, json=SMALL)
    job = succeeded(response)
    assert job["result"]["labels"] == [0, 0, 1, 1]
    assert client.get(response.headers["location"]).json() == job
    assert all(client.get(link).is_success for link in job["links"].values())


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "text/plain", None])
def test_json_is_read_whatever_type_it_claims(client, kind):
    headers = {"Content-Type": kind} if kind else {}
    succeeded(client.post(FCM, content=json.dumps(SMALL), headers=headers))


def test_a_body_may_arrive_in_chunks(client):
    body = json.dumps(SMALL).encode()
    succeeded(client.post(FCM, content=iter([body[:20], body[20:]])))


def test_an_offer_to_upgrade_to_http2_does_not_lose_the_body(client):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AA"}
    for _ in range(2):
        succeeded(client.post(FCM, json=SMALL, headers=offer))


def test_server_timing_names_the_stages_in_order(client):
    header = client.post(FCM, json=SMALL).headers["server-timing"]
    stages = dict(entry.split(";dur=") for entry in header.split(", "))
    assert list(stages) == ["parse", "prepare", "fit", "analyse", "store", "serialise"]
    assert all(float(duration) > 0 for duration in stages.values())


def test_without_waiting_the_answer_is_202_and_the_same_result_follows(client):
    response = client.post(FCM, json=SMALL, params={"wait": 0})
    assert response.status_code == 202
    assert response.json()["result"] is None
    job = succeeded(client.get(response.headers["location"], params={"wait": 60}))
    assert job["result"] == succeeded(client.post(FCM, json=SMALL))["result"]


def test_a_fit_that_outlasts_the_wait_answers_202(client):
    response = client.post(FCM, json=ENDLESS, params={"wait": 0.2})
    client.delete(response.headers["location"])
    assert response.status_code == 202
    assert response.json()["status"] in ("queued", "running")


def test_a_large_result_arrives_whole(client):
    rows = np.random.default_rng(0).normal(size=(30_000, 2)).tolist()
    request = {"data": rows, "clusters": 8, "include_rows": True, "max_iterations": 2}
    memberships = np.array(succeeded(client.post(FCM, json=request))["result"]["memberships"])
    assert memberships.shape == (30_000, 8)
    np.testing.assert_allclose(memberships.sum(axis=1), 1)


def test_an_unstored_fit_answers_in_the_same_call_and_leaves_no_job(client):
    response = client.post(FCM, json=SMALL | {"store": False}, params={"wait": 0})
    job = succeeded(response)
    assert job["links"] == {}
    assert "location" not in response.headers
    problem(client.get(f"/v1/jobs/{job['id']}"), 404)


def test_an_unstored_fit_stops_when_its_caller_leaves(server):
    body = json.dumps(ENDLESS | {"store": False}).encode()
    head = f"POST {FCM} HTTP/1.1\r\nHost: localhost\r\nX-Request-ID: leaver\r\n"
    process = psutil.Process(server.process.pid)
    before = process.cpu_times().user
    with socket.create_connection(("127.0.0.1", server.port)) as caller:
        caller.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        eventually(lambda: process.cpu_times().user > before + 0.3)
    # The request is logged only once its thread has returned.
    lines = eventually(lambda: [x for x in server.logs() if x.get("request_id") == "leaver"], 20)
    assert lines[-1]["status"] == 499


class TestIdempotencyKey:
    @pytest.fixture
    def key(self):
        return {"Idempotency-Key": str(uuid.uuid4())}

    def test_a_retry_gets_the_first_job(self, client, key):
        first = succeeded(client.post(FCM, json=SMALL, headers=key))
        assert succeeded(client.post(FCM, json=SMALL, headers=key)) == first

    def test_simultaneous_duplicates_make_one_job(self, client, key):
        before = set(job_ids(client))
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: client.post(FCM, json=SMALL, headers=key), range(8)))
        ids = {succeeded(answer)["id"] for answer in answers}
        assert len(ids) == 1
        assert set(job_ids(client)) - before == ids

    def test_another_body_or_route_is_refused(self, client, key):
        succeeded(client.post(FCM, json=SMALL, headers=key))
        refusal = problem(client.post(FCM, json=SMALL | {"seed": 1}, headers=key), 422)
        assert "Idempotency-Key" in refusal["detail"]
        problem(client.post("/v1/cluster/mixed", json=SMALL, headers=key), 422, refusal["code"])

    def test_a_refused_request_does_not_use_up_its_key(self, client, key):
        problem(client.post(FCM, json=SMALL | {"clusters": 9}, headers=key), 422)
        succeeded(client.post(FCM, json=SMALL, headers=key))

    def test_an_upload_is_known_by_its_content(self, client, key):
        def send(content):
            files = {"file": ("a.csv", content)}
            return client.post("/v1/cluster", files=files, data={"clusters": "2"}, headers=key)

        assert succeeded(send(CSV))["id"] == succeeded(send(CSV))["id"]
        problem(send(CSV + b"1.5,2.5\n"), 422)

    @pytest.mark.parametrize("bad", ["", "k" * 256])
    def test_an_unusable_key_is_named(self, client, bad):
        response = client.post(FCM, json=SMALL, headers={"Idempotency-Key": bad})
        assert problem(response, 422)["errors"][0]["field"] == "Idempotency-Key"


def test_by_default_rows_are_included_by_their_numbers(client):
    rows = np.random.default_rng(0).normal(size=(5_000, 2))
    for clusters, is_included in ((390, True), (410, False)):
        options = {"max_iterations": 1, "restarts": 1, "min_share": 0, "store": False}
        result = succeeded(post_rows(client, FCM, rows, clusters=clusters, **options))["result"]
        assert result["parameters"]["include_rows"] is is_included
        assert (result["labels"] is not None) is is_included
