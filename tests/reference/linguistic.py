"""Linguistic fuzzy c-means, written to be obviously right.

Intervals are pairs of arrays, `lower` and `upper`. NaN is a blank.
"""

import itertools
import math

import numpy as np


def cut(cell, level):
    """The ends of one cell, written as in a request, at one level."""
    if cell is None:
        return math.nan, math.nan
    if isinstance(cell, dict):
        reach = 3 if level < math.exp(-4.5) else math.sqrt(-2 * math.log(level))
        return cell["mean"] - reach * cell["sd"], cell["mean"] + reach * cell["sd"]
    points = list(np.atleast_1d(cell))
    a, b, c, d = {
        1: points * 4,
        2: [points[0], points[0], points[-1], points[-1]],
        3: [*points[:2], *points[1:]],
        4: points,
    }[len(points)]
    return a + level * (b - a), d - level * (d - c)


def cuts(rows, levels):
    """`lower` and `upper`, each levels × rows × columns."""
    ends = np.array([[[cut(cell, level) for cell in row] for row in rows] for level in levels])
    return ends[..., 0], ends[..., 1]


def memberships(distances, fuzzifier):
    """One row's memberships, from its squared distances."""
    distances = np.asarray(distances, float)
    if (distances == 0).any():
        return (distances == 0) / (distances == 0).sum()
    affinities = (distances.min() / distances) ** (1 / (fuzzifier - 1))
    return affinities / affinities.sum()


def distance_bounds(lower, upper, center_lower, center_upper):
    """The least and the greatest squared distance, each rows × clusters."""
    low, high = lower[:, None] - center_upper, upper[:, None] - center_lower
    least = np.where((low <= 0) & (high >= 0), 0, np.minimum(low**2, high**2))
    return np.nansum(least, axis=2), np.nansum(np.maximum(low**2, high**2), axis=2)


def membership_bounds(least, most, fuzzifier):
    """Tries all 2^clusters choices of ends for each row's distances."""
    tried = np.array(
        [
            [memberships(ends, fuzzifier) for ends in itertools.product(*zip(*row, strict=True))]
            for row in zip(least, most, strict=True)
        ]
    )
    return tried.min(axis=1), tried.max(axis=1)


def mean_bounds(lower, upper, least_weights, most_weights):
    """The ends of one weighted mean. Tries all 2^rows choices of weights."""
    seen = ~np.isnan(lower)
    choices = zip(least_weights[seen], most_weights[seen], strict=True)
    weights = np.array([choice for choice in itertools.product(*choices) if sum(choice) > 0])
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights @ lower[seen]).min(), (weights @ upper[seen]).max()


def mean_bounds_by_sorting(lower, upper, least_weights, most_weights):
    """The same for many rows. Tries every place at which the sorted weights can switch."""

    def greatest(values):
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]

        def switched(factor):
            below = np.cumsum(least_weights[order] * factor)
            above = np.cumsum((most_weights[order] * factor)[::-1])[::-1]
            return np.append(0, below) + np.append(above, 0)

        sums, masses = switched(values[order]), switched(1)
        return (sums[masses > 0] / masses[masses > 0]).max()

    return -greatest(-lower), greatest(upper)


def interval_pass(data, centers, fuzzifier, weights=1.0, bound_mean=mean_bounds):
    """One level's membership bounds, next centers and objective bounds, each as a pair."""
    least, most = distance_bounds(*data, *centers)
    shares = membership_bounds(least, most, fuzzifier)
    light, heavy = (share.T**fuzzifier * weights for share in shares)
    means = np.array(
        [
            [bound_mean(low, high, *pulls) for low, high in zip(data[0].T, data[1].T, strict=True)]
            for pulls in zip(light, heavy, strict=True)
        ]
    )
    return shares, (means[..., 0], means[..., 1]), ((light.T * least).sum(), (heavy.T * most).sum())


def point_memberships(points, centers, fuzzifier, fixed=0):
    """Of crisp points, whose last axis is the columns. `fixed` adds to each cluster's distance."""
    distances = np.nansum((points[..., None, :] - centers) ** 2, axis=-1) + fixed + 1e-300
    affinities = (distances.min(axis=-1, keepdims=True) / distances) ** (1 / (fuzzifier - 1))
    return affinities / affinities.sum(axis=-1, keepdims=True)


def reachable_memberships(lower, upper, centers, fuzzifier, fixed=0, steps=30):
    """The least and greatest memberships that a search finds in each row's box.

    It climbs each membership's slope, from the box's nearest and farthest point to every center.
    """
    own, lower, upper = np.arange(len(centers)), lower[:, None], upper[:, None]
    fixed = np.broadcast_to(fixed, (len(lower), len(centers)))[:, None]
    nearest = np.clip(centers, lower, upper)
    farthest = np.where(2 * centers > lower + upper, lower, upper)
    starts = np.hstack([nearest, farthest]).swapaxes(0, 1)[:, :, None].repeat(len(own), axis=2)
    ends = []
    for sign in (-1, 1):
        points, best = starts, -np.inf
        for step in range(steps):
            shares = point_memberships(points, centers, fuzzifier, fixed)
            best = np.maximum(best, (sign * shares[..., own, own]).max(axis=0))
            distances = np.nansum((points[..., None, :] - centers) ** 2, axis=-1) + fixed + 1e-30
            pulls = sign * (shares - np.eye(len(own))) / distances
            slopes = pulls.sum(axis=-1, keepdims=True) * points - pulls @ centers
            points = np.clip(
                points + np.sign(slopes) * (upper - lower) * 0.85**step / 2, lower, upper
            )
        ends.append(sign * best)
    return ends


def anchored_distances(data, centers, width_weight=1 / 3):
    """Squared distances, rows × clusters, between cuts given for all levels."""
    lower_gap, upper_gap = (x[:, :, None] - v[:, None] for x, v in zip(data, centers, strict=True))
    middle, radius = (lower_gap + upper_gap) / 2, (upper_gap - lower_gap) / 2
    return np.nansum(middle**2 + width_weight * radius**2, axis=3).mean(axis=0)


def anchored_step(data, centers, fuzzifier, weights=1.0, width_weight=1 / 3):
    """The memberships in the given centers, and the fuzzy means that they lead to."""
    distances = anchored_distances(data, centers, width_weight)
    shares = np.array([memberships(row, fuzzifier) for row in distances])
    pulls = shares.T**fuzzifier * weights
    return shares, tuple(pulls @ np.nan_to_num(x) / (pulls @ ~np.isnan(x)) for x in data)
