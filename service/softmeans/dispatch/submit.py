"""From a fit request, in JSON or as a form, to a job."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from softmeans.dispatch.sources import read_request
from softmeans.dispatch.stopwatch import Stopwatch
from softmeans.dispatch.uploads import Upload, read_upload
from softmeans.errors import InvalidInputError
from softmeans.jobs.engine import Engine
from softmeans.jobs.records import Idempotency, JobRecord
from softmeans.limits import Limits
from softmeans.methods.base import Method
from softmeans.operations.fit import prepare, task_for
from softmeans.operations.front_door import request_for, split_options
from softmeans.schemas.fit import FitRequest, FuzzifiedRequest
from softmeans.schemas.forms import ClusterForm
from softmeans.schemas.upload import ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables.json.body import parse_body
from softmeans.tables.json.scanning import Body
from softmeans.tables.table import Table
from softmeans_algorithms.core.monitor import Monitor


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
        request, table = read_request(
            self.engine, self.limits, self.owner, method.request_type, body
        )
        return self._submit(method.name, request, table, idempotency)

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
    ) -> JobRecord:
        self.stopwatch.lap("parse")
        find_model = partial(self.engine.model, self.owner)
        plan = prepare(task_for(algorithm, request, table, find_model, reason), self.limits)
        self.stopwatch.lap("prepare")
        if not request.store:
            return self.engine.run_unstored(plan, self.monitor)
        return self.engine.submit(
            plan, self.owner, wait=self.wait, dataset=request.dataset, idempotency=idempotency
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
    return split_options(options | fields)
