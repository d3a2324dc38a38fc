"""Fuzzy clustering guided by spectral rotation and scaling, on dense matrices and as written."""

import numpy as np
from scipy import linalg, optimize


def squared_distances(a, b):
    return ((a[:, None] - b[None]) ** 2).sum(axis=2)


def graph(x, neighbors, sharpness, sharing):
    squared = squared_distances(x, x)
    order = squared.argsort(axis=1)
    scale = [np.sqrt(squared[i, order[i, 7]]) for i in range(len(x))]
    circles = [set(row[: neighbors + 1]) for row in order]
    weights = np.zeros_like(squared)
    for i in range(len(x)):
        for j in order[i, 1 : neighbors + 1]:
            shared = len(circles[i] & circles[j]) / (neighbors + 1)
            weights[i, j] = np.exp(-sharpness * squared[i, j] / scale[i] / scale[j])
            weights[i, j] *= shared**sharing
    return weights + weights.T


def spectrum(weights, count):
    degrees = weights.sum(axis=1)
    laplacian = np.eye(len(weights)) - weights / np.sqrt(np.outer(degrees, degrees))
    values, vectors = np.linalg.eigh(laplacian)
    return values[:count], vectors[:, :count]


def unit_rows(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def centers(x, u):
    return (u**2).T @ x / (u**2).sum(axis=0)[:, None]


def standard(x):
    """A variant is its total variance, and its distances D given the memberships."""
    return x.var(axis=0).sum(), lambda u: squared_distances(x, centers(x, u))


def projection(x, u, dimensions):
    gaps = x[:, None] - centers(x, u)[None]
    within = np.einsum("ik,ika,ikb->ab", u**2, gaps, gaps)
    return linalg.eigh(within, np.cov(x.T, bias=True))[1][:, :dimensions]


def projected(x, dimensions):
    def distances(u):
        p = projection(x, u, dimensions)
        return squared_distances(x @ p, centers(x, u) @ p)

    return dimensions, distances


def kernel(x, width):
    gram = np.exp(-squared_distances(x, x) / (2 * width**2))

    def distances(u):
        a = u**2 / (u**2).sum(axis=0)
        return 1 - 2 * gram @ a + np.diag(a.T @ gram @ a)

    return 1 - gram.mean(), distances


def membership_step(d, q, strength):
    """u = max(0, (λq + t) / (D + λ)), with each row's t found by bisection."""
    low = -strength * q.max(axis=1, keepdims=True)
    high = low + d.max(axis=1, keepdims=True) + strength
    for _ in range(55):
        t = (low + high) / 2
        u = np.maximum(0, (strength * q + t) / (d + strength))
        too_much = u.sum(axis=1, keepdims=True) > 1
        low, high = np.where(too_much, low, t), np.where(too_much, t, high)
    return u


def membership_step_by_solver(d, q, strength):
    """One row's U step, from a solver that knows nothing of its form."""
    size = d.max() + strength
    return optimize.minimize(
        lambda u: (d @ u**2 + strength * ((u - q) ** 2).sum()) / size,
        np.full(len(d), 1 / len(d)),
        jac=lambda u: 2 * (d * u + strength * (u - q)) / size,
        method="SLSQP",
        bounds=[(0, None)] * len(d),
        constraints=optimize.LinearConstraint(np.ones(len(d)), 1, 1),
        options={"ftol": 1e-16, "maxiter": 1000},
    ).x


def fit(variant, f, u, guidance, iterations):
    """The paper's loop of V, R, Λ and U steps. Returns U and the objective's terms."""
    variance, distances = variant
    strength = guidance * variance
    scales = np.ones((len(u), 1))
    for _ in range(iterations):
        d = distances(u)
        a, _, b = np.linalg.svd(f.T @ (scales * u))
        turned = f @ a @ b
        scales = np.maximum(0, (u * turned).sum(axis=1, keepdims=True))
        u = membership_step(d, scales * turned, strength)
    return u, (d * u**2).sum(), strength * ((u - scales * turned) ** 2).sum()
