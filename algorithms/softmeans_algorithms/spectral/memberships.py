"""The Λ and U steps. Given the centers and the rotation, each row is a small convex problem:

minimise Σ D_k u_k² + λ ‖u − s·ψ‖² over u on the simplex and s ≥ 0, ψ being the row of FR.
"""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined, kernel

_SETTLED = 1e-14


@kernel
def solve_rows(
    squared: Floats,
    guides: Floats,
    strength: float,
    memberships: Floats,
    scales: Floats,
    terms: Floats,
) -> None:
    """Fill `memberships` and `scales` with the point where alternating the two steps would end.

    `terms` gets each row's two parts of the objective.
    The Λ step is s = u·ψ. As a function of s, the U step makes u·ψ concave and piecewise linear,
    so Newton's method, coming down from s = 1, lands on the answer in at most one step a piece.
    """
    rows, clusters = squared.shape
    give = np.empty(clusters)
    for row in range(rows):
        guide, shares = guides[row], memberships[row]
        for k in range(clusters):
            give[k] = strength / (squared[row, k] + strength)
        scale = 1.0
        for _ in range(clusters + 2):
            membership_step(give, guide, scale, shares)
            scales[row] = scale
            scale = _scale_on_this_piece(give, guide, shares)
            if not scale < scales[row] - _SETTLED:
                break
        distance, mismatch = 0.0, 0.0
        for k in range(clusters):
            distance += squared[row, k] * shares[k] ** 2
            mismatch += (shares[k] - scales[row] * guide[k]) ** 2
        terms[0, row], terms[1, row] = distance, strength * mismatch


@inlined
def membership_step(give: Floats, guide: Floats, scale: float, shares: Floats) -> None:
    """The exact U step: u_k = give_k · max(0, s·ψ_k + t), where give_k = λ / (D_k + λ).

    The t that makes the active entries sum to 1 only falls as entries drop out, so none returns.
    """
    level, active = np.inf, 0
    for _ in range(len(give) + 1):
        total, pull, count = 0.0, 0.0, 0
        for k in range(len(give)):
            if scale * guide[k] + level > 0:
                total, pull, count = total + give[k], pull + give[k] * guide[k], count + 1
        if count == active:
            break
        level, active = (1 - scale * pull) / total, count
    for k in range(len(give)):
        shares[k] = min(1.0, give[k] * max(0.0, scale * guide[k] + level))


@inlined
def _scale_on_this_piece(give: Floats, guide: Floats, shares: Floats) -> float:
    """The s that equals u·ψ, were the same entries of u to stay above 0."""
    total, first, second = 0.0, 0.0, 0.0
    for k in range(len(give)):
        if shares[k] > 0:
            total += give[k]
            first += give[k] * guide[k]
            second += give[k] * guide[k] ** 2
    mean = first / total
    return mean / max(1 - second + first * mean, _SETTLED) if mean > 0 else 0.0
