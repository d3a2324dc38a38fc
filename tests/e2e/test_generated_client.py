"""A client generated from openapi/ fits and predicts with every algorithm."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from softmeans.methods.registry import METHODS
from tests.service.calling import CSV

SPEC = Path(__file__).parents[2] / "openapi" / "openapi.json"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Imports a module of the generated package."""
    folder = tmp_path_factory.mktemp("generated")
    (folder / "config.yaml").write_text("post_hooks: []")
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
    options = ["--meta", "none", "--config", "config.yaml", "--output-path", "softmeans_client"]
    subprocess.run([*command, *options, "--path", SPEC], cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name: importlib.import_module(f"softmeans_client.{name}")


@pytest.fixture
def call(generated, server):
    with generated("client").Client(server.url, httpx_args={"trust_env": False}) as client:

        def call(operation, *ids, **parts):
            return generated(f"api.{operation}").sync(*ids, client=client, **parts)

        yield call


@pytest.mark.parametrize("algorithm", METHODS)
def test_fit_fetch_and_predict(generated, call, algorithm):
    models, method = generated("models"), METHODS[algorithm]
    request = getattr(models, method.request_type.__name__).from_dict(method.example)
    job = call(f"fit.cluster_{algorithm}", body=request)
    assert isinstance(job.result, getattr(models, method.result_type.__name__))
    assert call("jobs.get_job", job.id) == job

    rows = {name: method.example[name] for name in ("data", "columns") if name in method.example}
    model = call("results.get_model", job.id).to_dict()
    for source in ({"job": job.id}, {"model": model}):
        prediction = call("predict.predict", body=models.PredictRequest.from_dict(rows | source))
        assert prediction.labels == job.result.labels


def test_upload_and_problem(generated, call):
    models = generated("models")
    file = generated("types").File(CSV, "rows.csv")
    dataset = call("datasets.upload_dataset", body=models.DatasetForm(file=file))
    refusal = call("fit.cluster_fcm", body=models.FcmRequest(dataset=dataset.id, clusters=9))
    assert dataset.rows == 4
    assert isinstance(refusal, models.Problem)
    assert refusal.status == 422
