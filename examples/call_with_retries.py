"""Call softmeans from another service, through restarts, overload and lost answers.

python examples/call_with_retries.py --url http://localhost:8000

`Clustering` is meant to be copied. One Idempotency-Key covers all the attempts at a fit, so a retry
whose first answer was lost gets the first job back, and nothing runs twice.
"""

import argparse
import logging
import os
import random
import time
import uuid
from typing import Any

import httpx

WORTH_RETRYING = {429, 502, 503, 504}
WAIT_SECONDS = 20
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0

log = logging.getLogger("clustering")


class ClusteringError(Exception):
    """`code` is the server's stable name for the cause."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class Clustering:
    def __init__(self, url: str, api_key: str | None = None, attempts: int = 8) -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # The server holds an answer for WAIT_SECONDS, so the client must wait for longer.
        timeout = httpx.Timeout(WAIT_SECONDS + 10, connect=3)
        self._client = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._attempts = attempts

    def fit(
        self, algorithm: str, request: dict[str, Any], key: str | None = None
    ) -> dict[str, Any]:
        """The finished job. A `key` from your own records also covers your own restarts."""
        headers = {"Idempotency-Key": key or str(uuid.uuid4())}
        job = self._send("POST", f"/v1/cluster/{algorithm}", json=request, headers=headers)
        while job["status"] in ("queued", "running"):
            job = self._send("GET", f"/v1/jobs/{job['id']}")
        if job["status"] != "succeeded":
            problem = job["error"] or {"code": "cancelled", "detail": "The job was cancelled."}
            raise ClusteringError(problem["code"], problem["detail"])
        return job

    def _send(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        for attempt in range(1, self._attempts + 1):
            pause = random.uniform(0.5, 1) * min(FIRST_PAUSE * 2**attempt, LONGEST_PAUSE)
            try:
                answer = self._client.request(
                    method, path, params={"wait": WAIT_SECONDS}, **request
                )
            except httpx.TransportError as error:
                cause = type(error).__name__
            else:
                if answer.status_code not in WORTH_RETRYING:
                    return _document(answer)
                cause = f"status {answer.status_code}"
                if (asked := answer.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            if attempt < self._attempts:
                log.warning("%s; trying again in %.1f s", cause, pause)
                time.sleep(pause)
        raise ClusteringError("unavailable", f"Gave up after {self._attempts} attempts: {cause}")


def _document(answer: httpx.Response) -> dict[str, Any]:
    if answer.is_success:
        return answer.json()
    if answer.headers.get("Content-Type", "").startswith("application/problem+json"):
        raise ClusteringError(answer.json()["code"], answer.json()["detail"])
    raise ClusteringError(
        "unexpected_answer", f"Status {answer.status_code}, perhaps from a proxy."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://localhost:8000")
    clustering = Clustering(parser.parse_args().url, os.environ.get("SOFTMEANS_API_KEY"))

    draw = random.Random(0).gauss
    calls = [
        {"milliseconds": draw(typical, typical / 10), "kilobytes": draw(size, size / 10)}
        for typical, size in [(20, 4), (150, 60), (400, 8)] * 100
    ]
    job = clustering.fit("fcm", {"data": calls, "clusters": 3})
    print(f"Job {job['id']}")
    for profile in job["result"]["profiles"]:
        print(profile["description"])


if __name__ == "__main__":
    main()
