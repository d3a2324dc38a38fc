"""A fit in this process, through the operations that the server uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from softmeans.cli.configuration import read_settings
from softmeans.cli.terminal import Bar
from softmeans.errors import InvalidInputError
from softmeans.json_text import json_bytes
from softmeans.operations.choice import request_for, split_options
from softmeans.operations.downloads import download, render_report
from softmeans.operations.fit import prepare, task_for
from softmeans.operations.results import result_document
from softmeans.operations.warm_up import on_compiling
from softmeans.schemas.downloads import DownloadOptions
from softmeans.schemas.result import Result
from softmeans.tables.building.load import load_file
from softmeans.tables.table import Table
from softmeans.work import Outcome
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import use_threads


@dataclass(frozen=True)
class LocalFit:
    algorithm: str
    outcome: Outcome
    table: Table

    @cached_property
    def result(self) -> Result:
        return result_document(self.outcome)

    def memberships(self, options: DownloadOptions) -> Iterator[bytes]:
        return download(self.outcome, self.table, options).chunks

    def report(self) -> bytes:
        return render_report(self.outcome, self.outcome.model, self.table).encode()

    def model(self) -> bytes:
        return json_bytes(self.outcome.model.as_json())


class _ShownMonitor(Monitor):
    def __init__(self, bar: Bar) -> None:
        super().__init__()
        self._bar = bar

    def report(
        self, stage: str, iteration: int | None = None, objective: float | None = None
    ) -> None:
        super().report(stage, iteration, objective)
        self._bar.show(stage, iteration)


def fit_here(path: Path, options: dict[str, Any], bar: Bar) -> LocalFit:
    settings, monitor = read_settings(), _ShownMonitor(bar)
    use_threads(settings.threads)
    reading, fitting = split_options(options)
    try:
        with on_compiling(lambda: bar.show("compiling for this machine; later runs skip this")):
            bar.show("reading")
            table = load_file(path, path.name, reading, settings)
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
