"""Scoring new rows against a fitted model."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from cachetools import TTLCache, cached

from softmeans.encoding import rows_to_keep
from softmeans.methods.registry import METHODS
from softmeans.operations.models import load_model
from softmeans.operations.rows import dropped_rows, row_arrays_of, row_fields
from softmeans.operations.rules import estimates_and_rules, target_feature
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.predict import PredictRequest
from softmeans.tables.table import Table

_BYTES_A_MEMBERSHIP = 32


def predict(
    request: PredictRequest,
    document: dict[str, Any],
    table: Table,
    reserve: Callable[[int], AbstractContextManager[object]] = nullcontext,
) -> dict[str, Any]:
    """A `Prediction`, from the request's own model document or from its job's.

    `reserve` sets bytes of memory aside for the scoring, or refuses to.
    """
    model = load_model(document) if request.job is None else _model_of_job(request.job, document)
    target = None if request.target is None else target_feature(model.encoding, request.target)
    with reserve(table.rows * model.clusters * model.matrices * _BYTES_A_MEMBERSHIP):
        scored = METHODS[model.algorithm].predict(model, table, [target.name] if target else [])
    missing = request.missing or model.encoding.missing
    kept, blank_notices = rows_to_keep(scored.blanks, missing, needs_rows=False)
    dropped = dropped_rows(kept, table.rows)
    arrays = row_arrays_of(scored.assignment, np.array(model.outlier_limits)) | scored.row_arrays
    answer = row_fields(arrays, dropped)
    answer["warnings"] = [vars(notice) for notice in (*scored.notices, *blank_notices)]
    return answer | estimates_and_rules(model, scored, target, dropped) if target else answer


# A job's model never changes, and validating a large one costs more than scoring a row.
@cached(TTLCache(maxsize=16, ttl=60), key=lambda job, document: job, lock=threading.Lock())
def _model_of_job(job: str, document: dict[str, Any]) -> ModelDocument:
    return load_model(document)
