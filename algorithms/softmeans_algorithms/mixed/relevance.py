"""The default weighting: how much each column is likely to say about the clusters.

Columns that follow the same groups are related to each other, and noise is related to nothing.
Relevance is measured before the fit and never sees a partition, so a column cannot take over the
clusters and then be rewarded for agreeing with them.
"""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points, rows_by_weight
from softmeans_algorithms.mixed.association import Associations, associations, reach_for
from softmeans_algorithms.mixed.valleys import valleys

_SAMPLE_ROWS = 3000
# Differences between columns are trusted once their variance is this many times that of chance.
_TRUSTED_VARIANCE = 1.5
# Nor are they trusted until some total is this many standard errors; fully, at twice as many.
_CLEAR = 3.0
# Standard errors taken off each column's total.
_DOUBT = 2.0
# A tie of this strength is firm: it confirms that a column is not noise.
_FIRM = 0.15
# The share of a column's strongest tie, if firm, that is put down to one restating the other.
_RESTATED = 0.85
# Flooded shares at which a number begins to count as grouped, and counts in full.
_SHALLOW, _DEEP = 0.02, 0.27
# What unconfirmed valleys keep of their credit beside confirmed ones.
_UNCONFIRMED_SHARE = 0.1
# Categories are groups in themselves. They share this credit, until some tie reaches that strength.
_CATEGORY_CREDIT = 0.2
_NOTICEABLE = 0.02
# Every column keeps this share of the greatest relevance.
_FLOOR = 0.01


def relevance(points: Points, seed: int) -> Floats:
    """A multiplier in (0, 1] for each column's squared distance: numbers, then categories."""
    rng = np.random.default_rng(seed)
    sample = _unweighted_sample(points, rng)
    found = associations(sample, rng)
    firmness = np.minimum(found.strongest / _FIRM, 1)
    evidence = _shared_evidence(found, firmness) + _own_evidence(sample, found, firmness)
    evidence /= 1 + found.copies
    scaled: Floats = _FLOOR + (1 - _FLOOR) * evidence / evidence.max()
    return scaled


def is_crossed(points: Points, seed: int) -> bool:
    """Whether the only groups are the combinations of several unrelated categories.

    Each combination is a tight lump, which a search for the number of clusters takes for real.
    """
    if len(points.codes) < 2:
        return False
    rng = np.random.default_rng(seed)
    sample = _unweighted_sample(points, rng)
    found = associations(sample, rng)
    # Each pair is in two columns' totals, which doubles the variance of their sum.
    overall = found.total.sum() > _CLEAR * np.sqrt(2 * found.variance.sum())
    somewhere = (found.total > 2 * _CLEAR * np.sqrt(found.variance)).any()
    return not (overall or somewhere or (valleys(sample) > _SHALLOW).any())


def comparisons(points: Points) -> int:
    """How many pairs of cells `relevance` looks at."""
    rows, columns = min(points.rows, _SAMPLE_ROWS), points.dimensions + len(points.codes)
    return rows * columns * reach_for(rows, columns)


def _shared_evidence(found: Associations, firmness: Floats) -> Floats:
    """Credit for being related to other columns. It is above 0, and even where nothing is clear."""
    errors = np.sqrt(found.variance) + 1e-9
    # Where every column says as little as the next, their totals differ by chance alone. Shrinking
    # them to their mean, as James and Stein do, keeps that from becoming uneven weights.
    mean = found.total.mean()
    excess = found.total - mean
    observed, expected = excess @ excess, _TRUSTED_VARIANCE * found.variance.sum()
    trust = 1 - expected / observed if observed > expected else 0.0
    trust *= min(max((found.total / errors).max() / _CLEAR - 1, 0), 1)
    total = mean + trust * (excess - _DOUBT * errors)
    total -= _RESTATED * firmness * np.minimum(found.strongest, np.maximum(total, 0))
    # A rounded corner in place of max(total, 0) keeps the faintest columns in order.
    evidence: Floats = (total + np.hypot(total, errors.mean())) / 2
    return evidence


def _own_evidence(sample: Points, found: Associations, firmness: Floats) -> Floats:
    """Credit for columns that may carry clusters alone."""
    numbers = sample.dimensions
    credit = np.empty(len(firmness))
    unrelated = max(1 - found.strongest.max() / _NOTICEABLE, 0)
    credit[numbers:] = _CATEGORY_CREDIT * unrelated / max(len(sample.codes), 1)
    grouped = np.minimum(np.maximum(valleys(sample) - _SHALLOW, 0) / (_DEEP - _SHALLOW), 1)
    rival = (grouped * firmness[:numbers]).max(initial=0)
    unconfirmed = 1 - (1 - _UNCONFIRMED_SHARE) * rival
    credit[:numbers] = grouped * np.maximum(firmness[:numbers], unconfirmed)
    return credit


def _unweighted_sample(points: Points, rng: np.random.Generator) -> Points:
    """Rows in proportion to their weights; a few whole weights repeat their rows exactly."""
    weights = points.weights
    if not len(weights):
        return points.sample(_SAMPLE_ROWS, rng)
    size = weights.sum()
    if size > _SAMPLE_ROWS or (weights % 1).any():
        # No more rows than the weights are worth, or repeats would pass for evidence.
        shares = weights / size
        size = min(_SAMPLE_ROWS, 1 / (shares @ shares))
    return points.take(rows_by_weight(weights, round(size), rng))._replace(weights=np.empty(0))
