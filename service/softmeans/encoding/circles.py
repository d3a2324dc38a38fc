"""Values that wrap round, such as hours, as the cosine and sine of their angle.

Users see that pair of coordinates in polar form: the value itself, and then its concentration,
which is 1 where all rows agree and 0 where they lie all round the circle.
"""

from collections.abc import Sequence

import numpy as np

from softmeans.encoding.scaling import scaled, unscaled
from softmeans.schemas.encoding import Feature
from softmeans_algorithms.core.arrays import Floats

_POINTS_ON_AN_ARC = 361


def circles(numeric: Sequence[Feature]) -> dict[int, float]:
    """The period of each pair, by the place of its cosine. The sine follows it."""
    parts = enumerate(feature.part for feature in numeric)
    return {at: part.period for at, part in parts if part and part.period and not part.index}


def as_polar(numeric: Sequence[Feature], values: Floats) -> Floats:
    """Turn the pairs among unscaled coordinates, in place."""
    for at, period in circles(numeric).items():
        points = values[..., at] + 1j * values[..., at + 1]
        values[..., at] = np.angle(points) / (2 * np.pi) % 1 * period % period
        values[..., at + 1] = np.abs(points)
    return values


def from_polar(numeric: Sequence[Feature], low: Floats, high: Floats) -> None:
    """Turn arcs, which run forwards from `low` to `high`, into scaled boxes round them, in place.

    A value that is not finite leaves its pair free, and such a concentration is 1.
    """
    for at, period in circles(numeric).items():
        if not np.isfinite(low[..., at]).all():
            low[..., at + 1], high[..., at + 1] = low[..., at], high[..., at]
            continue
        span = (high[..., at] - low[..., at]) % period
        angles = np.linspace(low[..., at], low[..., at] + span, _POINTS_ON_AN_ARC) / period
        radii = np.nan_to_num([low[..., at + 1], high[..., at + 1]], nan=1, posinf=1, neginf=1)
        points = np.concatenate(radii[:, None] * np.exp(2j * np.pi * angles))
        for place, coordinates in ((at, points.real), (at + 1, points.imag)):
            low[..., place] = scaled(numeric[place], coordinates.min(axis=0))
            high[..., place] = scaled(numeric[place], coordinates.max(axis=0))


def arc_ends(numeric: Sequence[Feature], lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """For scaled boxes, the scaled points whose polar forms bound those of all the box."""
    if not circles(numeric):
        return lower, upper
    low, high = unscaled(numeric, lower), unscaled(numeric, upper)
    ends = lower.copy(), upper.copy()
    for at in circles(numeric):
        corners = np.array(
            [x[..., at] + 1j * y[..., at + 1] for x in (low, high) for y in (low, high)]
        )
        nearest = np.hypot(*(np.clip(0, low[..., k], high[..., k]) for k in (at, at + 1)))
        middle = np.angle(corners.mean(axis=0))
        turns = np.angle(corners * np.exp(-1j * middle))
        # A box round the origin allows any angle. A radius of 0 would lose the one that it has.
        turn = np.where(
            nearest > 0,
            [turns.min(axis=0), turns.max(axis=0)],
            np.multiply.outer([-np.pi, np.pi], np.full_like(middle, 1 - 1e-6)),
        )
        radii = np.array([np.maximum(nearest, 1e-9), np.abs(corners).max(axis=0)])
        for end, points in zip(ends, radii * np.exp(1j * (middle + turn)), strict=True):
            end[..., at] = scaled(numeric[at], points.real)
            end[..., at + 1] = scaled(numeric[at + 1], points.imag)
    return ends
