"""Fits through the service's own operations, without a server."""

from typing import Any

from algorithms.core.monitor import Monitor
from service.limits import Limits
from service.operations.fit import prepare
from service.tables.table import Table
from service.work import Outcome, Plan, Task


def plan_for(algorithm: str, table: Table, **options: Any) -> Plan:
    return prepare(Task(algorithm, options, {}, table), Limits())


def fit_table(algorithm: str, table: Table, **options: Any) -> Outcome:
    return plan_for(algorithm, table, **options).run(Monitor())
