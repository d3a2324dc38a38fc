"""A fit on a server, through its public API, with every call safe to send again."""

import io
import random
import time
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx
import orjson
from pydantic import ValidationError

from softmeans import errors
from softmeans.errors import ConflictError, Fault, ServerError, SoftmeansError, UnauthorizedError
from softmeans.library.inputs import Source
from softmeans.library.models import Model
from softmeans.library.progress import Progress
from softmeans.schemas.downloads import DownloadOptions
from softmeans.schemas.job import Status
from softmeans.schemas.problem import Problem
from softmeans.schemas.result import Result

# Reading a large upload takes the server a while, and it says nothing meanwhile.
_TIMEOUT = httpx.Timeout(900, connect=10)
_SECONDS_A_POLL = 0.5

_BUSY = {429, 502, 503, 504}
_LOST = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
# Long enough for a restart; but an address that has never been reached is most likely mistaken.
_PATIENCE, _PATIENCE_AT_FIRST = 120.0, 2.0

_ERRORS = {
    kind.status: kind
    for kind in SoftmeansError.__subclasses__()
    if kind.__module__ == errors.__name__
}


class Server:
    def __init__(self, url: str, api_key: str | None) -> None:
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        url = url if "://" in url else f"http://{url}"
        with _reaching():
            self._client = httpx.Client(base_url=url, headers=headers, timeout=_TIMEOUT)
        weakref.finalize(self, self._client.close)
        self._was_reached = False

    def fit(self, source: Source, options: dict[str, Any], progress: Progress) -> "RemoteFit":
        options, is_stored = source.with_types(options), options.get("store", True)
        if not is_stored:  # The answer is then all that there will be.
            options = {"include_rows": True, "include_model": True} | options
        with source.on_disk() as path, _Upload(path, progress) as file:
            job = self._job(
                "POST",
                "/v1/cluster",
                # With no wait, a long job's id is known at once, and Ctrl-C can cancel it.
                params={"wait": 0},
                headers={"Idempotency-Key": str(uuid.uuid4())},
                files={"file": (ascii(path.name)[1:-1], file)},
                data={"options": orjson.dumps(options).decode()},
            )
        job = self._ended(job, progress)
        if job["status"] == Status.FAILED:
            raise _error(Problem.model_validate(job["error"]))
        if job["status"] == Status.CANCELLED:
            raise ConflictError("job_cancelled", "The job was cancelled on the server.")
        return RemoteFit(job["algorithm"], job["id"] if is_stored else None, job["result"], self)

    def _ended(self, job: dict[str, Any], progress: Progress) -> dict[str, Any]:
        path = f"/v1/jobs/{job['id']}"
        try:
            while not Status(job["status"]).final:
                reached = job["progress"]
                progress.show(reached.get("stage") or job["status"], reached.get("iteration"))
                job = self._job("GET", path, params={"wait": _SECONDS_A_POLL})
        except KeyboardInterrupt:
            with suppress(httpx.HTTPError):
                self._client.post(f"{path}/cancel", timeout=5)
            raise
        return job

    def _job(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        with suppress(orjson.JSONDecodeError):
            job = orjson.loads(self.send(method, path, **request).content)
            if isinstance(job, dict) and {"id", "status", "result"} <= job.keys():
                return job
        raise ServerError("unexpected_answer", "The answer is not a softmeans job. Check `url`.")

    def send(
        self, method: str, path: str, *, stream: bool = False, **request: Any
    ) -> httpx.Response:
        """Try again, with growing pauses, while the server is busy or its answers are lost."""
        waited, longest = 0.0, _FIRST_PAUSE
        while True:
            pause = random.SystemRandom().uniform(longest / 2, longest)
            with _reaching():
                try:
                    asked = self._client.build_request(method, path, **request)
                    response = self._client.send(asked, stream=stream)
                except _LOST as error:
                    self._was_reached |= not isinstance(
                        error, httpx.ConnectError | httpx.ConnectTimeout
                    )
                    if waited >= (_PATIENCE if self._was_reached else _PATIENCE_AT_FIRST):
                        raise
                    if isinstance(error, httpx.TimeoutException):
                        waited += _PATIENCE / 2  # Each has taken long enough already.
                else:
                    self._was_reached = True
                    if response.is_success:
                        return response
                    response.read()
                    if (wanted := response.headers.get("Retry-After", "")).isdecimal():
                        pause = max(pause, int(wanted))
                    if response.status_code not in _BUSY or waited + pause > _PATIENCE:
                        raise _refusal(response)
            time.sleep(pause)
            waited, longest = waited + pause, min(2 * longest, _LONGEST_PAUSE)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (httpx.LocalProtocolError, UnicodeError):
        detail = "`url` or `api_key` has characters that HTTP forbids."
        raise ServerError("no_answer", detail) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServerError("no_answer", f"No answer from the server at `url`: {error}") from None


def _refusal(response: httpx.Response) -> SoftmeansError:
    try:
        problem = Problem.model_validate_json(response.content)
    except ValidationError:
        told = f"{response.status_code} {response.reason_phrase}"
        return ServerError("unexpected_answer", f"The server answered {told}. Check `url`.")
    if problem.status == HTTPStatus.UNAUTHORIZED:
        detail = "The server wants a valid key: pass `api_key`, or set SOFTMEANS_API_KEY."
        return UnauthorizedError(problem.code, detail)
    return _error(problem)


def _error(problem: Problem) -> SoftmeansError:
    """The very error that the server raised."""
    kind = next((kind for status, kind in _ERRORS.items() if status == problem.status), ServerError)
    return kind(problem.code, problem.detail, [Fault(**vars(each)) for each in problem.errors])


class _Upload(io.FileIO):
    """A file that reports how much of it has been read."""

    def __init__(self, path: Path, progress: Progress) -> None:
        super().__init__(path)
        self._size, self._progress = path.stat().st_size, progress

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() < self._size:
            self._progress.show(f"uploading, {self.tell() / self._size:.0%}")
        else:
            self._progress.show("waiting for the server")
        return super().read(size)


@dataclass(frozen=True)
class RemoteFit:
    algorithm: str
    job: str | None
    summary: Result
    server: Server

    def document(self) -> Result:
        return self.summary

    def row_arrays(self) -> Mapping[str, Any]:
        import numpy as np
        import polars as pl

        from softmeans.work import DROPPED_LABEL

        if self.summary["labels"] is None:
            file = b"".join(self.download(DownloadOptions(format="arrow", details=True)))
            frame = pl.read_ipc(file)
            labels, outliers = frame["cluster"], frame["outlier"]
            names = [f"membership_{cluster}" for cluster in range(len(self.summary["sizes"]))]
            memberships = frame.select(names).to_numpy(order="c", writable=True)
        else:
            labels = pl.Series(self.summary["labels"], dtype=pl.Int32)
            outliers = pl.Series(self.summary["outliers"], dtype=pl.Boolean)
            blank = [np.nan] * len(self.summary["sizes"])
            memberships = np.array([row or blank for row in self.summary["memberships"] or ()])
        return {
            "labels": labels.fill_null(DROPPED_LABEL).to_numpy(writable=True),
            "memberships": memberships,
            "outliers": outliers.fill_null(False).to_numpy(writable=True),
        }

    def download(self, options: DownloadOptions) -> Iterator[bytes]:
        query = options.model_dump(exclude_defaults=True)
        with closing(self._get("memberships", params=query, stream=True)) as response, _reaching():
            yield from response.iter_bytes()

    def report(self) -> str:
        return self._get("report").text

    def model(self) -> Model:
        return Model(self.summary.get("model") or self._get("model").json())

    def _get(self, part: str, **request: Any) -> httpx.Response:
        if self.job is None:
            detail = f"The server kept no {part}, since `store` is false. Fit again without it."
            raise ConflictError("not_stored", detail)
        return self.server.send("GET", f"/v1/jobs/{self.job}/{part}", **request)
