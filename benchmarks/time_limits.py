"""How long each method takes under a `time_limit`, on tables that it would need far longer for.

python -m benchmarks.time_limits [--limit 1] [CASE ...]
"""

import argparse
import io
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import polars as pl

from benchmarks.measuring import blobs, print_table, seconds
from tests.servers import Server


class Case(NamedTuple):
    algorithm: str
    rows: int
    columns: int
    options: dict[str, Any]
    blanks: float = 0


PINS = {"viewpoints": [{"values": {f"column_{at}": [0, 1]}} for at in range(6)]}
ELLIPSOIDS = {"shape": "ellipsoid"}
CASES = {
    "fcm": Case("fcm", 200, 20_000, {}),
    "noise": Case("fcm", 3000, 2000, {"noise": True, "clusters": 30}, 0.1),
    "ellipsoids": Case("fcm", 5000, 100, ELLIPSOIDS | {"clusters": 8}, 0.1),
    "ellipsoids-searched": Case("fcm", 5000, 100, ELLIPSOIDS | {"noise": True}, 0.1),
    "viewpoints": Case("viewpoints", 200, 20_000, PINS | {"clusters": 20}),
    "viewpoints-searched": Case("viewpoints", 200, 20_000, PINS | {"stability": True}),
    "linguistic": Case("linguistic", 200, 20_000, {"method": "iterated"}),
    "spectral": Case("spectral", 3000, 2000, {}, 0.1),
    "spectral-landmarks": Case("spectral", 30_000, 200, {"clusters": 200}, 0.1),
    "projected": Case("spectral", 3000, 2000, {"variant": "projected", "clusters": 8}),
    "kernel": Case("spectral", 2000, 2000, {"variant": "kernel", "clusters": 8}),
    "mixed": Case("mixed", 3000, 2000, {"attraction": 1, "stability": True}),
}


def measure(case: Case, limit: float, client: httpx.Client) -> list[float]:
    rng, file = np.random.default_rng(0), io.BytesIO()
    rows, _ = blobs(case.rows, case.columns, 8, rng)
    rows[rng.random(rows.shape) < case.blanks] = np.nan
    pl.DataFrame(rows, nan_to_null=True).write_ipc(file)
    upload = client.post("/v1/datasets", files={"file": ("rows.arrow", file.getvalue())})
    dataset = {"dataset": upload.raise_for_status().json()["id"]}

    began = time.perf_counter()
    request = dataset | case.options | {"time_limit": limit}
    answer = client.post(f"/v1/cluster/{case.algorithm}?wait=100", json=request)
    answered, job = time.perf_counter() - began, answer.raise_for_status().json()
    scoring = dataset | {"job": job["id"]}
    placing = seconds(lambda: client.post("/v1/predict", json=scoring).raise_for_status())
    return [answered, placing, answered / (2 * limit + placing)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=1.0)
    parser.add_argument("cases", nargs="*", default=CASES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        print_table(
            ["Case", "Answer, s", "Predict, s", "Answer ÷ (2 × limit + predict)"],
            (
                [name, *measure(CASES[name], arguments.limit, server.client)]
                for name in arguments.cases
            ),
        )


if __name__ == "__main__":
    main()
