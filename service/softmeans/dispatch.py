"""Joins a request to the operations and the jobs, within the memory budget. It knows no HTTP."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import orjson

from softmeans.encoding import precedent_of
from softmeans.errors import InvalidInputError
from softmeans.jobs.engine import Engine
from softmeans.jobs.failures import storage_errors
from softmeans.jobs.files import model_key, parsed, parsed_bytes
from softmeans.jobs.ledger import Idempotency, JobRecord
from softmeans.jobs.memory import Reservation, table_bytes
from softmeans.jobs.runner import HandOver
from softmeans.limits import Limits
from softmeans.methods.base import Method
from softmeans.methods.registry import load_model
from softmeans.operations.choice import request_for, split_options
from softmeans.operations.downloads import Download, download, render_report, report_bytes
from softmeans.operations.fit import prepare, task_for
from softmeans.operations.predict import Scoring
from softmeans.schemas.downloads import DownloadOptions
from softmeans.schemas.fit import FitBody, FitRequest, FuzzifiedRequest
from softmeans.schemas.model import ModelDocument, ModelJson
from softmeans.schemas.predict import ModelChoice, PredictForm, PredictRequest
from softmeans.schemas.rows import ClusterRequest, RowSource
from softmeans.schemas.upload import ClusterForm, Dataset, DatasetForm, ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables import NO_PRECEDENT, Precedent, load_file, table_from_rows
from softmeans.tables.readers.json_body import parse_body
from softmeans.tables.readers.json_syntax import Body
from softmeans.tables.table import Table
from softmeans.work import Plan
from softmeans_algorithms.core.monitor import Monitor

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


@dataclass(frozen=True)
class Caller:
    """What one request can ask for. `memory` grows before each step that needs more."""

    engine: Engine
    limits: Limits
    owner: str
    memory: Reservation

    def read_request(self, request_type: type[Request], body: Body) -> tuple[Request, Table]:
        self.memory.grow_to(len(body) * _PARSED_BYTES_A_BYTE)
        request = validated(request_type, parse_body(body, self.limits))
        return request, self._table_of(request)

    def _table_of(self, request: RowSource, like: Precedent = NO_PRECEDENT) -> Table:
        if request.dataset is not None:
            return self.engine.datasets.open(self.owner, request.dataset)
        table = table_from_rows(request.data, request.columns, self.limits, like, self._more())
        request.data = None  # The parsed rows can go, now that the table holds them.
        return table

    def read_upload(
        self, upload: Upload, options: ReadOptions, like: Precedent = NO_PRECEDENT
    ) -> Table:
        with storage_errors():
            return load_file(
                upload.path,
                upload.name,
                options,
                self.limits,
                like=like,
                reserve=self._more(),
                folder=self.engine.scratch_dir,
            )

    def _more(self) -> Callable[[int], None]:
        """Reserves a total beyond what is held now."""
        held = self.memory.size
        return lambda size: self.memory.grow_to(held + size)

    def store_dataset(self, upload: Upload) -> Dataset:
        table = self.read_upload(upload, validated(DatasetForm, upload.fields))
        return self.engine.datasets.add(self.owner, table, upload.name)

    def model_json(self, job_id: str) -> ModelJson:
        return parsed(self.engine.model(self.owner, job_id), self.memory.add)

    def model(self, job_id: str) -> ModelDocument:
        """Cached, since checking a large model costs more than scoring a row."""
        text, cache = self.engine.model(self.owner, job_id), self.engine.memory.cache
        model: ModelDocument | None = cache.get(model_key(job_id))
        if model is None:
            model = load_model(parsed(text, self.memory.add))
            cache.put(model_key(job_id), model, parsed_bytes(text))
        return model

    def score_json(self, body: Body) -> Scoring:
        self.memory.grow_to(len(body) * _PARSED_BYTES_A_BYTE)
        request = validated(PredictRequest, parse_body(body, self.limits))
        model = self._chosen_model(request)
        table = self._table_of(request, precedent_of(model.encoding))
        if request.job is not None:
            self.memory.keep(len(body) + table_bytes(table))
        return Scoring(model, table, request, self.memory.add)

    def score_upload(self, upload: Upload) -> Scoring:
        form = validated(PredictForm, upload.fields)
        model = self._chosen_model(form)
        table = self.read_upload(upload, form, precedent_of(model.encoding))
        return Scoring(model, table, form, self.memory.add)

    def _chosen_model(self, choice: ModelChoice) -> ModelDocument:
        return load_model(choice.model or {}) if choice.job is None else self.model(choice.job)

    def download(self, job: JobRecord, options: DownloadOptions) -> Download:
        clustering, table = self.engine.outcome(job, self.memory.add), self.engine.table(job)
        file = download(clustering, table, options, self.engine.scratch_dir)
        self.memory.add_at_most(file.memory)
        return file

    def report(self, job: JobRecord) -> str:
        clustering, table = self.engine.outcome(job, self.memory.add), self.engine.table(job)
        model = self.model(job.id)
        self.memory.add_at_most(report_bytes(table))
        return render_report(clustering, model, table)


@dataclass
class Submission:
    """One caller's fit. A small job comes back finished, and any other queued."""

    caller: Caller
    wait: float
    idempotency_key: str | None
    monitor: Monitor = field(default_factory=Monitor)  # Stops a fit that is not stored.
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    _hand_over: HandOver | None = None

    def hand_over(self) -> JobRecord | None:
        """From another thread: if the fit is running, let it carry on as a job."""
        hand_over = self._hand_over
        return hand_over(self.caller.memory.size) if hand_over else None

    def of_json(self, body: Body, method: Method[Any, Any] | None = None) -> JobRecord:
        """Without a method, one is chosen as it is for a file."""
        self.stopwatch.restart()
        route = method.name if method else "json"
        idempotency = self._idempotency(route, lambda: hashlib.sha256(body).digest())
        if first := idempotency and self.caller.engine.replay(self.caller.owner, idempotency):
            return first
        rows: FitBody | ClusterRequest
        if method:
            rows, table = self.caller.read_request(method.body_type, body)
            plan = self._plan(method.name, rows, table)
        else:
            rows, table = self.caller.read_request(ClusterRequest, body)
            algorithm, request, reason = request_for(table, rows.model_extra or {})
            plan = self._plan(algorithm, request, table, reason)
        self.caller.memory.keep(len(body) + table_bytes(table))
        return self._submit(plan, idempotency, rows.dataset)

    def of_upload(self, upload: Upload) -> JobRecord:
        self.stopwatch.restart()
        idempotency = self._idempotency("file", upload.digest)
        if first := idempotency and self.caller.engine.replay(self.caller.owner, idempotency):
            return first
        reading, options = _form_options(upload.fields, self.caller.limits)
        table = self.caller.read_upload(upload, reading)
        algorithm, request, reason = request_for(table, options)
        plan = self._plan(algorithm, request, table, reason)
        self.caller.memory.keep(table_bytes(table))
        return self._submit(plan, idempotency)

    def _idempotency(self, route: str, digest: Callable[[], bytes]) -> Idempotency | None:
        if self.idempotency_key is None:
            return None
        return Idempotency(self.idempotency_key, f"{route}:{digest().hex()}")

    def _plan(
        self, algorithm: str, request: FitRequest, table: Table, reason: str | None = None
    ) -> Plan:
        self.stopwatch.lap("parse")
        task = task_for(algorithm, request, table, self.caller.model_json, reason)
        plan = prepare(task, self.caller.limits)
        self.stopwatch.lap("prepare")
        return plan

    def _submit(
        self, plan: Plan, idempotency: Idempotency | None, dataset: str | None = None
    ) -> JobRecord:
        engine, owner = self.caller.engine, self.caller.owner
        if not plan.task.request.store:
            return engine.run_unstored(plan, self.monitor, self.caller.memory)

        def on_start(hand_over: HandOver | None) -> None:
            self._hand_over = hand_over

        try:
            return engine.submit(
                plan,
                owner,
                wait=self.wait,
                dataset=dataset,
                idempotency=idempotency,
                on_start=on_start,
            )
        finally:
            on_start(None)  # It holds the table.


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
