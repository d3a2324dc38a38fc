"""Scoring new rows against a model."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from cachetools import TTLCache, cached

from softmeans.encoding import rows_to_keep
from softmeans.methods.registry import METHODS, load_model
from softmeans.operations.results import dropped_rows, row_arrays_of, row_fields, warnings_of
from softmeans.operations.rules import estimates_of, target_feature
from softmeans.schemas.model import ModelDocument, ModelJson
from softmeans.schemas.predict import Estimates, Prediction, PredictRequest
from softmeans.tables.table import Table

_BYTES_A_MEMBERSHIP = 32


def predict(
    request: PredictRequest,
    document: ModelJson,
    table: Table,
    reserve: Callable[[int], AbstractContextManager[object]] = nullcontext,
) -> Prediction:
    """Score the table against the request's own model document, or its job's.

    `reserve` sets bytes of memory aside for the scoring, or refuses to.
    """
    model = load_model(document) if request.job is None else _model_of_job(request.job, document)
    target = None if request.target is None else target_feature(model.encoding, request.target)
    with reserve(table.rows * model.clusters * model.matrices * _BYTES_A_MEMBERSHIP):
        method = METHODS[model.algorithm]
        rows = method.read(model, table, [target.name] if target else [])
        scored = method.predict(model, rows)
    missing = request.missing or model.encoding.missing
    kept, blank_notices = rows_to_keep(rows.blanks, missing, needs_rows=False)
    dropped = dropped_rows(kept, table.rows)
    arrays = row_arrays_of(scored.assignment, model) | scored.row_arrays
    return {
        **row_fields(arrays, dropped),
        "warnings": warnings_of((*rows.notices, *blank_notices)),
        **(estimates_of(model, scored, target, dropped) if target else Estimates()),
    }


# A job's model never changes, and validating a large one costs more than scoring a row.
@cached(TTLCache(maxsize=16, ttl=60), key=lambda job, document: job, lock=threading.Lock())
def _model_of_job(job: str, document: ModelJson) -> ModelDocument:
    return load_model(document)
