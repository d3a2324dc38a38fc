"""Plans: a task that has been through the queue is the same task, and its memory is counted."""

import numpy as np
import orjson
import pytest

from softmeans.json_text import json_bytes
from softmeans.limits import Limits
from softmeans.methods.registry import METHODS
from softmeans.operations.fit import prepare, prepare_stored
from softmeans.operations.results import result_document
from softmeans.tables import table_from_rows
from softmeans.work import Task
from softmeans_algorithms.core.monitor import Monitor


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_stored_task_keeps_its_options_and_models_but_not_its_rows(method):
    limits, first = Limits(), method.body_type(**method.example)
    table = table_from_rows(first.data, first.columns, limits)
    model = prepare(Task(method.name, first, {}, table), limits).run(Monitor()).model
    request = method.body_type(**method.example, align_with="first", seed=7)
    task = Task(method.name, request, {"first": model}, table, "A reason.")

    prepared = prepare(task, limits)
    stored = orjson.loads(json_bytes(prepared.task.stored()))
    assert stored["options"].keys().isdisjoint({"data", "columns"})
    direct, queued = (
        json_bytes(result_document(plan.run(Monitor())))
        for plan in (prepared, prepare_stored(stored, table, limits))
    )
    assert queued == direct


def test_a_chosen_count_beyond_the_plans_asks_for_its_memberships():
    rng = np.random.default_rng(0)
    rows = np.repeat(30 * rng.normal(size=(40, 6)), 100, axis=0) + rng.normal(size=(4000, 6))
    task = Task("fcm", METHODS["fcm"].request_type(), {}, table_from_rows(rows, None, Limits()))
    monitor, asked = Monitor(), []
    monitor.reserve = asked.append
    memberships = prepare(task, Limits()).run(monitor).row_arrays["memberships"]
    assert memberships.shape == (4000, 40)
    assert sum(asked) >= memberships.nbytes / 2  # The plan allowed for 20 clusters.
