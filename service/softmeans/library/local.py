"""Fitting and scoring in this process, through the operations that the server uses."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from softmeans.encoding import precedent_of
from softmeans.errors import InvalidInputError
from softmeans.library.inputs import Source
from softmeans.library.models import Model
from softmeans.library.progress import Progress
from softmeans.operations.choice import request_for, split_options
from softmeans.operations.downloads import download, render_report
from softmeans.operations.fit import prepare, task_for
from softmeans.operations.predict import Scoring
from softmeans.operations.results import result_document
from softmeans.schemas.downloads import DownloadOptions, FileOptions
from softmeans.schemas.drift import Drift
from softmeans.schemas.model import ModelDocument, ModelJson
from softmeans.schemas.predict import Prediction, ScoreOptions
from softmeans.schemas.result import Summary, WarningEntry
from softmeans.schemas.upload import NO_OPTIONS, ReadOptions
from softmeans.schemas.validation import validated
from softmeans.settings import Settings
from softmeans.tables import NO_PRECEDENT, Precedent, load_file, table_from_frame
from softmeans.tables.table import Table
from softmeans.work import Outcome, Task, in_double
from softmeans_algorithms.core.code_cache import on_compiling
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import thread_count, use_threads


class _Computing:
    """A context in which BLAS has one thread, as on a server, so that the bits are the same.

    The limit is the whole process's, so it is lifted when the last thread leaves.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = threading.Lock(), 0, ExitStack()
        self._blas = ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> Settings:
        variables = [name for name in os.environ if name.upper().startswith("SOFTMEANS_")]
        settings = _settings(*((name, os.environ[name]) for name in variables))
        with self._lock:
            if not self._inside:
                self._limit.enter_context(self._blas.limit(limits=1))
            self._inside += 1
            if thread_count() != settings.threads:
                with ThreadpoolController().limit():  # Puts back what `use_threads` limits.
                    use_threads(settings.threads)
        return settings

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


computing = _Computing()


@cache
def _settings(*_environment: tuple[str, str]) -> Settings:
    """Reading them takes longer than a small fit."""
    try:
        return Settings()
    except ValidationError as error:
        faults = (
            f"SOFTMEANS_{each['loc'][0]}".upper() + f": {each['msg']}." for each in error.errors()
        )
        raise InvalidInputError("invalid_setting", " ".join(faults)) from None


def table_of(
    source: Source,
    reading: ReadOptions,
    limits: Settings,
    like: Precedent = NO_PRECEDENT,
) -> Table:
    if source.is_file or reading != NO_OPTIONS:
        with source.on_disk() as path:
            return load_file(path, path.name, reading, limits, like=like)
    table = table_from_frame(source.content, limits, like=like)
    return replace(table, named=source.style.has_names)


class _ShownMonitor(Monitor):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._shown = progress

    def report(
        self, stage: str, iteration: int | None = None, objective: float | None = None
    ) -> None:
        super().report(stage, iteration, objective)
        self._shown.show(stage, iteration)


@dataclass(frozen=True)
class LocalFit:
    outcome: Outcome
    table: Table
    job = None

    @property
    def algorithm(self) -> str:
        return self.outcome.model.algorithm

    @property
    def summary(self) -> Summary:
        return self.outcome.summary

    def document(self) -> Summary:
        return result_document(self.outcome)

    def row_arrays(self) -> Mapping[str, Any]:
        return in_double(self.outcome.row_arrays)

    def download(self, options: DownloadOptions) -> Iterator[bytes]:
        return download(self.outcome, self.table, options).chunks

    def report(self) -> str:
        with computing:
            return render_report(self.outcome, self.outcome.model, self.table)

    def model(self) -> Model:
        return Model(self.outcome.model.as_json())


def fit(
    source: Source,
    options: dict[str, Any],
    models: Mapping[str, Model],
    progress: Progress,
    amend: Callable[[Task], Task] = lambda task: task,
) -> LocalFit:
    """`models` stand in for the jobs that the options name. `amend` may change the task."""
    reading, fitting = split_options(source.with_types(options))
    with computing as settings, _monitored(progress) as monitor:
        progress.show("reading")
        table = table_of(source, reading, settings)
        progress.show("preparing")
        algorithm, request, reason = request_for(table, fitting)
        task = task_for(algorithm, request, table, partial(_model_named, models), reason)
        return LocalFit(prepare(amend(task), settings).run(monitor), table)


@contextmanager
def _monitored(progress: Progress) -> Iterator[Monitor]:
    monitor = _ShownMonitor(progress)
    try:
        with on_compiling(lambda: progress.show("compiling for this machine, which is done once")):
            yield monitor
    finally:
        monitor.stop()  # After Ctrl-C, this ends the work on other threads too.


def _model_named(models: Mapping[str, Model], job: str) -> ModelJson:
    if job not in models:
        detail = "The options name a job, and jobs are kept by a server. Add `url`."
        raise InvalidInputError.at("no_server", detail)
    return models[job].document


@dataclass(frozen=True)
class Scores:
    """A `Scoring`, whose work is done when it is asked for."""

    _scoring: Scoring

    @classmethod
    def of(cls, model: ModelDocument, source: Source, options: dict[str, Any]) -> Self:
        reading, scoring = split_options(options)
        asked = validated(ScoreOptions, scoring)
        with computing as settings:
            table = table_of(source, reading, settings, precedent_of(model.encoding))
            return cls(Scoring(model, table, asked))

    @property
    def warnings(self) -> list[WarningEntry]:
        with computing:
            return self._scoring.warnings

    @property
    def drift(self) -> Drift | None:
        with computing:
            return self._scoring.drift

    def arrays(self) -> Mapping[str, Any]:
        with computing:
            return self._scoring.arrays()

    def answer(self) -> Prediction:
        with computing:
            return self._scoring.answer()

    def download(self, options: FileOptions) -> Iterator[bytes]:
        with computing:
            yield from self._scoring.download(options).chunks
