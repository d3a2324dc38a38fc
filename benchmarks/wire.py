"""An HTTP client that costs next to nothing, since it shares the cores with the server."""

import socket
import time
from http.client import HTTPConnection
from typing import NamedTuple

import httpx

from softmeans.json_text import json_bytes


class Call(NamedTuple):
    method: str
    path: str
    body: bytes | list[bytes] = b""  # A list is sent in chunks, with no declared length.
    content_type: str = "application/json"
    declared_length: int | None = None


class Reply(NamedTuple):
    status: int
    seconds: float
    body: bytes
    phases: dict[str, float]  # Milliseconds, from the Server-Timing header.


def post(path: str, **fields: object) -> Call:
    return Call("POST", path, json_bytes(fields))


def multipart(path: str, file: tuple[str, bytes], **fields: str) -> Call:
    request = httpx.Request("POST", path, files={"file": file}, data=fields)
    return Call("POST", path, request.read(), request.headers["content-type"])


class Connection:
    def __init__(self, port: int) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=900)

    def attempt(self, call: Call) -> Reply:
        """The reply, whatever its status."""
        began = time.perf_counter()
        headers = {"Content-Type": call.content_type}
        if call.declared_length is not None:
            headers["Content-Length"] = str(call.declared_length)
        self._connection.request(call.method, call.path, call.body, headers)
        response = self._connection.getresponse()
        body = response.read()
        seconds = time.perf_counter() - began
        timings = (
            each.partition(";dur=") for each in response.getheader("server-timing", "").split(",")
        )
        phases = {name.strip(): float(ms) for name, _, ms in timings if ms}
        return Reply(response.status, seconds, body, phases)

    def send(self, call: Call) -> Reply:
        reply = self.attempt(call)
        if reply.status >= 300:
            raise RuntimeError(f"{call.path} answered {reply.status}: {reply.body[:300]!r}")
        return reply

    def typical(self, call: Call, budget: float) -> Reply:
        """The median reply of as many as fit in `budget` seconds, after one to warm up.

        There are at least three, or one if that takes several budgets.
        """
        first = self.send(call).seconds
        count = 1 if first > 5 * budget else min(200, max(3, int(budget / first)))
        replies = [self.send(call) for _ in range(count)]
        return sorted(replies, key=lambda reply: reply.seconds)[len(replies) // 2]


def unread(port: int, call: Call, key: str = "") -> socket.socket:
    """A connection whose answer has begun, and of which no more is read."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", port))
    head = (
        f"{call.method} {call.path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
    )
    connection.sendall(f"{head}Content-Length: {len(call.body)}\r\n\r\n".encode() + call.body)
    connection.recv(1, socket.MSG_PEEK)
    return connection
