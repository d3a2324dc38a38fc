"""Fits through the service's own operations, without a server."""

from typing import Any

from softmeans.limits import Limits
from softmeans.methods.registry import METHODS
from softmeans.operations.fit import prepare
from softmeans.tables.table import Table
from softmeans.work import Outcome, Plan, Task
from softmeans_algorithms.core.monitor import Monitor


def plan_for(algorithm: str, table: Table, **options: Any) -> Plan:
    request = METHODS[algorithm].request_type(**options)
    return prepare(Task(algorithm, request, {}, table), Limits())


def fit_table(algorithm: str, table: Table, **options: Any) -> Outcome:
    return plan_for(algorithm, table, **options).run(Monitor())
