"""Scoring new rows against a model, and estimating one column from the others."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from cachetools import TTLCache, cached

from softmeans.encoding import decode_centers, decode_value, level_shares, rows_to_keep, unscaled
from softmeans.errors import InvalidInputError
from softmeans.methods.base import Scored
from softmeans.methods.registry import METHODS, load_model
from softmeans.operations.results import dropped_rows, row_arrays_of, row_fields, warnings_of
from softmeans.schemas.encoding import Encoding, Feature
from softmeans.schemas.model import ModelDocument, ModelJson
from softmeans.schemas.predict import Estimates, Prediction, PredictRequest, Rule
from softmeans.schemas.result import ENDS
from softmeans.tables.table import Table
from softmeans.wording import figure, listed, quoted
from softmeans_algorithms.analysis.estimates import largest_estimates
from softmeans_algorithms.core.arrays import Floats

_BYTES_A_MEMBERSHIP = 32
_MOST_INPUTS_IN_A_SENTENCE = 12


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
    target = None if request.target is None else _target_feature(model.encoding, request.target)
    with reserve(table.rows * model.clusters * model.matrices * _BYTES_A_MEMBERSHIP):
        scored = METHODS[model.algorithm].predict(model, table, [target.name] if target else [])
    missing = request.missing or model.encoding.missing
    kept, blank_notices = rows_to_keep(scored.blanks, missing, needs_rows=False)
    dropped = dropped_rows(kept, table.rows)
    arrays = row_arrays_of(scored.assignment, model) | scored.row_arrays
    return {
        **row_fields(arrays, dropped),
        "warnings": warnings_of((*scored.notices, *blank_notices)),
        **(_estimates(model, scored, target, dropped) if target else Estimates()),
    }


# A job's model never changes, and validating a large one costs more than scoring a row.
@cached(TTLCache(maxsize=16, ttl=60), key=lambda job, document: job, lock=threading.Lock())
def _model_of_job(job: str, document: ModelJson) -> ModelDocument:
    return load_model(document)


def _target_feature(encoding: Encoding, name: str) -> Feature:
    if name not in encoding.names:
        reason = f"is not a column of the model, which has {listed(encoding.names)}"
    elif len(encoding.features) == 1:
        reason = "is the model's only column, so there is nothing to estimate it from"
    elif encoding.scale == "rows":
        reason = 'cannot be estimated: with `scale: "rows"`, the centers are not in its units'
    else:
        return encoding.features[encoding.names.index(name)]
    raise InvalidInputError.at("bad_target", f"`target` {quoted(name)} {reason}.", field="target")


def _estimates(
    model: ModelDocument, scored: Scored, target: Feature, dropped: list[int]
) -> Estimates:
    """The model as fuzzy rules: an estimate is the centers' targets, weighted by membership."""
    encoding, memberships = model.encoding, scored.assignment.memberships
    # Beside a noise cluster, memberships sum to less than 1.
    shares = memberships + 1e-300
    shares /= shares.sum(axis=1, keepdims=True)
    answer = Estimates()
    ends: list[Any] = []
    if target.type == "category":
        votes = shares @ level_shares(encoding, model.centers)[target.name]
        levels = [target.levels[level] for level in votes.argmax(axis=1)]
        answer["estimates"] = _blanked(levels, dropped)
    else:
        place = encoding.numeric.index(target)
        means = shares @ unscaled(encoding.numeric, model.centers)[:, place]
        answer["estimates"] = _blanked(_decoded(target, means), dropped)
        if scored.center_bounds:
            low, high = (unscaled(encoding.numeric, end)[:, place] for end in scored.center_bounds)
            least, most = (scored.row_arrays[f"membership_bounds.{end}"] for end in ENDS)
            answer["estimate_bounds"] = {
                "lower": _blanked(_decoded(target, -largest_estimates(-low, least, most)), dropped),
                "upper": _blanked(_decoded(target, largest_estimates(high, least, most)), dropped),
            }
            ends = list(zip(_decoded(target, low), _decoded(target, high), strict=True))

    names = dict(enumerate(scored.cluster_names))
    answer["rules"] = [
        _rule(
            cluster,
            names.get(cluster),
            dict(zip(encoding.names, center, strict=True)),
            target.name,
            ends[cluster] if ends else None,
        )
        for cluster, center in enumerate(decode_centers(encoding, model.centers))
    ]
    return answer


def _blanked(estimates: list[Any], dropped: list[int]) -> list[float | str | None]:
    for row in dropped:
        estimates[row] = None
    return estimates


def _decoded(target: Feature, values: Floats) -> list[Any]:
    numbers: list[float] = np.asarray(values).tolist()
    return numbers if target.type == "number" else [decode_value(target, each) for each in numbers]


def _rule(
    cluster: int,
    name: str | None,
    center: dict[str, float | str],
    target: str,
    ends: tuple[float | str, float | str] | None,
) -> Rule:
    inputs = {column: value for column, value in center.items() if column != target}
    conditions = [f"{column} is {_about(value)}" for column, value in inputs.items()]
    if len(conditions) > _MOST_INPUTS_IN_A_SENTENCE:
        conditions[_MOST_INPUTS_IN_A_SENTENCE:] = ["so on"]
    conclusion = _about(center[target])
    if ends and figure(ends[0]) != figure(ends[1]):
        conclusion = f"between {figure(ends[0])} and {figure(ends[1])}"
    return {
        "cluster": cluster,
        "name": name,
        "inputs": inputs,
        "estimate": center[target],
        "estimate_bounds": {"lower": ends[0], "upper": ends[1]} if ends else None,
        "text": f"If {' and '.join(conditions)}, then {target} is {conclusion}.",
    }


def _about(value: float | str) -> str:
    return value if isinstance(value, str) else f"about {figure(value)}"
