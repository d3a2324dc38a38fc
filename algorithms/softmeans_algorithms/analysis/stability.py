"""Measures how well each cluster survives resampling: clusterwise Jaccard (Hennig, 2007)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import sample_rows
from softmeans_algorithms.core.results import FitError, Notice

Refit: TypeAlias = Callable[[Indices, int], Codes]
"""Given some rows and a seed, the labels that a fresh fit of those rows alone gives them."""

DEFAULT_RESAMPLES = 20
DISSOLVED = 0.5
RECOVERED = 0.75
_MOST_ROWS = 5000


@dataclass(frozen=True)
class Stability:
    """For each cluster, over the resamples that held any of its rows; NaN if none did."""

    resamples: int
    rows: int
    jaccard: Floats  # The mean similarity to the most similar refitted cluster.
    recovered: Floats  # The share of resamples with a similarity above RECOVERED.
    dissolved: Floats  # The share with a similarity of DISSOLVED or less.
    notices: tuple[Notice, ...]


def stability(
    labels: Codes, clusters: int, refit: Refit, resamples: int, seed: int, monitor: Monitor
) -> Stability:
    """Refit random halves of the rows, and look for each cluster in each refit.

    Halves vary as much as bootstrap samples do, without the repeated rows that would mislead a
    neighbour graph.
    """
    rows = len(labels)
    size = min(max(rows // 2, clusters), _MOST_ROWS, rows)
    rng = np.random.default_rng(seed)
    similarities: list[Floats] = []
    while len(similarities) < resamples and not monitor.out_of_time:
        monitor.report("resampling", len(similarities))
        chosen = sample_rows(rows, size, rng)
        try:
            refitted = refit(chosen, int(rng.integers(2**31)))
        except FitError:  # Too few distinct rows are left to hold the clusters: none survives.
            refitted = np.full(size, -1, np.int32)
        similarities.append(_best_jaccard(labels[chosen], refitted, clusters))

    table = np.reshape(similarities, (-1, clusters))
    present = np.isfinite(table).sum(axis=0)
    with np.errstate(invalid="ignore"):
        jaccard = np.nansum(table, axis=0) / present
        recovered = (table > RECOVERED).sum(axis=0) / present
        dissolved = (table <= DISSOLVED).sum(axis=0) / present
    notices = _notices(jaccard, len(table), resamples)
    return Stability(len(table), size, jaccard, recovered, dissolved, notices)


def _best_jaccard(original: Codes, refitted: Codes, clusters: int) -> Floats:
    # Row and column 0 hold the rows that are in no cluster.
    shared = np.zeros((clusters + 1, clusters + 1))
    np.add.at(shared, (np.maximum(original, -1) + 1, np.maximum(refitted, -1) + 1), 1)
    sizes = shared.sum(axis=1)
    either = sizes[:, None] + shared.sum(axis=0) - shared
    best = (shared / np.maximum(either, 1))[1:, 1:].max(axis=1)
    return np.where(sizes[1:] > 0, best, np.nan)


def _notices(jaccard: Floats, done: int, wanted: int) -> tuple[Notice, ...]:
    notices = []
    if unstable := np.flatnonzero(jaccard < RECOVERED).tolist():
        message = (
            f"These clusters do not come back reliably when the rows are resampled (mean Jaccard "
            f"similarity below {RECOVERED}): {', '.join(map(str, unstable))}. "
            "Try another number of clusters before relying on them."
        )
        notices.append(Notice("unstable_clusters", message))
    if done < wanted:
        message = f"The time limit allowed only {done} of the {wanted} resamples for stability."
        notices.append(Notice("stability_cut_short", message))
    return tuple(notices)
