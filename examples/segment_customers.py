"""Segment a customer table, save who belongs where, then score customers who arrive later.

python examples/segment_customers.py --url http://localhost:8000
"""

import argparse
import os
from pathlib import Path
from typing import Any

import httpx

# Below this, a customer lies between segments, and a campaign for either may miss.
CLEAR_MEMBERSHIP = 0.6
NEWCOMERS = [
    {"name": "Student", "age": 22, "income": 24000, "spend": 650, "visits": 10, "channel": "app"},
    {"name": "Between", "age": 31, "income": 44000, "spend": 2400, "visits": 7.5, "channel": None},
    {"name": "Unusual", "age": 35, "income": 900000, "spend": 90, "visits": 40, "channel": "web"},
]


def checked(response: httpx.Response) -> httpx.Response:
    if response.is_error:
        raise SystemExit(response.json()["detail"])
    return response


def segment(client: httpx.Client, table: Path) -> dict[str, Any]:
    """Store the table once, so that it can be fitted again with other options."""
    with table.open("rb") as file:
        dataset = checked(client.post("/v1/datasets", files={"file": file})).json()
    request = {"dataset": dataset["id"], "exclude": ["region"], "clusters": {"min": 2, "max": 8}}
    job = checked(client.post("/v1/cluster/mixed", json=request)).json()
    while job["status"] in ("queued", "running"):
        job = checked(client.get(f"/v1/jobs/{job['id']}", params={"wait": 30})).json()
    if job["status"] != "succeeded":
        raise SystemExit(f"The job ended as {job['status']}: {job['error']}")
    return job


def score(client: httpx.Client, model: dict[str, Any]) -> None:
    """The model document is all that scoring needs: it works on any server, job or no job."""
    scores = checked(client.post("/v1/predict", json={"model": model, "data": NEWCOMERS})).json()
    rows = zip(NEWCOMERS, scores["labels"], scores["memberships"], scores["outliers"], strict=True)
    for customer, label, memberships, is_outlier in rows:
        if is_outlier:
            verdict = "like no segment"
        elif memberships[label] < CLEAR_MEMBERSHIP:
            verdict = f"between segments, nearest to {label}"
        else:
            verdict = f"segment {label}"
        print(f"{customer['name']}: {verdict} ({', '.join(f'{m:.2f}' for m in memberships)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--output", type=Path, default=Path("segments.csv"))
    arguments = parser.parse_args()
    key = os.environ.get("SOFTMEANS_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    with httpx.Client(base_url=arguments.url, headers=headers, timeout=120) as client:
        job = segment(client, Path(__file__).with_name("customers.csv"))
        for profile in job["result"]["profiles"]:
            print(profile["description"])

        query = {"format": "csv", "join": True}
        rows = checked(client.get(f"/v1/jobs/{job['id']}/memberships", params=query))
        arguments.output.write_bytes(rows.content)
        print(f"\nEvery customer's memberships are in {arguments.output}\n")

        score(client, checked(client.get(f"/v1/jobs/{job['id']}/model")).json())


if __name__ == "__main__":
    main()
