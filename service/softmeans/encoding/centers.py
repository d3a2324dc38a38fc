"""Centers between the scaled space of a fit and the values that users see and send."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from softmeans.encoding.circles import as_polar, from_polar
from softmeans.encoding.kinds import KINDS
from softmeans.encoding.scaling import FARTHEST, scaled, unscaled
from softmeans.errors import InvalidInputError
from softmeans.schemas.encoding import Encoding, Feature
from softmeans.schemas.mixed import LISTED_SHARES
from softmeans.wording import counted, listed, quoted
from softmeans_algorithms.core.arrays import Floats


def level_shares(encoding: Encoding, centers: Floats) -> dict[str, Floats]:
    """For each category, the (centers × levels) block of shares."""
    shares = {}
    start = len(encoding.numeric)
    for feature in encoding.categorical:
        shares[feature.name] = centers[:, start : start + len(feature.levels)]
        start += len(feature.levels)
    return shares


def named_shares(encoding: Encoding, centers: Floats) -> list[dict[str, dict[str, float]]]:
    """Every level's share or, where that would be too many, the largest of each column."""
    named: list[dict[str, dict[str, float]]] = [{} for _ in centers]
    blocks = level_shares(encoding, centers).values()
    most = sum(block.shape[1] for block in blocks)
    if most * len(centers) > LISTED_SHARES:
        most = max(1, LISTED_SHARES // (len(centers) * len(blocks)))
    for feature, block in zip(encoding.categorical, blocks, strict=True):
        for cluster, shares in zip(named, block, strict=True):
            listed = np.sort(np.argsort(-shares, kind="stable")[:most]).tolist()
            levels = (feature.levels[level] for level in listed)
            cluster[feature.name] = dict(zip(levels, shares[listed].tolist(), strict=True))
    return named


def decode_centers(encoding: Encoding, centers: Floats) -> list[list[Any]]:
    """Rows in `encoding.names` order. A category gives its commonest level."""
    values = as_polar(encoding.numeric, unscaled(encoding.numeric, centers))
    if all(feature.type == "number" for feature in encoding.features):
        rows: list[list[Any]] = values.tolist()
        return rows
    columns = {
        feature.name: [decode_value(feature, value) for value in column]
        for feature, column in zip(encoding.numeric, values.T.tolist(), strict=True)
    }
    blocks = level_shares(encoding, centers).values()
    for feature, shares in zip(encoding.categorical, blocks, strict=True):
        columns[feature.name] = [feature.levels[level] for level in shares.argmax(axis=1)]
    return [list(row) for row in zip(*(columns[name] for name in encoding.names), strict=True)]


def decode_value(feature: Feature, value: float) -> float | str:
    """An unscaled coordinate as users see it: a number, a date or the nearest ordered level."""
    return value if math.isnan(value) else KINDS[feature.type].show(feature, value)


def encode_centers(
    encoding: Encoding, rows: Sequence[Sequence[object]], field: str = "initial_centers"
) -> Floats:
    """The inverse of `decode_centers`. Errors blame the request's `field`."""
    centers = np.zeros((len(rows), encoding.width))
    shares = level_shares(encoding, centers)
    places = {feature.name: place for place, feature in enumerate(encoding.numeric)}
    # A value that wraps round may come without its concentration.
    brief = [
        each for each in encoding.features if not (each.wraps and each.part and each.part.index)
    ]
    centers[:, [places[each.name] for each in encoding.numeric if each.wraps]] = np.nan
    for position, row in enumerate(rows):
        features = brief if len(row) == len(brief) else encoding.features
        if len(row) != len(features):
            raise InvalidInputError.at(
                "wrong_center_length",
                f"Center {position} of `{field}` has {counted(len(row), 'value')}, but the fit "
                f"uses {counted(len(encoding.features), 'column')}: {listed(encoding.names)}.",
                field=field,
            )
        for feature, value in zip(features, row, strict=True):
            if feature.name in places:
                centers[position, places[feature.name]] = encode_value(feature, value, field)
            else:
                shares[feature.name][position, encode_level(feature, value, field)] = 1
    from_polar(encoding.numeric, centers, centers.copy())
    return centers


def encode_value(feature: Feature, value: object, field: str) -> float:
    """The scaled coordinate of a number, an ISO date or an ordered level.

    A value that wraps round stays as it is, for `from_polar`.
    """
    parsed = _parsed(feature, value, field)
    coordinate = parsed if feature.wraps else float(scaled(feature, parsed))
    if not abs(coordinate) < FARTHEST:
        raise _unfit(feature, value, field, "a value nearer to the data")
    return coordinate


def encode_level(feature: Feature, value: object, field: str) -> int:
    """The position of a category's level."""
    return int(_parsed(feature, value, field))


def _parsed(feature: Feature, value: object, field: str) -> float:
    try:
        return KINDS[feature.type].parse(feature, value)
    except ValueError as wanted:
        raise _unfit(feature, value, field, str(wanted)) from None


def _unfit(feature: Feature, value: object, field: str, wanted: str) -> InvalidInputError:
    return InvalidInputError.at(
        "bad_center_value",
        f"`{field}` gives {quoted(value)} for column {quoted(feature.name)}. Give {wanted}.",
        field=field,
        column=feature.name,
    )
