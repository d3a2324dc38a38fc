"""Another job's centers, seen from this table."""

import numpy as np

from softmeans.encoding import level_shares, scaled, unscaled
from softmeans.errors import InvalidInputError
from softmeans.schemas.encoding import Encoding, Feature
from softmeans.schemas.model import ModelDocument
from softmeans.wording import listed
from softmeans_algorithms.core.arrays import Floats


def shared_centers(model: ModelDocument, encoding: Encoding, field: str) -> Floats:
    """The model's centers in the scaled space of `encoding`, NaN in what the two do not share."""
    if model.encoding.row_scale != encoding.row_scale:
        detail = (
            f"`{field}` names a job whose centers are in other units: only one of the two fits "
            f'has `scale: "{model.encoding.row_scale or encoding.row_scale}"`.'
        )
        raise InvalidInputError.at("no_shared_columns", detail, field=field)
    centers = np.full((model.clusters, encoding.width), np.nan)
    columns = unscaled(model.encoding.numeric, model.centers).T
    theirs = dict(zip(map(_meaning, model.encoding.numeric), columns, strict=True))
    for place, feature in enumerate(encoding.numeric):
        if _meaning(feature) in theirs:
            centers[:, place] = scaled(feature, theirs[_meaning(feature)])

    their_levels = {feature.name: feature.levels for feature in model.encoding.categorical}
    their_shares = level_shares(model.encoding, model.centers)
    blocks = level_shares(encoding, centers).values()
    for feature, shares in zip(encoding.categorical, blocks, strict=True):
        places = {level: place for place, level in enumerate(their_levels.get(feature.name, ()))}
        for place, level in enumerate(feature.levels):
            if level in places:
                shares[:, place] = their_shares[feature.name][:, places[level]]

    if np.isnan(centers).all():
        raise InvalidInputError.at(
            "no_shared_columns",
            f"`{field}` names a job that shares no column with this one. It has "
            f"{listed(model.encoding.names)}, and this one has {listed(encoding.names)}.",
            field=field,
        )
    return centers


def _meaning(feature: Feature) -> tuple[object, ...]:
    """Equal for two features whose unscaled values can be compared."""
    return (
        feature.name,
        feature.type.replace("datetime", "date"),
        tuple(feature.levels),
        feature.part and feature.part.period,
    )
