"""One step of a regularised Gaussian mixture, a row and a cluster at a time."""

import numpy as np
from scipy.stats import multivariate_normal


def memberships(rows, means, covariances, shares, fuzzifier):
    """Each density is the marginal one, on the cells that the row has."""
    found = np.empty((len(rows), len(means)))
    for i, row in enumerate(rows):
        seen = ~np.isnan(row)
        for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            density = multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).pdf(row[seen])
            found[i, k] = (shares[k] * density) ** (1 / (fuzzifier - 1))
    return found / found.sum(axis=1, keepdims=True)


def step(rows, means, covariances, shares, ridge, prior, fuzzifier):
    """The next means, covariances and shares of clusters that each have their own."""
    charges = [np.exp(-np.trace(np.linalg.solve(each, ridge)) / 2) for each in covariances]
    weights = memberships(rows, means, covariances, shares * charges, fuzzifier)
    imaginary, following = 2 * rows.shape[1], []
    for own, mean, covariance in zip(weights.T, means, covariances, strict=True):
        filled, doubt = rows.copy(), np.zeros_like(covariance)
        for row, weight in zip(filled, own, strict=True):
            blank = np.isnan(row)
            slopes = covariance[np.ix_(blank, ~blank)] @ np.linalg.inv(
                covariance[np.ix_(~blank, ~blank)]
            )
            row[blank] = mean[blank] + slopes @ (row - mean)[~blank]
            left = covariance[np.ix_(blank, blank)] - slopes @ covariance[np.ix_(~blank, blank)]
            doubt[np.ix_(blank, blank)] += weight * left
        center = own @ filled / own.sum()
        scatter = (filled - center).T * own @ (filled - center) + doubt + own.sum() * ridge
        following.append((center, (scatter + imaginary * prior) / (own.sum() + imaginary)))
    counts = weights.sum(axis=0) + 1
    return (*map(np.array, zip(*following, strict=True)), counts / counts.sum())
