"""A fit in this process, through the operations that the server uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import orjson
from numba.core import event

from algorithms.core.monitor import Monitor
from algorithms.core.threads import use_threads
from service.cli.configuration import read_settings
from service.cli.terminal import Bar
from service.errors import InvalidInputError
from service.operations.downloads import download
from service.operations.fit import prepare, task_for
from service.operations.render import result_document
from service.operations.table_request import request_for
from service.schemas.downloads import DownloadOptions
from service.schemas.upload import ReadOptions
from service.schemas.validation import validated
from service.tables.building.load import load_file
from service.tables.table import Table
from service.work import Outcome


@dataclass(frozen=True)
class LocalFit:
    algorithm: str
    outcome: Outcome
    table: Table

    @cached_property
    def result(self) -> dict[str, Any]:
        return result_document(self.outcome)

    def memberships(self, options: DownloadOptions) -> Iterator[bytes]:
        return download(self.outcome, self.table, options).chunks

    def report(self) -> bytes:
        from service.report import render_report

        return render_report(self.outcome, self.table).encode()

    def model(self) -> bytes:
        return orjson.dumps(self.outcome.model, option=orjson.OPT_SERIALIZE_NUMPY)


class _ShownMonitor(Monitor):
    def __init__(self, bar: Bar) -> None:
        super().__init__()
        self._bar = bar

    def report(
        self, stage: str, iteration: int | None = None, objective: float | None = None
    ) -> None:
        super().report(stage, iteration, objective)
        self._bar.show(stage, iteration)


class _ShownCompiler(event.Listener):  # type: ignore[misc]
    def __init__(self, bar: Bar) -> None:
        self._bar = bar

    def on_start(self, _: event.Event) -> None:
        self._bar.show("compiling for this machine; later runs skip this")

    def on_end(self, _: event.Event) -> None:
        pass


def fit_here(path: Path, options: dict[str, Any], bar: Bar) -> LocalFit:
    settings, monitor = read_settings(), _ShownMonitor(bar)
    use_threads(settings.threads)
    reading = {name: value for name, value in options.items() if name in ReadOptions.model_fields}
    fitting = {name: value for name, value in options.items() if name not in reading}
    try:
        with event.install_listener("numba:compile", _ShownCompiler(bar)):
            bar.show("reading")
            table = load_file(path, path.name, validated(ReadOptions, reading), settings)
            bar.show("preparing")
            algorithm, request, reason = request_for(table, fitting)
            plan = prepare(task_for(algorithm, request, table, _no_jobs, reason), settings)
            return LocalFit(algorithm, plan.run(monitor), table)
    finally:
        monitor.stop()  # After Ctrl-C, this ends the work on other threads too.


def _no_jobs(job: str) -> NoReturn:
    raise InvalidInputError.at(
        "no_server", "The options name a job, and jobs are kept by a server. Add --url."
    )
