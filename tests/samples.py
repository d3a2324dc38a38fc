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
