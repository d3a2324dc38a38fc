"""Gustafson–Kessel and Davé's noise cluster, a row and a cluster at a time."""

import numpy as np


def memberships(distances, fuzzifier, noise_distance=np.inf):
    """With a noise distance, the rest of each row's membership belongs to the noise cluster."""
    affinities = distances ** (1 / (1 - fuzzifier))
    noise = (noise_distance**2) ** (1 / (1 - fuzzifier))
    return affinities / (affinities.sum(axis=1, keepdims=True) + noise)


def distances(rows, centers, norms):
    pairs = list(zip(centers, norms, strict=True))
    return np.array([[(x - v) @ norm @ (x - v) for v, norm in pairs] for x in rows])


def covariance(rows, center, pulls):
    return sum(p * np.outer(x - center, x - center) for x, p in zip(rows, pulls, strict=True))


def unit_volume_norm(scatter):
    return np.linalg.det(scatter) ** (1 / len(scatter)) * np.linalg.inv(scatter)


def step(rows, centers, norms, fuzzifier, noise_distance=np.inf, ridge=None):
    """The next centers and norms. Without a ridge the norms stay as they are."""
    pulls = memberships(distances(rows, centers, norms), fuzzifier, noise_distance) ** fuzzifier
    centers = np.array([np.average(rows, axis=0, weights=pull) for pull in pulls.T])
    if ridge is not None:
        norms = [
            unit_volume_norm(covariance(rows, center, pull) + ridge)
            for center, pull in zip(centers, pulls.T, strict=True)
        ]
    return centers, np.array(norms)
