"""The mixed requests that the endurance runs send, and the audit of a data folder afterwards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measuring import blobs
from softmeans.json_text import json_bytes
from tests.servers import stored_names

JSON = {"Content-Type": "application/json"}
ENDLESS = {"tolerance": 0, "max_iterations": 100_000, "restarts": 1}


def rows_of(count: int, columns: int, seed: int = 0) -> np.ndarray:
    return blobs(count, columns, 3, np.random.default_rng(seed))[0].round(3)


def fit_body(**fields: Any) -> bytes:
    return json_bytes({"clusters": 3} | fields)


def csv_of(rows: np.ndarray) -> bytes:
    names = [f"x{column}" for column in range(rows.shape[1])]
    return "\n".join(",".join(map(str, row)) for row in [names, *rows.tolist()]).encode()


def upload(client: httpx.Client, csv: bytes) -> str:
    answer = client.post("/v1/datasets", files={"file": ("rows.csv", csv)})
    return answer.raise_for_status().json()["id"]


def listed(client: httpx.Client, path: str) -> Iterator[dict[str, Any]]:
    query: dict[str, Any] = {"limit": 100}
    while query.get("after", "") is not None:
        page = client.get(path, params=query).raise_for_status().json()
        yield from page["items"]
        query["after"] = page["next"]


def stray_files(client: httpx.Client, data_dir: Path) -> list[Path]:
    """What an idle server's folder holds beyond the files of the jobs and datasets it lists."""
    jobs = list(listed(client, "/v1/jobs"))
    owners = {each["id"] for each in [*jobs, *listed(client, "/v1/datasets")]}
    owners |= {job["dataset"] for job in jobs}
    files = [path for path in map(Path, stored_names(data_dir)) if path.stem not in owners]
    scratch = data_dir / "scratch"
    return [*files, *scratch.glob("*/*"), *sorted(scratch.iterdir())[:-1]]


def metric(client: httpx.Client, name: str) -> float:
    """The sum over its labels."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return sum(each.value for family in families for each in family.samples if each.name == name)
