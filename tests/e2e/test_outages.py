"""A node whose Postgres or S3 store fails."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks import outages
from benchmarks.cluster import fresh_storage
from softmeans.errors import SoftmeansError
from softmeans.jobs.engine import Engine
from softmeans.settings import Settings

pytestmark = pytest.mark.skipif(
    not {"TEST_POSTGRES_URL", "TEST_S3_ENDPOINT"} <= os.environ.keys(),
    reason="needs Postgres and an S3 server, which `. .ci/services` installs and starts",
)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with outages.rigged(tmp_path_factory.mktemp("outages"), storage_timeout="1.5s") as rig:
        yield rig


@pytest.mark.parametrize("fault", ["stopped", "frozen", "read-only"])
@pytest.mark.parametrize("service", ["Postgres", "S3"])
def test_requests_get_a_503_and_jobs_outlast_it(rig, service, fault):
    report = outages.drill(
        rig, f"{service} {fault}", seconds=2 if fault == "frozen" else 1, callers=6
    )
    assert set(report.statuses) <= {200, 201, 202, 503}
    assert report.statuses[503]
    assert report.metrics_answered
    assert report.jobs_succeeded


@pytest.mark.parametrize(
    ("setting", "right", "wrong", "named"),
    [
        ("AWS_SECRET_ACCESS_KEY", "test-secret", "wrong", "403 Forbidden.*AWS_"),
        ("database_url", "/run_", "/missing_", "does not exist.*SOFTMEANS_DATABASE_URL"),
    ],
)
def test_a_failed_start_says_why_in_one_line(tmp_path, setting, right, wrong, named):
    with fresh_storage() as settings:
        place = settings if setting in settings else os.environ
        place[setting] = place[setting].replace(right, wrong)
        with pytest.raises(SoftmeansError, match=named) as refusal:
            Engine(Settings(data_dir=tmp_path, **settings), prepare=None)
    assert "\n" not in refusal.value.detail


def test_a_missing_bucket_is_named(tmp_path):
    class NoSuchBucket(BaseHTTPRequestHandler):
        """Answers as Amazon does. The tests' own store would make the bucket."""

        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(404)
            self.end_headers()
            self.wfile.write(b"<?xml?><Error><Message>No such bucket</Message></Error>")

        do_PUT = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), NoSuchBucket) as store, fresh_storage() as settings:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        os.environ["AWS_ENDPOINT"] = f"http://127.0.0.1:{store.server_port}"
        with pytest.raises(SoftmeansError, match=r"No such bucket\. Check SOFTMEANS_STORAGE_URL"):
            Engine(Settings(data_dir=tmp_path, **settings), prepare=None)
        store.shutdown()
