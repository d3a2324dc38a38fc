"""Turns a request's body into a job, a dataset or a prediction. It knows no HTTP."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import orjson

from softmeans.errors import InvalidInputError
from softmeans.jobs.engine import Engine
from softmeans.jobs.ledger import Idempotency, JobRecord
from softmeans.limits import Limits
from softmeans.methods.base import Method
from softmeans.operations.choice import request_for, split_options
from softmeans.operations.fit import prepare, task_for
from softmeans.operations.predict import predict
from softmeans.schemas.fit import FitRequest, FuzzifiedRequest
from softmeans.schemas.predict import Prediction, PredictRequest
from softmeans.schemas.rows import RowSource
from softmeans.schemas.upload import ClusterForm, Dataset, DatasetForm, ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables.building.inline import table_from_rows
from softmeans.tables.building.load import load_file
from softmeans.tables.json.body import parse_body
from softmeans.tables.json.scanning import Body
from softmeans.tables.table import Table
from softmeans_algorithms.core.monitor import Monitor

# A file's text, its typed columns and the table made of them are in memory together.
_READ_BYTES_A_BYTE = 4
_LONGEST_NAME = 255

Request = TypeVar("Request", bound=RowSource)

# Short cells of JSON swell this much on their way through Python objects.
_PARSED_BYTES_A_BYTE = 10


class Stopwatch:
    """Where a request's time went, by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.restart()

    def restart(self) -> None:
        """Count the time since the last lap for no stage."""
        self._mark = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Count the time since the last lap for `stage`."""
        now = time.perf_counter()
        self.add({stage: now - self._mark})
        self._mark = now

    def add(self, stages: Mapping[str, float]) -> None:
        for stage, seconds in stages.items():
            self.seconds[stage] = self.seconds.get(stage, 0) + seconds


@dataclass(frozen=True)
class Upload:
    path: Path
    fields: dict[str, str]  # The form as sent, with the file's name under `file`.

    @property
    def name(self) -> str:
        """Without its folders, whichever slash parts them."""
        name = PureWindowsPath(self.fields["file"]).name[-_LONGEST_NAME:]
        return "".join(filter(str.isprintable, name))

    def digest(self) -> bytes:
        """The same for a retry, whose multipart boundary and so whose bytes differ."""
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(orjson.dumps(self.fields, option=orjson.OPT_SORT_KEYS))
        return digest.digest()


def read_upload(engine: Engine, limits: Limits, upload: Upload, options: ReadOptions) -> Table:
    with engine.memory.take(upload.path.stat().st_size * _READ_BYTES_A_BYTE):
        return load_file(upload.path, upload.name, options, limits)


def store_dataset(engine: Engine, limits: Limits, owner: str, upload: Upload) -> Dataset:
    table = read_upload(engine, limits, upload, validated(DatasetForm, upload.fields))
    return engine.datasets.add(owner, table, upload.name)


@dataclass(frozen=True)
class Submission:
    """One caller's fit. A small job comes back finished, and any other queued."""

    engine: Engine
    limits: Limits
    owner: str
    wait: float
    idempotency_key: str | None
    monitor: Monitor = field(default_factory=Monitor)  # Stops a fit that is not stored.
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    def of_json(self, body: Body, method: Method[Any, Any]) -> JobRecord:
        self.stopwatch.restart()
        idempotency = self._idempotency(method.name, lambda: hashlib.sha256(body).digest())
        if first := idempotency and self.engine.replay(self.owner, idempotency):
            return first
        request, table = read_request(self.engine, self.limits, self.owner, method.body_type, body)
        return self._submit(method.name, request, table, idempotency, dataset=request.dataset)

    def of_upload(self, upload: Upload) -> JobRecord:
        self.stopwatch.restart()
        idempotency = self._idempotency("file", upload.digest)
        if first := idempotency and self.engine.replay(self.owner, idempotency):
            return first
        reading, options = _form_options(upload.fields, self.limits)
        table = read_upload(self.engine, self.limits, upload, reading)
        algorithm, request, reason = request_for(table, options)
        return self._submit(algorithm, request, table, idempotency, reason)

    def _idempotency(self, route: str, digest: Callable[[], bytes]) -> Idempotency | None:
        if self.idempotency_key is None:
            return None
        return Idempotency(self.idempotency_key, f"{route}:{digest().hex()}")

    def _submit(
        self,
        algorithm: str,
        request: FitRequest,
        table: Table,
        idempotency: Idempotency | None,
        reason: str | None = None,
        dataset: str | None = None,
    ) -> JobRecord:
        self.stopwatch.lap("parse")
        find_model = partial(self.engine.model, self.owner)
        plan = prepare(task_for(algorithm, request, table, find_model, reason), self.limits)
        self.stopwatch.lap("prepare")
        if not request.store:
            return self.engine.run_unstored(plan, self.monitor)
        return self.engine.submit(
            plan, self.owner, wait=self.wait, dataset=dataset, idempotency=idempotency
        )


def _form_options(sent: dict[str, str], limits: Limits) -> tuple[ReadOptions, dict[str, Any]]:
    """How to read the file and how to fit it, from the form's fields and its `options` alike."""
    for name in sent.keys() - ClusterForm.model_fields.keys():
        if name == "algorithm" or name in FuzzifiedRequest.model_fields:
            detail = f"""Put `{name}` inside `options`, as in -F options='{{"{name}": ...}}'."""
            raise InvalidInputError.at("invalid_request", detail, field=name)
    form = validated(ClusterForm, sent)
    fields = {name: getattr(form, name) for name in form.model_fields_set - {"file", "options"}}
    try:
        options = parse_body(form.options.encode(), limits) if form.options else {}
    except InvalidInputError as error:
        detail = f'`options` should be a JSON object, such as {{"seed": 1}}. {error.detail}'
        raise InvalidInputError.at(error.code, detail, field="options") from None
    for name in fields:
        if name in options:
            detail = f"Send `{name}` as a field of the form or inside `options`, not both."
            raise InvalidInputError.at("invalid_request", detail, field=name)
    checked = {name: fields.pop(name) for name in ReadOptions.model_fields if name in fields}
    reading, fitting = split_options(options | fields)
    return reading.model_copy(update=checked), fitting


def score(engine: Engine, limits: Limits, owner: str, body: Body) -> Prediction:
    request, table = read_request(engine, limits, owner, PredictRequest, body)
    model = engine.model(owner, request.job) if request.job is not None else request.model or {}
    return predict(request, model, table, engine.memory.take)


def read_request(
    engine: Engine, limits: Limits, owner: str, request_type: type[Request], body: Body
) -> tuple[Request, Table]:
    with engine.memory.take(len(body) * _PARSED_BYTES_A_BYTE):
        request = validated(request_type, parse_body(body, limits))
        if request.dataset is not None:
            return request, engine.datasets.open(owner, request.dataset)
        table = table_from_rows(request.data, request.columns, limits)
        request.data = None  # The parsed rows can go, now that the table holds them.
        return request, table
