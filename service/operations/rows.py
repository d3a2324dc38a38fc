"""The per-row fields of fits and predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from algorithms.core.arrays import Floats
from algorithms.core.results import NOISE_LABEL, Assignment


def row_arrays_of(assignment: Assignment, outlier_limits: Floats) -> dict[str, np.ndarray]:
    memberships, labels, distances = assignment
    # Written so that a distance which overflowed to NaN counts as far.
    near = distances <= outlier_limits.astype(np.float32)[labels]
    outliers = ~near | (labels == NOISE_LABEL)
    return {"labels": labels, "memberships": memberships, "outliers": outliers}


def nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Turn paths such as "membership_bounds.lower" into objects."""
    document: dict[str, Any] = {}
    for path, value in fields.items():
        name, _, part = path.partition(".")
        document[name] = {**document.get(name, {}), part: value} if part else value
    return document
