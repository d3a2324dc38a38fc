"""From the viewpoints that a request states or borrows to scaled pins."""

import numpy as np

from softmeans.encoding import Encoded, decode_value, encode_value, unscaled
from softmeans.errors import InvalidInputError
from softmeans.methods.references import shared_centers
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.viewpoints import Coupling, Pin, Value, Viewpoint
from softmeans.tables.table import unknown_column
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.viewpoints import Pins


def ends_of(pin: Pin) -> tuple[Value, Value]:
    return (pin[0], pin[1]) if isinstance(pin, list) else (pin, pin)


def scale_pins(viewpoints: list[Viewpoint], encoded: Encoded) -> Pins:
    features = encoded.encoding.features
    ends = np.full((2, len(viewpoints), len(features)), np.nan)
    seen: dict[bytes, int] = {}
    for index, viewpoint in enumerate(viewpoints):
        for name, pin in viewpoint.values.items():
            field = f"viewpoints[{index}].values"
            place = _place(name, encoded, field)
            low, high = (encode_value(features[place], end, field) for end in ends_of(pin))
            if low > high:
                detail = f"`{field}` gives {pin} for {quoted(name)}. Put the low end first."
                raise InvalidInputError.at("reversed_interval", detail, field=field, column=name)
            ends[:, index, place] = low, high
        twin = seen.setdefault(ends[:, index].tobytes(), index)
        if twin != index:
            detail = f"Viewpoints {twin} and {index} are identical. Remove one, or tell them apart."
            raise InvalidInputError.at("identical_viewpoints", detail, field="viewpoints")
    return Pins((ends[0] + ends[1]) / 2, np.nan_to_num(ends[1] - ends[0]) / 2)


def coupled_viewpoints(
    coupling: Coupling, model: ModelDocument, encoded: Encoded
) -> list[Viewpoint]:
    """A viewpoint at each of the model's centers, in this table's own units."""
    encoding = encoded.encoding
    centers = unscaled(encoding.numeric, shared_centers(model, encoding, "viewpoints_from"))
    shared = np.flatnonzero(~np.isnan(centers[0])).tolist()
    spreads = _spreads(coupling, encoded, shared)

    def pin(place: int, middle: float) -> Pin:
        feature, spread = encoding.features[place], float(spreads[place])
        ends = [decode_value(feature, middle + side * spread) for side in (-1, 1)]
        return ends if spread else ends[0]

    return [
        Viewpoint.model_construct(
            name=f"cluster {cluster}",
            values={encoding.features[place].name: pin(place, center[place]) for place in shared},
        )
        for cluster, center in enumerate(centers.tolist())
    ]


def _spreads(coupling: Coupling, encoded: Encoded, shared: list[int]) -> Floats:
    points, field = encoded.points, "viewpoints_from.spread"
    spreads = np.zeros(points.dimensions)
    if isinstance(coupling.spread, dict):
        for name, spread in coupling.spread.items():
            place = _place(name, encoded, field)
            if place not in shared:
                detail = f"`{field}` names {quoted(name)}, which the other job did not use."
                raise InvalidInputError.at("unknown_column", detail, field=field, column=name)
            spreads[place] = spread
    elif coupling.spread:
        for place in shared:
            spreads[place] = coupling.spread * np.nanstd(points.values[points.columns[place]])
    return spreads


def _place(name: str, encoded: Encoded, field: str) -> int:
    names = encoded.encoding.names
    if name in names:
        return names.index(name)
    for column in encoded.columns:
        if column.name == name:
            detail = f"`{field}` names {quoted(name)}, which the fit leaves out. {column.reason}"
            raise InvalidInputError.at("unused_column", detail, field=field, column=name)
    raise unknown_column(name, names, field)
