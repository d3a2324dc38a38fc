"""Fuzzy c-means and viewpoints, straight from the formulas. Blanks are NaN."""

import numpy as np


def distances(rows, centers):
    return np.nansum((rows[:, None] - centers) ** 2, axis=2)


def interval_distances(rows, centers, low, high, upper):
    """`low` and `high` are NaN where open or free, and equal on numeric pins."""
    x = rows[:, None]
    low, high = (np.where(np.isnan(low + high), centers, end) for end in (low, high))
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


def fit(rows, centers, fuzzifier, weights=None, low=None, high=None, upper=True, noise=None):
    """The centers and memberships at convergence. A noise cluster needs rows without blanks."""
    if low is None:
        low = high = np.full_like(centers, np.nan)

    def measured(centers):
        squared = interval_distances(rows, centers, low, high, upper)
        return np.column_stack([squared, np.full(len(rows), noise**2)]) if noise else squared

    for _ in range(5000):
        previous, centers = (
            centers,
            step(rows, measured(centers), fuzzifier, weights)[0][: len(low)],
        )
        inside = np.fmin(np.fmax(centers, low), high)
        centers = np.where(np.isnan(low + high), inside, (low + high) / 2)
        if np.abs(centers - previous).max() < 1e-11:
            break
    return centers, memberships(measured(centers), fuzzifier)[:, : len(low)]
