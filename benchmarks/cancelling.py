"""How soon a cancel frees a worker, for each algorithm, early and late in a fit.

python -m benchmarks.cancelling --rows 1000000
"""

import argparse
import tempfile
import time
from datetime import datetime
from pathlib import Path

import httpx

from benchmarks.measuring import print_table
from benchmarks.workload import ENDLESS, JSON, csv_of, fit_body, rows_of, upload
from softmeans.methods.registry import METHODS
from tests.servers import Server, eventually

MOMENTS = (0.0, 0.3, 1.0, 3.0)
REQUIRED_OPTIONS = {"viewpoints": {"viewpoints": [{"name": "origin", "values": {"x0": 0}}]}}


def seconds_to_free(client: httpx.Client, algorithm: str, dataset: str, after: float) -> float:
    """From the cancel to the start of the job behind it. The server must have one worker."""

    def submit() -> str:
        options = ENDLESS | REQUIRED_OPTIONS.get(algorithm, {})
        body = fit_body(dataset=dataset, clusters=8, **options)
        answer = client.post(f"/v1/cluster/{algorithm}?wait=0", content=body, headers=JSON)
        return answer.raise_for_status().headers["Location"]

    def started(job: str) -> float:
        moment = eventually(lambda: client.get(job).json()["started_at"])
        return datetime.fromisoformat(moment).timestamp()

    running, waiting = submit(), submit()
    time.sleep(max(0, started(running) + after - time.time()))
    assert client.get(waiting).json()["status"] == "queued"
    cancelled_at = time.time()
    assert client.post(f"{running}/cancel").json()["status"] == "cancelled"
    seconds = started(waiting) - cancelled_at
    for job in (running, waiting):
        client.delete(job).raise_for_status()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), workers=1) as server:
        dataset = upload(server.client, csv_of(rows_of(rows, 8)))
        print_table(
            ("algorithm", *(f"seconds, cancelled after {moment} s" for moment in MOMENTS)),
            (
                (name, *(seconds_to_free(server.client, name, dataset, at) for at in MOMENTS))
                for name in METHODS
            ),
        )


if __name__ == "__main__":
    main()
