"""How strongly each column is related to the others, beyond chance.

A pair's strength is r² for two numbers, η² for a number and a category, and Cramér's V² for two
categories, on the rows where both are filled in. All three lie in [0, 1], and chance adds a known
amount to each, which is taken off.
"""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.points import BLANK_CODE, Points

# Further out than this many standard deviations, a few rows could make up a correlation.
_CLIP = 2.5
# Rare levels are pooled: they would meet by chance, and their tables would dwarf the rows.
_MOST_LEVELS = 32
_LEAST_LEVEL_ROWS = 3
# Cells to compare in all. A table too wide for every pair gives each column fewer partners.
_BUDGET = 200_000_000
_FEWEST_PARTNERS = 16
# Standard errors by which a single pair must exceed chance to be believed.
_CONVINCING = 3.0


class Associations(NamedTuple):
    """A figure for each column: the numbers, then the categories."""

    total: Floats  # The sum of its strengths.
    variance: Floats  # Of that sum, if the column were unrelated to all others.
    strongest: Floats  # What is beyond doubt of its greatest strength.
    copies: Floats  # The sum of its squared strengths: about how many columns repeat it.


def partner_count(rows: int, columns: int) -> int:
    """How many pairs to compare for each column; half the columns covers every pair."""
    return min(columns // 2, max(_FEWEST_PARTNERS, _BUDGET // (rows * columns)))


def associations(sample: Points, rng: np.random.Generator) -> Associations:
    count = sample.dimensions + len(sample.codes)
    partners = partner_count(sample.rows, count)
    order = np.arange(count) if partners == count // 2 else rng.permutation(count)
    found = Associations(*np.zeros((4, count)))
    _compare_columns(sample, order, partners, found)
    return found


@kernel
def _compare_columns(sample: Points, order: Indices, partners: int, found: Associations) -> None:
    """Put the columns in a ring, and compare each with the next `partners`."""
    numbers, count = len(sample.columns), len(order)
    scores, seen = _standard_scores(sample)
    codes, levels = _pooled_codes(sample)
    table = np.empty((_MOST_LEVELS + 1, _MOST_LEVELS + 1))
    for step in range(1, partners + 1):
        # Half-way round the ring, each pair would come up twice.
        for position in range(step if 2 * step == count else count):
            one, other = order[position], order[(position + step) % count]
            a, b = min(one, other), max(one, other)
            if b < numbers:
                pair = _two_numbers(scores[a], seen[a], scores[b], seen[b])
            elif a < numbers:
                j = b - numbers
                pair = _number_and_category(scores[a], seen[a], codes[j], levels[j], table)
            else:
                i, j = a - numbers, b - numbers
                pair = _two_categories(codes[i], levels[i], codes[j], levels[j], table)
            _record(pair, a, b, found)


class _Pair(NamedTuple):
    shared: float  # The sum of the squared canonical correlations: χ² over the rows.
    rows: float
    freedoms: tuple[int, int]


@subroutine
def _record(pair: _Pair, a: int, b: int, found: Associations) -> None:
    most = min(pair.freedoms)
    if most < 1 or pair.rows < 3:
        return
    chance = pair.freedoms[0] * pair.freedoms[1] / (pair.rows - 1)
    strength = (pair.shared - chance) / most
    variance = 2 * chance / pair.rows / (most * most)
    for j in (a, b):
        found.total[j] += strength
        found.variance[j] += variance
        found.strongest[j] = max(found.strongest[j], strength - _CONVINCING * np.sqrt(variance))
        found.copies[j] += max(strength, 0.0) * strength


@subroutine
def _two_numbers(x: Floats, x_seen: Floats, y: Floats, y_seen: Floats) -> _Pair:
    rows = sum_x = sum_y = xx = yy = xy = 0.0
    for i in range(len(x)):
        rows += x_seen[i] * y_seen[i]
        sum_x += x[i] * y_seen[i]
        sum_y += y[i] * x_seen[i]
        xx += x[i] * x[i] * y_seen[i]
        yy += y[i] * y[i] * x_seen[i]
        xy += x[i] * y[i]
    spread_x, spread_y = xx - sum_x * sum_x / rows, yy - sum_y * sum_y / rows
    product = xy - sum_x * sum_y / rows
    freedoms = _freedom(spread_x, xx), _freedom(spread_y, yy)
    return _Pair(product * product / (spread_x * spread_y), rows, freedoms)


@subroutine
def _number_and_category(
    x: Floats, seen: Floats, codes: Codes, levels: int, table: Floats
) -> _Pair:
    counts, sums = table[0], table[1]
    for level in range(levels + 1):
        counts[level] = sums[level] = 0.0
    squares = 0.0
    for i in range(len(x)):
        counts[codes[i]] += seen[i]
        sums[codes[i]] += x[i]
        squares += x[i] * x[i] if codes[i] < levels else 0.0
    rows = total = between = 0.0
    present = 0
    for level in range(levels):
        if counts[level] > 0:
            rows += counts[level]
            total += sums[level]
            between += sums[level] * sums[level] / counts[level]
            present += 1
    of_mean = total * total / rows
    freedoms = _freedom(squares - of_mean, squares), present - 1
    return _Pair((between - of_mean) / (squares - of_mean), rows, freedoms)


@subroutine
def _two_categories(one: Codes, height: int, other: Codes, width: int, table: Floats) -> _Pair:
    for a in range(height + 1):
        for b in range(width + 1):
            table[a, b] = 0.0
    for i in range(len(one)):
        table[one[i], other[i]] += 1.0
    # The last row and column counted the blanks; they now take the margins.
    rows, across, down = 0.0, 0, 0
    for a in range(height):
        table[a, width] = table[a, :width].sum()
        rows += table[a, width]
        down += table[a, width] > 0
    shared = -1.0
    for b in range(width):
        margin = 0.0
        for a in range(height):
            margin += table[a, b]
        across += margin > 0
        for a in range(height):
            if table[a, b] > 0:
                shared += table[a, b] * table[a, b] / (table[a, width] * margin)
    return _Pair(shared, rows, (down - 1, across - 1))


@subroutine
def _freedom(spread: float, squares: float) -> int:
    """1 for a number that varies by more than rounding, else 0."""
    return 1 if spread > 1e-9 * squares else 0


@subroutine
def _standard_scores(sample: Points) -> tuple[Floats, Floats]:
    """Each number's clipped standard scores, and 1 where it is filled in. Both are 0 if blank."""
    shape = len(sample.columns), sample.values.shape[1]
    scores, seen = np.zeros(shape), np.zeros(shape)
    for j in range(len(scores)):
        values, line = sample.values[sample.columns[j]], scores[j]
        rows = total = squares = 0.0
        for i in range(len(line)):
            if not np.isnan(values[i]):
                line[i], seen[j, i] = (values[i] - sample.offset[j]) * sample.factor[j], 1.0
                rows += 1.0
                total += line[i]
        for i in range(len(line)):
            line[i] = (line[i] - total / max(rows, 1.0)) * seen[j, i]
            squares += line[i] * line[i]
        factor = np.sqrt(rows / squares) if squares > 0 else 0.0
        for i in range(len(line)):
            line[i] = min(max(line[i] * factor, -_CLIP), _CLIP)
    return scores, seen


@subroutine
def _pooled_codes(sample: Points) -> tuple[Codes, Codes]:
    """Codes with the rare levels pooled, and how many levels are left. Blanks come after those."""
    codes, levels = np.empty_like(sample.codes), np.empty(len(sample.codes), np.int32)
    for j in range(len(codes)):
        counts = np.zeros(sample.level_starts[j + 1] - sample.level_starts[j], np.int32)
        for code in sample.codes[j]:
            if code > BLANK_CODE:
                counts[code] += 1
        pooled, kept = np.zeros(len(counts), np.int32), 1
        while kept < _MOST_LEVELS and len(counts) and counts.max() >= _LEAST_LEVEL_ROWS:
            commonest = counts.argmax()
            pooled[commonest], counts[commonest] = kept, 0
            kept += 1
        levels[j] = kept
        for i, code in enumerate(sample.codes[j]):
            codes[j, i] = pooled[code] if code > BLANK_CODE else kept
    return codes, levels
