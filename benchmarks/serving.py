"""How a server starts, answers while it is busy, and refuses what is too large."""

import gzip
import http.client
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import orjson
import psutil

from benchmarks.measuring import blobs, median_seconds, print_table, seconds
from service.json_text import json_bytes
from tests.servers import Server

FCM = "/v1/cluster/fcm"
FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
# What a node under a 1 GB cap gives itself.
CAPPED = {"job_memory": "600MB"}

Body = bytes | Iterable[bytes] | None


class Caller:
    """The standard library's client, which adds least to a round trip."""

    def __init__(self, server: Server) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def send(
        self, path: str, body: Body = None, headers: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        method = "GET" if body is None else "POST"
        self._connection.request(method, path, body, headers or {})
        response = self._connection.getresponse()
        return response.status, response.read()

    def ok(self, path: str, body: Body = None, headers: dict[str, str] | None = None) -> bytes:
        status, content = self.send(path, body, headers)
        assert status < 300, content
        return content


def as_json(**fields: object) -> bytes:
    return json_bytes(fields)


def as_form(content: bytes) -> bytes:
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="rows"\r\n\r\n'
    return head + content + b"\r\n--edge--\r\n"


def restart_seconds(folder: Path) -> float:
    began = time.perf_counter()
    with Server(folder):
        return time.perf_counter() - began


def sampled_during(work: Callable[[], object], sample: Callable[[], float]) -> list[float]:
    samples = [sample()]
    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        samples.append(sample())
        time.sleep(0.005)
    return samples


def health_while_busy(server: Server, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    rows = blobs(500_000, 16, 10, rng)[0].round(4)
    lines = json_bytes(rows)[2:-2].replace(b"],[", b"\n")
    objects = [dict(zip("abcdefghijklmnop", row, strict=True)) for row in rows[:100_000].tolist()]
    loads = {
        "500,000 × 16 as JSON, all rows back": (
            FCM,
            as_json(data=rows, clusters=10, include_rows=True),
            None,
        ),
        "100,000 × 16 as JSON objects": (FCM, as_json(data=objects, clusters=10), None),
        "500,000 × 16 as CSV, clusters searched": ("/v1/cluster", as_form(lines), FORM),
    }
    del objects
    probe = Caller(server)
    for name, request in loads.items():

        def two_at_once(request: tuple = request) -> None:
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda _: Caller(server).ok(*request), range(2)))

        waits = sampled_during(two_at_once, lambda: 1000 * seconds(lambda: probe.ok("/healthz")))
        yield name, len(waits), statistics.median(waits), np.percentile(waits, 99), max(waits)


def round_trips(server: Server, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    caller = Caller(server)
    rows = blobs(300, 4, 3, rng)[0]
    job = orjson.loads(caller.ok(FCM, as_json(data=rows, clusters=3)))["id"]
    one_row = as_json(job=job, data=rows[:1])
    health = 1000 * median_seconds(lambda: caller.ok("/healthz"), 1000)
    predict = 1000 * median_seconds(lambda: caller.ok("/v1/predict", one_row), 1000)
    yield health, predict, 2 * health + 1


def refusals(server: Server) -> Iterator[tuple[object, ...]]:
    megabyte = b" " * 10**6
    requests: dict[str, tuple] = {
        "a body declared as 1 TB": (FCM, b"", {"Content-Length": str(10**12)}),
        "a body that does not declare its 250 MB": (FCM, [megabyte] * 250),
        "an upload declared as 1 TB": ("/v1/cluster", b"", FORM | {"Content-Length": str(10**12)}),
        "10 GB, gzipped": (
            "/v1/cluster",
            as_form(gzip.compress(b"1,2\n" * 25 * 10**6) * 100),
            FORM,
        ),
        "60,000 columns": (FCM, as_json(data=np.eye(3, 60_000))),
        "3,000 clusters": (FCM, as_json(data=np.arange(9000.0)[:, None] ** 2, clusters=3000)),
        "200,000 levels": (
            "/v1/cluster/mixed",
            as_json(data=[[f"a{n}"] for n in range(200_000)], column_types={"x0": "category"}),
        ),
        "a million brackets deep": (FCM, b'{"data":' + b"[" * 10**6),
        "a result larger than the memory": (
            FCM,
            as_json(data=np.arange(500_000.0)[:, None] ** 2, clusters=1000),
        ),
    }
    process = psutil.Process(server.process.pid)
    for name, request in requests.items():
        answers = []

        def send(request: tuple = request, answers: list = answers) -> None:
            began = time.perf_counter()
            status, content = Caller(server).send(*request)
            answers.append((status, orjson.loads(content).get("code"), time.perf_counter() - began))

        memory = sampled_during(send, lambda: process.memory_info().rss / 1e6)
        yield name, *answers[0], max(memory)


def main() -> None:
    rng = np.random.default_rng()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with Server(folder) as server:
            header = ["/healthz, ms", "Predict one row, ms", "Twice /healthz plus 1 ms"]
            print_table(header, round_trips(server, rng))
            header = ["/healthz during two fits of", "Probes", "Median ms", "p99 ms", "Worst ms"]
            print_table(header, health_while_busy(server, rng))
        restarts = [restart_seconds(folder) for _ in range(3)]
        print_table(["Restart to ready, median s"], [[statistics.median(restarts)]])
        with Server(folder, **CAPPED) as server:
            print_table(["Refused", "Status", "Code", "Seconds", "Peak MB"], refusals(server))


if __name__ == "__main__":
    main()
