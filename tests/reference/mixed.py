"""Weighted fuzzy c-centers, straight from the formulas.

`numbers` is rows × columns with NaN for a blank; `codes` likewise, with -1. A center is a pair: its
means, and a list with the level shares of each category.
"""

import numpy as np
from scipy.stats import chi2_contingency


def column_gaps(numbers, codes, centers):
    """rows × clusters × columns: the unweighted squared distances, 0 for a blank."""
    gaps = np.zeros((len(numbers), len(centers), numbers.shape[1] + codes.shape[1]))
    for k, (means, shares) in enumerate(centers):
        gaps[:, k, : len(means)] = np.nan_to_num((numbers - means) ** 2)
        for j, share in enumerate(shares):
            one_hot = np.eye(len(share))[codes[:, j]]
            gaps[:, k, len(means) + j] = ((one_hot - share) ** 2).sum(axis=1) / 2
            gaps[codes[:, j] < 0, k, len(means) + j] = 0
    return gaps


def group_factors(numbers, codes, balance):
    return np.array([balance] * numbers.shape[1] + [1 - balance] * codes.shape[1])


def memberships(distances, m):
    rows = []
    for row in distances:
        affinities = (row == 0) * 1.0 if row.min() == 0 else (row / row.min()) ** (1 / (1 - m))
        rows.append(affinities / affinities.sum())
    return np.array(rows)


def next_centers(numbers, codes, pulls, modes):
    centers = []
    for pull in pulls.T:
        means = np.array([np.nansum(pull * x) / pull[~np.isnan(x)].sum() for x in numbers.T])
        shares = []
        for column in codes.T:
            totals = np.array([pull[column == level].sum() for level in range(column.max() + 1)])
            shares.append(np.eye(len(totals))[totals.argmax()] if modes else totals / totals.sum())
        centers.append((means, shares))
    return centers


def inverse_rule(dispersions, q):
    powers = dispersions ** (-1 / (q - 1))
    return powers / powers.sum()


def paper_attractors(distances, labels):
    sums = []
    for k in range(distances.shape[1]):
        own = distances[labels == k, k]
        sums.append(sum(own.mean() / d for d in own if d > 0.01 * own.mean()))
    return np.array(sums) / sum(sums)


def learned_balance(numbers, codes, centers, weights, *, m, q, modes):
    balance, count = 0.75, numbers.shape[1]
    for done in range(12):
        multipliers = group_factors(numbers, codes, balance) * weights**q
        pulls = memberships(column_gaps(numbers, codes, centers) @ multipliers, m) ** m
        centers = next_centers(numbers, codes, pulls, modes)
        parts = np.einsum("ik,ikj->j", pulls, column_gaps(numbers, codes, centers)) * weights**q
        wanted = inverse_rule(np.array([parts[:count].sum(), parts[count:].sum()]), q)[0]
        balance += 2 / (done + 4) * (np.clip(wanted, 0.05, 0.95) - balance)
    return balance


def fit(
    numbers,
    codes,
    centers,
    *,
    m,
    q,
    balance,
    iterations,
    weights="equal",
    modes=False,
    attraction=0.0,
    attractors=None,
):
    """`weights` is "equal", "published" or proportions; a `balance` of None is learned."""
    w = np.ones(numbers.shape[1] + codes.shape[1]) if isinstance(weights, str) else weights
    w, learning = w / w.sum(), isinstance(weights, str) and weights == "published"
    alpha = np.ones(len(centers)) if attractors is None else attractors
    alpha = alpha / alpha.sum()
    if balance is None:
        balance = learned_balance(numbers, codes, centers, w, m=m, q=q, modes=modes)
    groups = group_factors(numbers, codes, balance)

    def distances():
        return column_gaps(numbers, codes, centers) @ (groups * w**q)

    def step(move=True):
        nonlocal centers, w
        pulls = memberships(alpha * distances(), m) ** m
        objective = (alpha * pulls * distances()).sum()
        if move:
            centers = next_centers(numbers, codes, pulls, modes)
        if learning:
            gaps = column_gaps(numbers, codes, centers)
            w = inverse_rule(groups * np.einsum("ik,ikj->j", alpha * pulls, gaps), q)
        return objective

    step(move=False)
    for done in range(12 if attraction else 0):
        wanted = paper_attractors(distances(), (alpha * distances()).argmin(axis=1)) ** attraction
        damping = 2 / (done + 4)
        alpha = alpha ** (1 - damping) * wanted**damping
        alpha /= alpha.sum()
        step()
    objectives = [step() for _ in range(iterations)]
    u = memberships(alpha * distances(), m)
    return {
        "centers": np.array([np.concatenate([means, *shares]) for means, shares in centers]),
        "memberships": u,
        "weights": w,
        "balance": balance,
        "attractors": alpha,
        "objectives": objectives,
        "objective": (alpha * u**m * distances()).sum(),
    }


def strength(x, y):
    """r², η² or Cramér's V², less what chance adds. Integer columns are categories."""
    x, y = sorted([x, y], key=lambda column: column.dtype.kind)
    filled = np.all([c >= 0 if c.dtype.kind == "i" else ~np.isnan(c) for c in (x, y)], axis=0)
    x, y, rows = x[filled], y[filled], filled.sum()
    if y.dtype.kind == "f":
        return np.corrcoef(x, y)[0, 1] ** 2 - 1 / (rows - 1)
    if x.dtype.kind == "f":
        explained = np.var([x[y == level].mean() for level in y]) / x.var()
        return explained - (len(set(y)) - 1) / (rows - 1)
    table = np.array([[((x == a) & (y == b)).sum() for b in set(y)] for a in set(x)])
    test = chi2_contingency(table, correction=False)
    return (test.statistic / rows - test.dof / (rows - 1)) / (min(table.shape) - 1)
