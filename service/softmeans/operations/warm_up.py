"""Compiling or loading every kernel before a request needs it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from softmeans.json_text import json_bytes
from softmeans.limits import Limits
from softmeans.methods.registry import METHODS
from softmeans.operations.fit import prepare
from softmeans.operations.predict import Scoring
from softmeans.schemas.predict import ScoreOptions
from softmeans.tables import table_from_rows
from softmeans.tables.readers import json_body as body
from softmeans.work import Task
from softmeans_algorithms.core.monitor import Monitor


def warm_up() -> None:
    """Fit and predict small requests that between them take every compiled path."""
    body.warm_up()
    limits = Limits()
    requests = [
        (method, fields)
        for method in METHODS.values()
        for fields in (method.example, *method.warm_ups)
    ]
    for method, fields in requests:
        request = method.body_type.model_validate(body.parse_body(json_bytes(fields), limits))
        table = table_from_rows(request.data, request.columns, limits)
        task = Task(method.name, request, {}, table)
        outcome = prepare(task, limits).run(Monitor())
        Scoring(outcome.model, table, ScoreOptions(distances=True)).answer()


@contextmanager
def on_compiling(tell: Callable[[], object]) -> Iterator[None]:
    """Call `tell` whenever a kernel that is not in the cache starts to compile."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: event.Event) -> None:
            tell()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
