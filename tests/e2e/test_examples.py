"""The scripts in examples/ do the jobs that they claim to."""

import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, url, folder, *arguments):
    command = [sys.executable, EXAMPLES / script, "--url", url, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_customers_are_segmented_and_newcomers_scored(server, tmp_path):
    printed = run("segment_customers.py", server.url, tmp_path)
    segments = pl.read_csv(tmp_path / "segments.csv")
    assert segments["customer_id"].equals(pl.read_csv(EXAMPLES / "customers.csv")["customer_id"])
    assert segments["cluster"].n_unique() == 4
    youngest = segments.group_by("cluster").agg(pl.mean("age")).sort("age")["cluster"][0]
    assert f"Student: segment {youngest}" in printed
    assert "Between: between segments" in printed
    assert "Unusual: like no segment" in printed


def test_an_image_falls_into_its_four_regions(server, tmp_path):
    run("segment_image.py", server.url, tmp_path)
    painted, doubt = np.hsplit(np.asarray(Image.open(tmp_path / "segments.png")), 2)
    sky, sun, hill, field = (20, 20), (50, 255), (110, 100), (180, 160)
    assert len({tuple(painted[place]) for place in (sky, sun, hill, field)}) == 4
    assert painted[sun].tolist() == pytest.approx([250, 215, 70], abs=15)
    assert doubt[139:141, 260:].mean() > 3 * doubt[170:, 260:].mean()


@pytest.fixture
def unreliable_proxy(client):
    """Sheds the first request, loses the answer to the second, and then behaves."""
    jobs = []

    class Handler(BaseHTTPRequestHandler):
        calls = 0

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            Handler.calls += 1
            if Handler.calls == 1:
                self.send_error(503)
                return
            headers = {name: self.headers[name] for name in ("Content-Type", "Idempotency-Key")}
            answer = client.post(self.path, content=body, headers=headers)
            jobs.append(answer.json()["id"])
            if Handler.calls > 2:
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}", jobs
        proxy.shutdown()


def test_a_retry_after_a_lost_answer_gets_the_first_job(unreliable_proxy, tmp_path):
    url, jobs = unreliable_proxy
    printed = run("call_with_retries.py", url, tmp_path)
    lost, repeated = jobs
    assert lost == repeated
    assert f"Job {lost}" in printed
    assert printed.count("100 rows") == 3


def test_a_bad_request_is_not_retried(server, caplog):
    script = runpy.run_path(str(EXAMPLES / "call_with_retries.py"))
    with pytest.raises(script["ClusteringError"], match="fuzzifier"):
        script["Clustering"](server.url).fit("fcm", {"data": [[1], [2]], "fuzzifier": 1})
    assert "trying again" not in caplog.text
