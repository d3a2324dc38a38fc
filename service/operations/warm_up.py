"""Compiling or loading every kernel before a request needs it."""

import numpy as np
import orjson

from algorithms.core.monitor import Monitor
from service.limits import Limits
from service.methods.registry import METHODS
from service.operations.fit import prepare, task_for
from service.operations.models import load_model
from service.tables import body
from service.tables.building.inline import table_from_rows

_ROWS_THAT_GET_SAMPLED = 5000


def warm_up() -> None:
    """Fit and predict small requests that between them take every compiled path."""
    body.warm_up()
    limits = Limits()
    many_rows = np.random.default_rng(0).normal(size=(_ROWS_THAT_GET_SAMPLED, 2)).tolist()
    requests = [(next(iter(METHODS.values())), {"data": many_rows, "clusters": 3})]
    requests += [
        (method, fields)
        for method in METHODS.values()
        for fields in (method.example, *method.warm_ups)
    ]
    for method, fields in requests:
        request = method.request_type.model_validate(body.parse_body(orjson.dumps(fields), limits))
        table = table_from_rows(request.data, request.columns, limits)
        task = task_for(method.name, request, table, {}.__getitem__)
        outcome = prepare(task, limits).run(Monitor())
        document = orjson.loads(orjson.dumps(outcome.model, option=orjson.OPT_SERIALIZE_NUMPY))
        method.predict(load_model(document), table, ())
