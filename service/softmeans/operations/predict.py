"""Scoring new rows against a model."""

from collections.abc import Callable

from softmeans.encoding import rows_to_keep
from softmeans.methods.registry import METHODS
from softmeans.operations.results import (
    dropped_rows,
    row_arrays_of,
    row_fields,
    row_fields_bytes,
    warnings_of,
)
from softmeans.operations.rules import estimates_of, target_feature
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.predict import Estimates, Prediction, PredictRequest
from softmeans.tables.table import Table

_BYTES_A_MEMBERSHIP = 32


def predict(
    request: PredictRequest,
    model: ModelDocument,
    table: Table,
    reserve: Callable[[int], None] = lambda size: None,
) -> Prediction:
    """`reserve` sets more bytes of memory aside, or refuses to."""
    target = None if request.target is None else target_feature(model.encoding, request.target)
    reserve(table.rows * model.clusters * model.matrices * _BYTES_A_MEMBERSHIP)
    method = METHODS[model.algorithm]
    rows = method.read(model, table, [target.name] if target else [])
    scored = method.predict(model, rows)
    missing = request.missing or model.encoding.missing
    kept, blank_notices = rows_to_keep(rows.blanks, missing, needs_rows=False)
    dropped = dropped_rows(kept, table.rows)
    arrays = row_arrays_of(scored.assignment, model) | scored.row_arrays
    reserve(row_fields_bytes(arrays, dropped))
    return {
        **row_fields(arrays, dropped),
        "warnings": warnings_of((*rows.notices, *blank_notices)),
        **(estimates_of(model, scored, target, dropped) if target else Estimates()),
    }
