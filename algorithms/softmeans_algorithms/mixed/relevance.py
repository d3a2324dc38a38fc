"""The default feature weights: each column counts by its ratio of signal to noise.

A column's signal is the share of its variance that groups explain. Columns that follow the same
groups are related to each other, so that share is estimated as factor analysis estimates a
communality, from triads of correlations (Spearman, 1927). It never sees a partition, so a column
cannot take over the clusters and then be rewarded for agreeing with them.
"""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.sampling import unweighted_sample
from softmeans_algorithms.core.scales import fit_spreads
from softmeans_algorithms.mixed.association import MOST_LEVELS, associations

_SAMPLE_ROWS = 2048
# A table with more numbers and levels than this is dealt into blocks, which are weighed apart.
_BLOCK_LINES = 512
# A correlation to this power is how far a column is another's copy: 0.92 at 0.99, 0.06 at 0.7.
_COPY_POWER = 8
# Where no column shows this much signal, the categories share the rest: each is groups in itself.
_PRESUMED_SIGNAL = 0.3
_MOST_SIGNAL = 0.9  # Or a column without noise would be the only one to count.
# A signal this many times what chance gives is half believed, and belief rises with this power.
_DOUBT, _STEEPNESS = 3, 4


def relevance(points: Points) -> Floats:
    """A multiplier in (0, 1] for each column's squared distance: numbers, then categories."""
    sample = unweighted_sample(points, _SAMPLE_ROWS)
    numbers, codes = sample.numbers().T, sample.codes
    if (columns := len(numbers) + len(codes)) == 1:
        return np.ones(1)
    found, blocks = np.empty((3, columns)), -(-_lines(points) // _BLOCK_LINES)
    strongest = 0.0
    for first in range(blocks):
        first_code = (first - len(numbers)) % blocks
        strengths = associations(numbers[first::blocks], codes[first_code::blocks])
        strongest = max(strongest, np.triu(strengths, 1).max())
        found[:, first::blocks] = _communalities(strengths, sample.rows)
    signal, chance, copies = found

    signal[len(numbers) :] += max(_PRESUMED_SIGNAL - signal.max(), 0) / max(len(codes), 1)
    # A number whose values fall into groups shows its signal by itself.
    spreads = fit_spreads(np.sort(np.ascontiguousarray(numbers)))
    own = 1 - (spreads.spread / spreads.deviation) ** 2
    signal[: len(numbers)] = np.fmax(signal[: len(numbers)], own)

    signal = np.minimum(signal, _MOST_SIGNAL)
    belief = 1 / (1 + (_DOUBT * chance / signal) ** _STEEPNESS)
    # Chance is no mark against a column where it could have made even the strongest tie.
    belief = np.maximum(belief, min(columns**2 * np.exp(-sample.rows * strongest / 2), 1))
    ratios = np.sqrt(signal / (1 - signal)) * belief / copies
    return np.asarray(ratios / ratios.max())


def comparisons(points: Points) -> int:
    """How many pairs of cells `relevance` multiplies."""
    lines = _lines(points)
    return min(points.rows, _SAMPLE_ROWS) * lines * min(lines, _BLOCK_LINES)


def _lines(points: Points) -> int:
    return points.dimensions + int(np.diff(points.level_starts).clip(1, MOST_LEVELS).sum())


def _communalities(strengths: Floats, rows: int) -> tuple[Floats, Floats, Floats]:
    """For each column its signal, the signal that noise would show, and its count of copies.

    Column j's is Σ r_jk r_jl r_kl / Σ r_kl² over pairs of other columns. It takes three to agree,
    so two that only restate each other show little. Copies have one vote between them.
    """
    correlations = np.sqrt(strengths + 1 / rows)  # None is known to be under its standard error.
    np.fill_diagonal(correlations, 0)
    copies = 1 + (correlations**_COPY_POWER).sum(axis=1)
    votes = correlations / copies
    triads = (votes @ votes * correlations).sum(axis=1)
    squares = (votes * correlations).sum(axis=1) / copies
    estimates = triads / (squares.sum() - 2 * squares) if len(copies) > 2 else 1
    chance = (votes.sum(axis=1) / copies).sum() / squares.sum() / rows
    return np.minimum(estimates, correlations.max(axis=1)), np.full(len(copies), chance), copies
