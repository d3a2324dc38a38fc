"""Serves fuzzy c-means with viewpoints."""

from collections.abc import Collection

import numpy as np

from softmeans.encoding import apply_encoding
from softmeans.methods.base import Method, Scored
from softmeans.methods.viewpoints.fitter import ViewpointsFitter, bound_arrays
from softmeans.schemas.viewpoints import ViewpointsModel, ViewpointsRequest, ViewpointsResult
from softmeans.tables.table import Table
from softmeans_algorithms import viewpoints
from softmeans_algorithms.viewpoints import Ends, Pins


def predict(model: ViewpointsModel, table: Table, absent: Collection[str]) -> Scored:
    encoded = apply_encoding(model.encoding, table, absent)
    count = len(model.names)
    pins = Pins(model.centers[:count], np.reshape(model.radii, (count, model.encoding.width)))
    centers = Ends(np.array(model.run_centers.lower), np.array(model.run_centers.upper))
    assignment, bounds = viewpoints.assign(encoded.points, pins, centers, model.fuzzifier)
    lower, upper = centers.bounds()
    lower[:count] -= pins.radii
    upper[:count] += pins.radii
    center_bounds = (lower, upper) if bounds else None
    return Scored(
        assignment,
        encoded.notices,
        encoded.blanks,
        bound_arrays(bounds),
        center_bounds,
        (*model.names,),
    )


METHOD = Method(
    name="viewpoints",
    summary="Fuzzy c-means with some centers fixed by an expert",
    request_type=ViewpointsRequest,
    result_type=ViewpointsResult,
    model_type=ViewpointsModel,
    fitter=ViewpointsFitter,
    predict=predict,
    example={
        "data": [
            [28_000, 22],
            [31_000, 26],
            [36_000, 24],
            [55_000, 58],
            [61_000, 63],
            [52_000, 67],
            [112_000, 33],
            [126_000, 37],
            [121_000, 41],
        ],
        "columns": ["income", "age"],
        "clusters": 3,
        "viewpoints": [{"name": "premium", "values": {"income": 120_000, "age": [30, 40]}}],
    },
)
