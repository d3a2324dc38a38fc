"""Changing how much each column counts, in the encoding itself, so that a model scores alike."""

from dataclasses import replace

import numpy as np

from softmeans.encoding import Encoded, evened
from softmeans_algorithms import mixed
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.fcm.density import inlier_deviations


def standardised_without_outliers(encoded: Encoded) -> Encoded:
    """Outliers must not pull the centers by squashing the columns that they lie along, either."""
    if encoded.encoding.scale not in ("auto", "standard"):
        return encoded
    return _stretched(encoded, 1 / inlier_deviations(encoded.points), encoded.points.code_weights)


def weighted_as_mixed(encoded: Encoded) -> Encoded:
    """With categories, the distance that the mixed algorithm has by default, up to a factor.

    Fuzzy numbers keep their scale, since its weights would overlook their widths.
    """
    points = encoded.points
    if not len(points.codes):
        return encoded
    options = mixed.MixedOptions(unit=1.0 if encoded.encoding.scale in ("range", "none") else 2.0)
    multipliers = mixed.first_metric(points, options).multipliers
    usual = multipliers[: points.dimensions or None].mean()
    numbers, categories = np.split(multipliers / usual, [points.dimensions])
    return _stretched(encoded, np.sqrt(numbers) if encoded.fuzzy is None else 1.0, categories)


def _stretched(encoded: Encoded, numbers: Floats | float, code_weights: Floats) -> Encoded:
    """Multiply the numbers' factors, and set what a mismatch adds to a squared distance."""
    encoding, fuzzy, roots = encoded.encoding, encoded.fuzzy, np.sqrt(code_weights)
    numbers = evened(encoding.numeric, numbers * np.ones(encoded.points.dimensions))
    points = encoded.points._replace(factor=encoded.points.factor * numbers, code_weights=roots**2)
    names = [feature.name for feature in encoding.numeric + encoding.categorical]
    factors = dict(zip(names, [*points.factor.tolist(), *roots.tolist()], strict=True))
    features = [
        each.model_copy(update={"factor": factors[each.name]}) for each in encoding.features
    ]
    return replace(
        encoded,
        points=points,
        encoding=encoding.model_copy(update={"features": features}),
        fuzzy=fuzzy and replace(fuzzy, data=fuzzy.data.weighted(points.code_weights)),
    )
