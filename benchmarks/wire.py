"""An HTTP client that costs next to nothing, since it shares the cores with the server."""

import time
from http.client import HTTPConnection
from typing import NamedTuple

import httpx


class Call(NamedTuple):
    method: str
    path: str
    body: bytes = b""
    content_type: str = "application/json"


class Reply(NamedTuple):
    seconds: float
    body: bytes
    phases: dict[str, float]  # Milliseconds, from the Server-Timing header.


def multipart(path: str, file: tuple[str, bytes], **fields: str) -> Call:
    request = httpx.Request("POST", path, files={"file": file}, data=fields)
    return Call("POST", path, request.read(), request.headers["content-type"])


class Connection:
    def __init__(self, port: int) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=900)

    def send(self, call: Call) -> Reply:
        began = time.perf_counter()
        headers = {"Content-Type": call.content_type}
        self._connection.request(call.method, call.path, call.body, headers)
        response = self._connection.getresponse()
        body = response.read()
        seconds = time.perf_counter() - began
        if response.status >= 300:
            raise RuntimeError(f"{call.path} answered {response.status}: {body[:300]!r}")
        timings = (
            each.partition(";dur=") for each in response.getheader("server-timing", "").split(",")
        )
        return Reply(seconds, body, {name.strip(): float(ms) for name, _, ms in timings if ms})

    def typical(self, call: Call, budget: float) -> Reply:
        """The median reply of as many as fit in `budget` seconds, after one to warm up."""
        first = self.send(call)
        if first.seconds > budget:
            return first
        replies = [self.send(call) for _ in range(min(200, int(budget / first.seconds)))]
        return sorted(replies, key=lambda reply: reply.seconds)[len(replies) // 2]
