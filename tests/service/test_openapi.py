"""The committed description is the server's, and the server's answers keep to it."""

import json
from pathlib import Path

import jsonschema_rs
import pytest

from softmeans.methods.registry import METHODS

SPEC = json.loads((Path(__file__).parents[2] / "openapi" / "openapi.json").read_text())
REQUESTS = [
    pytest.param(name, request, id=f"{name}-{number}")
    for name, method in METHODS.items()
    for number, request in enumerate((method.example, *method.warm_ups))
]


def check(value, schema_name):
    """Also fails on a field that the schema does not have."""
    schemas = {
        name: {"additionalProperties": False} | schema
        for name, schema in SPEC["components"]["schemas"].items()
    }
    root = {"$ref": f"#/components/schemas/{schema_name}", "components": {"schemas": schemas}}
    jsonschema_rs.validate(root, value)


def test_the_committed_description_is_current(client):
    is_current = client.get("/openapi.json").json() == SPEC
    assert is_current, "run `python -m softmeans.api.spec > openapi/openapi.json`"


@pytest.mark.parametrize(("algorithm", "request_body"), REQUESTS)
def test_requests_jobs_models_and_predictions_are_as_described(client, algorithm, request_body):
    method = METHODS[algorithm]
    check(request_body, method.request_type.__name__)
    job = client.post(f"/v1/cluster/{algorithm}", json=request_body).json()
    check(job, f"{algorithm.title()}Job")
    check(client.get(job["links"]["model"]).json(), method.model_type.__name__)
    check(client.get(job["links"]["memberships"]).json(), "MembershipPage")
    rows = {name: request_body[name] for name in ("data", "columns") if name in request_body}
    check(client.post("/v1/predict", json=rows | {"job": job["id"]}).json(), "Prediction")


def test_every_error_is_described_as_a_problem():
    operations = [each for path in SPEC["paths"].values() for each in path.values()]
    errors = [
        response
        for operation in operations
        for status, response in operation["responses"].items()
        if int(status) >= 400
    ]
    assert {tuple(response["content"]) for response in errors} == {("application/problem+json",)}


def test_the_examples_with_ids_run_once_those_are_filled_in(client):
    def examples(path):
        found = SPEC["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        return found["examples"]["rows"]["value"], found["examples"]["stored"]["value"]

    rows, stored = examples("/v1/cluster/fcm")
    records = [dict(zip(rows["columns"], row, strict=True)) for row in rows["data"]]
    upload = client.post("/v1/datasets", files={"file": ("rows.json", json.dumps(records))})
    ids = {"dataset": upload.json()["id"]}
    job = client.post("/v1/cluster/fcm", json=stored | ids).json()
    ids["job"] = job["id"]
    answer = client.post(
        "/v1/predict", json={name: ids[name] for name in examples("/v1/predict")[1]}
    )
    assert answer.json()["labels"] == job["result"]["labels"]
