"""A fit on a server, through its public API."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx
import orjson

from softmeans.cli.terminal import Bar
from softmeans.errors import SoftmeansError
from softmeans.schemas.downloads import DownloadOptions
from softmeans.schemas.job import Status
from softmeans.schemas.result import Result

# Reading a large upload takes the server a while, and it says nothing meanwhile.
_TIMEOUT = httpx.Timeout(900, connect=10)


class ServerError(SoftmeansError):
    def __init__(self, detail: str, status: int = HTTPStatus.BAD_GATEWAY) -> None:
        super().__init__("server_error", detail)
        self.status = next((each for each in HTTPStatus if each == status), HTTPStatus.BAD_GATEWAY)


class _Server:
    def __init__(self, url: str, api_key: str | None) -> None:
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._url = url if "://" in url else f"http://{url}"
        with self._reaching():
            self._client = httpx.Client(base_url=self._url, headers=headers, timeout=_TIMEOUT)

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        with self._reaching(), self._client.stream(method, path, **request) as response:
            if not response.is_success:
                raise _refusal(response)
            yield response

    def fetch(self, method: str, path: str, **request: Any) -> bytes:
        with self.stream(method, path, **request) as response:
            return response.read()

    def job(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        with suppress(orjson.JSONDecodeError):
            job = orjson.loads(self.fetch(method, path, **request))
            if isinstance(job, dict) and {"id", "status", "result"} <= job.keys():
                return job
        raise ServerError("The answer is not a softmeans job. Check --url.")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.LocalProtocolError, UnicodeError):
            raise ServerError("--url or --api-key has characters that HTTP forbids.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ServerError(f"No answer from the server at --url: {error}") from None


def _refusal(response: httpx.Response) -> ServerError:
    status = response.status_code
    if status == HTTPStatus.UNAUTHORIZED:
        return ServerError("The server wants a valid key: set SOFTMEANS_API_KEY.", status)
    with suppress(orjson.JSONDecodeError, TypeError, KeyError):
        problem = orjson.loads(response.read())
        if problem["code"]:
            return ServerError(str(problem["detail"]), status)
    return ServerError(f"The server answered {status} {response.reason_phrase}. Check --url.")


@dataclass(frozen=True)
class RemoteFit:
    algorithm: str
    result: Result
    server: _Server
    path: str

    def memberships(self, options: DownloadOptions) -> Iterator[bytes]:
        query = options.model_dump(exclude_defaults=True)
        with self.server.stream("GET", f"{self.path}/memberships", params=query) as response:
            yield from response.iter_bytes()

    def report(self) -> bytes:
        return self.server.fetch("GET", f"{self.path}/report")

    def model(self) -> bytes:
        return self.server.fetch("GET", f"{self.path}/model")


class _Upload(io.FileIO):
    """A file that moves the bar as it is read."""

    def __init__(self, path: Path, bar: Bar) -> None:
        super().__init__(path)
        self._size, self._bar = path.stat().st_size, bar

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() < self._size:
            self._bar.show("uploading", share=self.tell() / self._size)
        else:
            self._bar.show("waiting for the server")
        return super().read(size)


def fit_on_server(
    path: Path, options: dict[str, Any], url: str, api_key: str | None, bar: Bar
) -> RemoteFit:
    server = _Server(url, api_key)
    with _Upload(path, bar) as file:
        # With no wait, a long job's id is known at once, and Ctrl-C can cancel it.
        job = server.job(
            "POST",
            "/v1/cluster",
            params={"wait": 0} if options.get("store", True) else {},
            files={"file": (ascii(path.name)[1:-1], file)},
            data={"options": json.dumps(options)},
        )
    place = f"/v1/jobs/{job['id']}"
    try:
        while not Status(job["status"]).final:
            _follow(server, place, bar)
            job = server.job("GET", place, params={"wait": 1})
    except KeyboardInterrupt:
        with suppress(ServerError):
            server.fetch("POST", f"{place}/cancel", timeout=5)
        raise
    if job["status"] == "failed":
        raise ServerError(job["error"]["detail"], job["error"]["status"])
    if job["status"] == "cancelled":
        raise ServerError("The job was cancelled on the server.")
    return RemoteFit(job["algorithm"], job["result"], server, place)


def _follow(server: _Server, place: str, bar: Bar) -> None:
    with server.stream("GET", f"{place}/events") as response:
        for line in response.iter_lines():
            if line.startswith("data:"):
                job = orjson.loads(line.removeprefix("data:"))
                progress = job["progress"]
                bar.show(progress.get("stage") or job["status"], progress.get("iteration"))
