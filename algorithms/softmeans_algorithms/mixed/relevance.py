"""The default feature weights, from each column's associations and its multimodality.

Columns that follow the same groups are related to each other, and noise is related to nothing.
Relevance is measured before the fit and never sees a partition, so a column cannot take over the
clusters and then be rewarded for agreeing with them.
"""

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.sampling import unweighted_sample
from softmeans_algorithms.mixed.association import Associations, associations, partner_count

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
# The multimodality at which a number begins to count as grouped, and counts in full.
_SHALLOW, _DEEP = 0.02, 0.27
# What a multimodal column keeps of its credit when others are confirmed and it is not.
_UNCONFIRMED_SHARE = 0.1
# Categories are groups in themselves. They share this credit, until some tie reaches that strength.
_CATEGORY_CREDIT = 0.2
_NOTICEABLE = 0.02
# Every column keeps this share of the greatest relevance.
_FLOOR = 0.01

# The share of rows left out at each end, so that outliers do not widen the histogram.
_TAIL = 0.02
_FEWEST_BINS, _MOST_BINS = 6, 32
# The root of a count has a standard error of ½, so this lowers each peak by three of them.
_PEAK_MARGIN = 1.5


def relevance(points: Points, seed: int) -> Floats:
    """A multiplier in (0, 1] for each column's squared distance: numbers, then categories."""
    rng = np.random.default_rng(seed)
    sample = unweighted_sample(points, _SAMPLE_ROWS)
    found = associations(sample, rng)
    firmness = np.minimum(found.strongest / _FIRM, 1)
    evidence = _shared_evidence(found, firmness) + _own_evidence(sample, found, firmness)
    evidence /= 1 + found.copies
    scaled: Floats = _FLOOR + (1 - _FLOOR) * evidence / evidence.max()
    return scaled


def comparisons(points: Points) -> int:
    """How many pairs of cells `relevance` looks at."""
    rows, columns = min(points.rows, _SAMPLE_ROWS), points.dimensions + len(points.codes)
    return rows * columns * partner_count(rows, columns)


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
    grouped = np.minimum(np.maximum(multimodality(sample) - _SHALLOW, 0) / (_DEEP - _SHALLOW), 1)
    rival = (grouped * firmness[:numbers]).max(initial=0)
    unconfirmed = 1 - (1 - _UNCONFIRMED_SHARE) * rival
    credit[:numbers] = grouped * np.maximum(firmness[:numbers], unconfirmed)
    return credit


def multimodality(sample: Points) -> Floats:
    """For each number, the share of mass that must be added to make its histogram unimodal.

    It is 0 for one peak, however skewed, and about 0.4 for two that lie eight deviations apart.
    """
    ordered = sample.values[sample.columns]
    ordered.sort()
    return _dip_shares(ordered)


@kernel
def _dip_shares(ordered: Floats) -> Floats:
    shares = np.zeros(len(ordered))
    for j, values in enumerate(ordered):
        rows = len(values)
        while rows and np.isnan(values[rows - 1]):
            rows -= 1
        if rows and values[0] < values[rows - 1]:
            dips = _dip_mass(_histogram(values[:rows]))
            shares[j] = dips / (dips + rows)
    return shares


@subroutine
def _histogram(ordered: Floats) -> Floats:
    """Counts in even bins. Tied rows are spread half-way to the next values on each side.

    Otherwise whole numbers and rounded prices would show a dip between every two values.
    """
    rows = len(ordered)
    knots, below = np.empty(rows + 1), np.empty(rows + 1)
    last = 0
    for i in range(1, rows):
        if ordered[i] > ordered[i - 1]:
            last += 1
            knots[last], below[last] = ordered[i - 1] / 2 + ordered[i] / 2, i
    knots[0], below[0] = ordered[0] - (knots[1] - ordered[0]), 0
    knots[last + 1], below[last + 1] = ordered[-1] + (ordered[-1] - knots[last]), rows
    knots, below = knots[: last + 2], below[: last + 2]
    low = _interpolate(_TAIL * rows, below, knots)
    high = _interpolate((1 - _TAIL) * rows, below, knots)
    counts = np.empty(min(max(int(np.sqrt(rows)), _FEWEST_BINS), _MOST_BINS))
    counted = _TAIL * rows
    for b in range(len(counts)):
        reached = _interpolate(low + (high - low) * (b + 1) / len(counts), knots, below)
        counts[b], counted = max(reached - counted, 0.0), reached
    return counts


@subroutine
def _interpolate(x: float, xs: Floats, ys: Floats) -> float:
    """`np.interp` for one point; numba takes seconds to compile the original."""
    left, right = 0, len(xs) - 1
    while right - left > 1:
        middle = (left + right) // 2
        left, right = (middle, right) if xs[middle] <= x else (left, middle)
    along = (x - xs[left]) / (xs[right] - xs[left]) if xs[right] > xs[left] else 0.0
    return float(ys[left] + along * (ys[right] - ys[left]))


@subroutine
def _dip_mass(counts: Floats) -> float:
    dips = 0.0
    for b in range(1, len(counts) - 1):
        rim = min(counts[:b].max(), counts[b + 1 :].max())
        level = max(np.sqrt(rim) - _PEAK_MARGIN, 0.0)
        dips += max(level * level - counts[b], 0.0)
    return dips
