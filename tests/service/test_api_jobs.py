"""Listing, following, cancelling and deleting jobs over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import eventually
from tests.service.calling import ENDLESS, FCM, ROWS, SMALL, job_ids, problem, succeeded


@pytest.fixture
def running(client):
    """The path of a job that has started and will not end by itself."""
    path = client.post(FCM, json=ENDLESS, params={"wait": 0}).headers["location"]
    eventually(lambda: client.get(path).json()["status"] == "running")
    yield path
    client.delete(path)


def events(response):
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def test_the_list_is_paged_newest_first_and_holds_no_results(client):
    made = [succeeded(client.post(FCM, json=SMALL))["id"] for _ in range(3)]
    first = client.get("/v1/jobs", params={"limit": 2}).json()
    second = client.get("/v1/jobs", params={"limit": 1, "after": first["next"]}).json()
    items = first["items"] + second["items"]
    assert [job["id"] for job in items] == made[::-1]
    assert all("result" not in job for job in items)


def test_the_list_can_be_cut_to_a_status(client, running):
    succeeded(client.post(FCM, json=SMALL))
    items = client.get("/v1/jobs", params={"status": "running"}).json()["items"]
    assert running in [job["links"]["self"] for job in items]
    assert {job["status"] for job in items} == {"running"}


def test_events_show_progress_and_end_with_the_final_status(client, running):
    seen = []
    with client.stream("GET", f"{running}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for name, job in events(response):
            seen.append((name, job["status"]))
            if job["progress"].get("iteration"):
                client.post(f"{running}/cancel")
    assert seen[0] == ("progress", "running")
    assert seen[-1] == ("cancelled", "cancelled")


def test_a_finished_job_has_one_event(client):
    path = client.post(FCM, json=SMALL).headers["location"]
    assert [name for name, _ in events(client.get(f"{path}/events"))] == ["succeeded"]


def test_events_end_cleanly_when_the_job_is_deleted(client, running):
    with client.stream("GET", f"{running}/events") as response:
        stream = events(response)
        next(stream)
        client.delete(running)
        assert [name for name, _ in stream][-1] == "cancelled"
    problem(client.get(f"{running}/events"), 404)


def test_cancelling_releases_whoever_waits(client, running):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.get, running, params={"wait": 600})
        assert client.post(f"{running}/cancel").json()["status"] == "cancelled"
        assert waiting.result().json()["status"] == "cancelled"


def test_cancelling_leaves_a_finished_job_alone(client):
    path = client.post(FCM, json=SMALL).headers["location"]
    assert client.post(f"{path}/cancel").json()["status"] == "succeeded"


@pytest.mark.parametrize("part", ["memberships", "model", "report"])
def test_an_unfinished_job_has_no_results(client, running, part):
    problem(client.get(f"{running}/{part}"), 409, "job_not_succeeded")


def test_a_deleted_job_is_gone_from_every_route(client):
    job = succeeded(client.post(FCM, json=SMALL))
    predicting = {"job": job["id"], "data": ROWS}
    assert client.post("/v1/predict", json=predicting).status_code == 200
    assert client.delete(job["links"]["self"]).status_code == 204
    assert job["id"] not in job_ids(client)
    problem(client.post("/v1/predict", json=predicting), 404)
    for link in job["links"].values():
        problem(client.get(link), 404)


def test_small_work_goes_on_while_every_worker_is_busy(client, running):
    second = client.post(FCM, json=ENDLESS, params={"wait": 0}).headers["location"]
    try:
        job = succeeded(client.post(FCM, json=SMALL))
        answer = client.post("/v1/predict", json={"job": job["id"], "data": ROWS})
        assert answer.json()["labels"] == job["result"]["labels"]
    finally:
        client.delete(second)
