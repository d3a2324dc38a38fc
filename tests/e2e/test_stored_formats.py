"""What any release has stored, this one opens."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from softmeans.jobs.failures import FORMAT_VERSION
from tests.servers import Server

FIXTURES = Path(__file__).parents[1] / "fixtures"

# Dies when it has added its tables and removed the old version number, but not written the new.
KILLED_UPGRADE = """
import os, sys
from softmeans.jobs import database
from softmeans.settings import Settings
database.installation.insert = lambda: os._exit(9)
database.Database(Settings(data_dir=sys.argv[1]))
"""


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1))
def fixture(request):
    return FIXTURES / f"format-{request.param}"


@pytest.fixture(scope="module")
def expected(fixture):
    return json.loads((fixture / "expected.json").read_text())


@pytest.fixture(scope="module")
def upgraded(fixture, tmp_path_factory):
    folder = tmp_path_factory.mktemp(fixture.name)
    shutil.copytree(fixture / "data", folder / "data")
    killed = subprocess.run([sys.executable, "-c", KILLED_UPGRADE, folder / "data"])
    assert killed.returncode == (0 if fixture.name == f"format-{FORMAT_VERSION}" else 9)
    with Server(folder) as server:
        yield server.client


def assert_contains(found, recorded):
    """A later release may add fields."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_contains(found[key], value)
    elif isinstance(recorded, list):
        for each, value in zip(found, recorded, strict=True):
            assert_contains(each, value)
    else:
        assert found == recorded


def test_results_are_unchanged_and_can_be_downloaded(upgraded, expected):
    for fit in expected["fits"].values():
        path = f"/v1/jobs/{fit['job']['id']}"
        assert_contains(upgraded.get(path).json()["result"], fit["job"]["result"])
        lines = upgraded.get(f"{path}/memberships?format=csv").raise_for_status().text.splitlines()
        assert len(lines) == 1 + fit["job"]["result"]["rows"]
        assert "Cluster 1" in upgraded.get(f"{path}/report").raise_for_status().text


def test_a_job_still_has_the_table_of_its_deleted_dataset(upgraded, expected):
    job = expected["fits"]["deleted-dataset"]["job"]
    assert upgraded.get(f"/v1/datasets/{job['dataset']}").status_code == 404
    assert "007" in upgraded.get(f"/v1/jobs/{job['id']}/memberships?format=csv").text
    assert "income" in upgraded.get(f"/v1/jobs/{job['id']}/report").raise_for_status().text


def test_jobs_and_model_documents_predict_as_they_did(upgraded, expected, fixture):
    for name, fit in expected["fits"].items():
        model = json.loads((fixture / "models" / f"{name}.json").read_text())
        for source in ({"job": fit["job"]["id"]}, {"model": model}):
            answer = upgraded.post("/v1/predict", json=source | fit["rows"]).raise_for_status()
            np.testing.assert_allclose(answer.json()["memberships"], fit["memberships"], atol=1e-5)
            assert (answer.json()["drift"] is None) == (model.get("baseline") is None)


def test_a_queued_job_runs_on_its_dataset(upgraded, expected, fixture):
    dataset = expected["dataset"]
    assert_contains(upgraded.get(f"/v1/datasets/{dataset['id']}").json(), dataset)
    job = upgraded.get(f"/v1/jobs/{expected['queued']}?wait=60").json()
    assert job["result"]["rows"] == dataset["rows"]
    if fixture.name == "format-1":  # With the defaults under which it was accepted.
        assert job["result"]["parameters"]["scale"] == "standard"
