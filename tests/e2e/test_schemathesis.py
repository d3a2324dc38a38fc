"""Requests generated from our own description get no 500, and no answer that is not described.

FUZZ_EXAMPLES=500 makes it a long run, with fresh random requests.
"""

import json
import os
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from softmeans.methods.registry import METHODS
from softmeans.schemas.predict import EXAMPLE
from tests.service.calling import CSV, FCM, SMALL

SPEC = json.loads((Path(__file__).parents[2] / "openapi" / "openapi.json").read_text())
OPERATIONS = [(method, path) for path, methods in SPEC["paths"].items() for method in methods]
EXAMPLES = {f"/v1/cluster/{name}": method.example for name, method in METHODS.items()}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(SPEC)


def ground(case, client, random):
    """Give a case real rows and ids, so that it gets past the first checks."""
    if case.path.startswith("/v1/jobs/"):
        case.path_parameters["id"] = client.post(FCM, json=SMALL).json()["id"]
    elif case.path.startswith("/v1/datasets/"):
        case.path_parameters["id"] = client.post("/v1/datasets", files={"file": CSV}).json()["id"]
    elif isinstance(case.body, dict) and case.media_type == "application/json":
        some = {name: value for name, value in case.body.items() if random.random() < 0.3}
        case.body = EXAMPLES.get(case.path, EXAMPLE) | some


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_operation(server, client, schema, method, path):
    operation = schema[path][method]
    modes = schemathesis.GenerationMode
    cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in modes))

    @settings(
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", 6)),
        derandomize="FUZZ_EXAMPLES" not in os.environ,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans(), st.randoms(use_true_random=False))
    def answers_as_described(case, grounded, random):
        if grounded:
            ground(case, client, random)
        if path in EXAMPLES and isinstance(case.body, dict):
            case.body.setdefault("time_limit", 1)
        case.call_and_validate(base_url=server.url, checks=CHECKS, timeout=60)

    answers_as_described()
