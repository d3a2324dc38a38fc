"""Rule models: each cluster is a fuzzy rule, by which one column is estimated from the others."""

from typing import Any

import numpy as np

from softmeans.encoding import as_polar, decode_centers, decode_value, level_shares, unscaled
from softmeans.errors import InvalidInputError
from softmeans.methods.base import Scored
from softmeans.schemas.encoding import Encoding, Feature
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.predict import Estimates, Rule
from softmeans.schemas.result import ENDS
from softmeans.wording import figure, listed, quoted
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.viewpoints.rules import largest_estimates

_MOST_INPUTS_IN_A_SENTENCE = 12


def target_feature(encoding: Encoding, name: str) -> Feature:
    if name not in encoding.names:
        reason = f"is not a column of the model, which has {listed(encoding.names)}"
    elif (
        (part := encoding.features[encoding.names.index(name)].part) and part.period and part.index
    ):
        reason = f"is no column. Name {quoted(part.column)}"
    elif len({feature.source for feature in encoding.features}) == 1:
        reason = "is the model's only column, so there is nothing to estimate it from"
    elif scale := encoding.row_scale:
        reason = f'cannot be estimated: with `scale: "{scale}"`, the centers are not in its units'
    else:
        return encoding.features[encoding.names.index(name)]
    raise InvalidInputError.at("bad_target", f"`target` {quoted(name)} {reason}.", field="target")


def estimates_of(
    model: ModelDocument, scored: Scored, target: Feature, dropped: list[int]
) -> Estimates:
    """The model as fuzzy rules: an estimate is the centers' targets, weighted by membership."""
    encoding, memberships = model.encoding, scored.assignment.memberships
    overlap = scored.overlaps.get(target.name)
    # Beside a noise cluster, memberships sum to less than 1.
    shares = overlap.shares(memberships) if overlap else memberships + 1e-300
    shares /= shares.sum(axis=1, keepdims=True)
    answer = Estimates()
    ends: list[Any] = []
    if target.type == "category":
        votes = shares @ level_shares(encoding, model.centers)[target.name]
        levels = [target.levels[level] for level in votes.argmax(axis=1)]
        answer["estimates"] = _blanked(levels, dropped)
    else:
        place = encoding.numeric.index(target)
        own = slice(place, place + 1 + target.wraps)
        means = shares @ unscaled(encoding.numeric, model.centers)[:, own]
        means = as_polar(encoding.numeric[own], means)[:, 0]
        answer["estimates"] = _blanked(_decoded(target, means), dropped)
        if scored.center_bounds and not target.wraps:
            low, high = (unscaled(encoding.numeric, end)[:, place] for end in scored.center_bounds)
            least, most = (scored.row_arrays[f"membership_bounds.{end}"] for end in ENDS)
            if overlap:
                least, most = overlap.share_bounds(least, most)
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
    inputs = {
        column: value
        for column, value in center.items()
        if column not in (target, f"{target} (concentration)")
    }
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
