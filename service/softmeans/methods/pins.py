"""A request's viewpoints, and those that another job gives, as pins in the scaled space."""

import math

import numpy as np

from softmeans.encoding import (
    Encoded,
    arc_ends,
    as_polar,
    decode_value,
    encode_level,
    encode_value,
    from_polar,
    level_shares,
    unscaled,
)
from softmeans.errors import InvalidInputError
from softmeans.methods.references import shared_centers
from softmeans.schemas.encoding import Feature
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.viewpoints import Coupling, Pin, Value, Viewpoint
from softmeans.tables.table import unknown_column
from softmeans.wording import quoted
from softmeans_algorithms.viewpoints import Pins


def ends_of(pin: Pin) -> tuple[Value | None, Value | None]:
    return (pin[0], pin[1]) if isinstance(pin, list) else (pin, pin)


def scale_pins(viewpoints: list[Viewpoint], encoded: Encoded) -> Pins:
    encoding = encoded.encoding
    features = {feature.name: feature for feature in encoding.features}
    places = {feature.name: place for place, feature in enumerate(encoding.numeric)}
    ends = np.full((len(viewpoints), 2, encoding.width), [[-np.inf], [np.inf]])
    seen: dict[bytes, int] = {}
    for index, viewpoint in enumerate(viewpoints):
        field, shares = f"viewpoints[{index}].values", level_shares(encoding, ends[index])
        for name, pin in viewpoint.values.items():
            if name in places:
                ends[index, :, places[name]] = _scaled_ends(features[name], pin, field)
            elif name in shares:
                level = encode_level(features[name], pin, field)
                shares[name][:] = np.arange(len(features[name].levels)) == level
            else:
                raise _not_a_feature(name, encoded, field)
        from_polar(encoding.numeric, *ends[index])
        twin = seen.setdefault(ends[index].tobytes(), index)
        if twin != index:
            detail = f"Viewpoints {twin} and {index} are identical. Remove one, or tell them apart."
            raise InvalidInputError.at("identical_viewpoints", detail, field="viewpoints")
    return Pins(ends[:, 0].copy(), ends[:, 1].copy())


def _scaled_ends(feature: Feature, pin: Pin, field: str) -> tuple[float, float]:
    low, high = (
        open_end if end is None else encode_value(feature, end, field)
        for end, open_end in zip(ends_of(pin), (-math.inf, math.inf), strict=True)
    )
    if feature.wraps and math.isinf(high - low):
        detail = (
            f"`{field}` leaves {quoted(feature.name)} open, but it wraps round. Give both ends."
        )
        raise InvalidInputError.at("bad_center_value", detail, field=field, column=feature.name)
    if low > high and not feature.wraps:
        detail = f"`{field}` gives {pin} for {quoted(feature.name)}. Put the low end first."
        raise InvalidInputError.at("reversed_interval", detail, field=field, column=feature.name)
    return low, high


def coupled_viewpoints(
    coupling: Coupling, model: ModelDocument, encoded: Encoded
) -> list[Viewpoint]:
    """A viewpoint at each of the model's centers, on the numbers, in this table's own units."""
    numeric, points, spread = encoded.encoding.numeric, encoded.points, coupling.spread
    centers = shared_centers(model, encoded.encoding, "viewpoints_from")[:, : len(numeric)]
    shared = {numeric[at].name: at for at in np.flatnonzero(~np.isnan(centers[0])).tolist()}
    if not shared:
        detail = "`viewpoints_from` names a job that shares only categories with this one."
        raise InvalidInputError.at("no_shared_columns", detail, field="viewpoints_from")

    spreads, sides = np.zeros(len(numeric)), np.array([-1, 1])[:, None, None]
    if isinstance(spread, dict):
        for name, width in spread.items():
            spreads[_shared_place(name, shared, encoded)] = width
        ends = as_polar(numeric, unscaled(numeric, centers)) + sides * spreads
    else:
        for at in shared.values() if spread else ():
            spreads[at] = spread * np.nanstd(points.values[points.columns[at]]) * points.factor[at]
        boxes = arc_ends(numeric, centers - spreads, centers + spreads)
        ends = as_polar(numeric, unscaled(numeric, np.array(boxes)))

    def pin(cluster: int, at: int) -> Pin:
        low, high = (decode_value(numeric[at], end) for end in ends[:, cluster, at].tolist())
        return [low, high] if spreads[at] else low

    return [
        Viewpoint.model_construct(
            name=f"cluster {cluster}",
            values={name: pin(cluster, at) for name, at in shared.items()},
        )
        for cluster in range(len(centers))
    ]


def _shared_place(name: str, shared: dict[str, int], encoded: Encoded) -> int:
    field = "viewpoints_from.spread"
    if name in shared:
        return shared[name]
    if name not in encoded.encoding.names:
        raise _not_a_feature(name, encoded, field)
    detail = f"`{field}` names {quoted(name)}, which is not a number that the other job used."
    raise InvalidInputError.at("unknown_column", detail, field=field, column=name)


def _not_a_feature(name: str, encoded: Encoded, field: str) -> InvalidInputError:
    for column in encoded.columns:
        if column.name == name and not column.used:
            detail = f"`{field}` names {quoted(name)}, which the fit leaves out. {column.reason}"
            return InvalidInputError.at("unused_column", detail, field=field, column=name)
    return unknown_column(name, encoded.encoding.names, field)
