"""Multipart forms: datasets and the front door. Reading the files themselves is tested apart."""

import json
import socket

import numpy as np
import psutil
import pytest

from tests.servers import eventually
from tests.service.calling import CSV, FCM, SMALL, problem, succeeded

FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
OPENING = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'


def spooled(server):
    return list(server.data_dir.glob("scratch/*/upload-*"))


@pytest.fixture(autouse=True)
def _nothing_is_left_behind(server):
    yield
    assert not spooled(server)


def front_door(client, content=CSV, **fields):
    return client.post("/v1/cluster", files={"file": ("a.csv", content)}, data=fields)


def test_a_dataset_is_stored_listed_fitted_and_deleted(client):
    response = client.post("/v1/datasets", files={"file": ("C:\\exports\\iris.csv", CSV)})
    dataset, path = response.json(), response.headers["location"]
    assert response.status_code == 201
    assert (dataset["name"], dataset["rows"]) == ("iris.csv", 4)
    assert client.get(path).json() == dataset
    assert client.get("/v1/datasets").json()["items"][0] == dataset
    job = succeeded(client.post(FCM, json={"dataset": dataset["id"], "clusters": 2}))
    assert job["result"] == succeeded(client.post(FCM, json=SMALL))["result"]
    assert client.delete(path).status_code == 204
    problem(client.get(path), 404)
    problem(client.post(FCM, json={"dataset": dataset["id"]}), 404)


def test_a_file_of_many_batches_arrives_in_order(client, tmp_path):
    rows = np.arange(800_000.0).reshape(-1, 2) ** 0.5
    np.save(tmp_path / "rows.npy", rows)
    with (tmp_path / "rows.npy").open("rb") as file:
        fields = {"clusters": "2", "options": '{"max_iterations": 1}'}
        job = succeeded(client.post("/v1/cluster", files={"file": file}, data=fields))
    page = client.get(job["links"]["memberships"], params={"join": True, "offset": 399_999})
    assert page.json()["items"][0]["x1"] == rows[-1, 1]


def test_the_front_door_says_why_it_chose(client):
    job = succeeded(front_door(client, clusters="2"))
    assert job["algorithm"] == "fcm"
    assert job["result"]["algorithm_reason"]


@pytest.mark.parametrize("clusters", ["auto", '{"min": 2, "max": 3}', ""])
def test_clusters_takes_every_form(client, clusters):
    assert succeeded(front_door(client, clusters=clusters))["result"]["selection"]


def test_options_reach_the_fit_and_the_reading(client):
    options = {"algorithm": "mixed", "clusters": 2, "seed": 7, "header": False, "skip_rows": 1}
    job = succeeded(front_door(client, options=json.dumps(options)))
    assert job["algorithm"] == "mixed"
    assert job["result"]["parameters"]["seed"] == 7
    assert "length" not in job["result"]["features"]


def test_options_may_be_a_file(client):
    files = {"file": ("a.csv", CSV), "options": ("options.json", b'{"clusters": 3}')}
    assert len(succeeded(client.post("/v1/cluster", files=files))["result"]["sizes"]) == 3


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"clusters": "many"}, "clusters"),
        ({"clusters": "2", "options": '{"clusters": 3}'}, "clusters"),
        ({"clusters": ["2", "3"]}, "clusters"),
        ({"options": "{seed: 1}"}, "options"),
        ({"options": '{"algorithm": "kmeans"}'}, "algorithm"),
        ({"options": '{"dataset": "other"}'}, "dataset"),
        ({"options": '{"fuzifier": 2}'}, "fuzifier"),
        ({"seperator": ";"}, "seperator"),
        ({"exclude": "width"}, "exclude"),
        ({"header": "perhaps"}, "header"),
    ],
)
def test_a_bad_field_is_named(client, fields, field):
    assert problem(front_door(client, **fields), 422)["errors"][0]["field"] == field


@pytest.mark.parametrize("files", [{"file": (None, "a.csv")}, {"table": ("a.csv", CSV)}])
def test_a_missing_file_shows_how_to_send_one(client, files):
    body = problem(client.post("/v1/datasets", files=files), 422, "missing_file")
    assert "file=@" in body["detail"]


def test_an_empty_file_is_refused(client):
    problem(front_door(client, b""), 422)


@pytest.mark.parametrize("content", [b"", b"nonsense", OPENING + CSV, b"--edge\r\n\0\r\n\r\n"])
def test_a_broken_or_unfinished_form_is_refused(client, content):
    problem(client.post("/v1/datasets", content=content, headers=FORM), 400, "malformed_form")


def test_an_upload_goes_to_disk_as_it_arrives_and_is_removed_if_abandoned(server):
    head = (
        "POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: {FORM['Content-Type']}\r\nContent-Length: 100000000\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as caller:
        caller.sendall(head.encode() + OPENING + CSV * 100_000)
        (file,) = eventually(lambda: spooled(server))
        eventually(lambda: file.stat().st_size > 1 << 20)
        process = psutil.Process(server.process.pid)
        descriptors = process.num_fds()
    eventually(lambda: not spooled(server))
    eventually(lambda: process.num_fds() <= descriptors - 2)  # The socket and the file.


def test_a_large_file_under_the_wrong_name_is_not_held_in_memory(client):
    response = client.post("/v1/datasets", files={"table": ("a.csv", CSV * 100_000)})
    assert problem(response, 422)["errors"][0]["field"] == "table"
