"""Fuzzy c-means and viewpoints, straight from the formulas. Blanks are NaN."""

import numpy as np


def distances(rows, centers):
    return np.nansum((rows[:, None] - centers) ** 2, axis=2)


def interval_distances(rows, centers, low, high, upper):
    """`low` and `high` are NaN on free coordinates, and equal on numeric pins."""
    x = rows[:, None]
    low, high = np.where(np.isnan(low), centers, low), np.where(np.isnan(high), centers, high)
    if upper:
        return np.nansum(np.maximum((x - low) ** 2, (x - high) ** 2), axis=2)
    return np.nansum((x - np.clip(x, low, high)) ** 2, axis=2)


def memberships(squared, fuzzifier):
    result = np.empty_like(squared)
    for i, row in enumerate(squared):
        affinity = row == 0 if row.min() == 0 else (row / row.min()) ** (1 / (1 - fuzzifier))
        result[i] = affinity / affinity.sum()
    return result


def step(rows, squared, fuzzifier, weights=None):
    """The next centers, and the objective at the present ones."""
    pulls = memberships(squared, fuzzifier) ** fuzzifier
    if weights is not None:
        pulls *= weights[:, None]
    return pulls.T @ np.nan_to_num(rows) / (pulls.T @ ~np.isnan(rows)), (pulls * squared).sum()


def fit(rows, centers, fuzzifier, weights=None, low=None, high=None, upper=True):
    """The centers and memberships at convergence."""
    if low is None:
        low = high = np.full_like(centers, np.nan)
    for _ in range(5000):
        squared = interval_distances(rows, centers, low, high, upper)
        previous, (centers, _) = centers, step(rows, squared, fuzzifier, weights)
        centers = np.where(np.isnan(low), centers, (low + high) / 2)
        if np.abs(centers - previous).max() < 1e-11:
            break
    return centers, memberships(interval_distances(rows, centers, low, high, upper), fuzzifier)
