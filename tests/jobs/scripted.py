"""Work for the engine that does what its options say, and a worker process that runs it."""

import os
import signal
import threading
import time
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np

from softmeans.errors import InvalidInputError
from softmeans.jobs.engine import Engine
from softmeans.schemas.fit import FitRequest
from softmeans.settings import Settings
from softmeans.tables import table_from_rows
from softmeans.work import Outcome, Plan, Task

gates = defaultdict(threading.Event)
calls = Counter()


def table_of(rows=10):
    return table_from_rows(np.random.default_rng(0).normal(size=(rows, 2)), None, Settings())


class Script(FitRequest, extra="allow"):
    pass


def plan(table=None, **options):
    return prepare({"options": options}, table or table_of())


def prepare(stored, table):
    options = stored["options"]
    task = Task("scripted", Script(**options), {}, table)
    calls[options.get("gate"), "prepare"] += 1

    def run(monitor):
        calls[options.get("gate"), "run"] += 1
        monitor.reserve(options.get("more", 0))
        until = time.monotonic() + options.get("lasts", 0)
        while time.monotonic() < until or (
            "gate" in options and not gates[options["gate"]].is_set()
        ):
            monitor.report("fitting", 1)
            time.sleep(0.005)
        match options.get("ending"):
            case "refusal":
                raise InvalidInputError.at("too_few_rows", "Send more rows.", field="data")
            case "bug":
                raise ZeroDivisionError("a user's secret")
            case "greed":
                np.empty(1 << 60, np.uint8)
            case "death":
                os.kill(os.getpid(), signal.SIGKILL)
        numbers = task.table.numbers
        return Outcome(
            {"sum": numbers.sum()},
            {"doubled": 2 * numbers.T},
            SimpleNamespace(as_json=lambda: {"rows": table.rows}),
        )

    return Plan(task, options.get("guess", 0.001), options.get("memory", 0), run)


if __name__ == "__main__":
    Engine(Settings(), prepare).start()
    signal.pause()
