"""Seeded tables whose right answer is known."""

import numpy as np


def three_groups(rows=300):
    truth = np.arange(rows) % 3
    return np.random.default_rng(0).normal(size=(rows, 2)) + 8 * np.eye(3, 2)[truth], truth


def six_groups_in_a_hundred_columns():
    rng, truth = np.random.default_rng(0), np.arange(600) % 6
    return rng.normal(size=(600, 100)) + 0.6 * rng.normal(size=(6, 100))[truth], truth


def twenty_five_groups():
    rng, truth = np.random.default_rng(0), np.arange(1000) % 25
    return 2 * rng.normal(size=(1000, 8)) + rng.uniform(-100, 100, (25, 8))[truth], truth


def same_groups(labels, truth):
    pairs = set(zip(labels, truth, strict=True))
    return len(pairs) == len(set(labels)) == len(set(truth))


def scattered_groups(rng, separations=(4, 5, 6, 8, 12)):
    """2 to 45 Gaussian groups of uneven size and spread, in 2 to 64 columns.

    The nearest two centers are one of `separations` apart, in standard deviations.
    """
    clusters = rng.choice([2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 45])
    columns = rng.choice([2, 2, 2, 3, 3, 4, 5, 8, 16, 32, 64])
    centers, side = np.zeros((1, columns)), 0.2
    while len(centers) < clusters:
        center, side = rng.uniform(-side, side, columns), side * 1.01
        if np.linalg.norm(centers - center, axis=1).min() > 1:
            centers = np.vstack([centers, center])
    nearest = min(
        np.linalg.norm(centers[:k] - centers[k], axis=1).min() for k in range(1, clusters)
    )
    centers *= rng.choice(separations) / nearest
    sizes = rng.choice([40, 100, 300]) * rng.choice([1, 2]) ** rng.uniform(-1, 1, clusters)
    spreads = rng.choice([1, 1.25]) ** rng.uniform(-1, 1, clusters)
    truth = rng.permutation(np.arange(clusters).repeat(sizes.astype(int)))
    return centers[truth] + spreads[truth, None] * rng.normal(size=(len(truth), columns)), truth


def parallel_groups(rng, clusters=3, columns=2, rows=600):
    """Groups 20 times as long as they are wide, side by side, turned at random."""
    truth = np.arange(rows) % clusters
    points = rng.normal(size=(rows, columns))
    points[:, 0] *= 20
    points[:, 1] += 10 * truth
    return points @ np.linalg.qr(rng.normal(size=(columns, columns))).Q, truth


def with_far_rows(rows, rng):
    """A tenth as many rows again, strewn two to ten times the table's width away."""
    ways = rng.normal(size=(len(rows) // 10, rows.shape[1])) + 0.5
    reaches = rng.uniform(2, 10, (len(ways), 1)) * np.ptp(rows, axis=0).max()
    far = rows.mean(axis=0) + reaches * ways / np.linalg.norm(ways, axis=1, keepdims=True)
    return np.vstack([rows, far])
