"""The validity indices as their definitions read, for complete numeric rows."""

import math

import numpy as np


def squared_distance(a, b):
    return float(np.sum((np.asarray(a) - b) ** 2))


def partition_coefficient(memberships):
    return sum(u**2 for row in memberships for u in row) / len(memberships)


def partition_entropy(memberships):
    return -sum(u * math.log(u) for row in memberships for u in row if u > 0) / len(memberships)


def least_center_distance(centers):
    return min(math.dist(a, b) for k, a in enumerate(centers) for b in centers[:k])


def objective(rows, centers, memberships, fuzzifier):
    return sum(
        memberships[i][k] ** fuzzifier * squared_distance(row, center)
        for i, row in enumerate(rows)
        for k, center in enumerate(centers)
    )


def xie_beni(rows, centers, memberships, fuzzifier):
    spread = objective(rows, centers, memberships, fuzzifier) / len(rows)
    return spread / least_center_distance(centers) ** 2


def fukuyama_sugeno(rows, centers, memberships, fuzzifier):
    mean = np.mean(rows, axis=0)
    return sum(
        memberships[i][k] ** fuzzifier
        * (squared_distance(row, center) - squared_distance(center, mean))
        for i, row in enumerate(rows)
        for k, center in enumerate(centers)
    )


def fuzzy_silhouette(rows, centers, memberships):
    """Campello and Hruschka's index with α = 1, on distances to centers."""
    total = weights = 0.0
    for row, shares in zip(rows, memberships, strict=True):
        own = int(np.argmax(shares))
        near = math.dist(row, centers[own])
        far = min(math.dist(row, center) for k, center in enumerate(centers) if k != own)
        second, first = sorted(shares)[-2:]
        total += (first - second) * (far - near) / max(near, far)
        weights += first - second
    return total / weights


def calinski_harabasz(rows, labels):
    mean = np.mean(rows, axis=0)
    groups = [rows[labels == label] for label in set(labels.tolist())]
    between = sum(len(group) * squared_distance(group.mean(axis=0), mean) for group in groups)
    within = sum(squared_distance(row, group.mean(axis=0)) for group in groups for row in group)
    return (between / (len(groups) - 1)) / (within / (len(rows) - len(groups)))


def all_indices(rows, centers, memberships, fuzzifier):
    return {
        "partition_coefficient": partition_coefficient(memberships),
        "partition_entropy": partition_entropy(memberships),
        "xie_beni": xie_beni(rows, centers, memberships, fuzzifier),
        "fukuyama_sugeno": fukuyama_sugeno(rows, centers, memberships, fuzzifier),
        "fuzzy_silhouette": fuzzy_silhouette(rows, centers, memberships),
        "calinski_harabasz": calinski_harabasz(rows, np.argmax(memberships, axis=1)),
        "least_center_distance": least_center_distance(centers),
    }
