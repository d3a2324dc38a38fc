"""How strongly each two columns are related, beyond chance.

A pair's strength is r² for two numbers, η² for a number and a category, and Cramér's V² for two
categories. Each is a sum of squared products of standardised lines, one for a number and one for
each level of a category, as in the factor analysis of mixed data (Pagès, 2004).
"""

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.points import BLANK_CODE

# Rare levels are pooled: they would meet by chance, and each costs as much as a column.
MOST_LEVELS, _LEAST_LEVEL_ROWS = 12, 3


def associations(numbers: Floats, codes: Codes) -> Floats:
    """A square matrix of strengths from 0 to 1, for the lines of numbers and then of codes."""
    filled = np.vstack([~np.isnan(numbers), codes > BLANK_CODE])
    pooled, levels = _pooled(codes)
    sizes = np.append(np.ones(len(numbers), np.intp), levels)
    owners, starts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes

    lines = np.zeros((len(owners), filled.shape[1]))
    of_numbers, of_levels = np.split(lines, [len(numbers)])
    np.copyto(of_numbers, numbers, where=filled[: len(numbers)])
    np.put_along_axis(of_levels, pooled + starts[len(numbers) :, None] - len(numbers), 1, axis=0)
    if filled.all():
        together = np.full((len(sizes), len(sizes)), float(lines.shape[1]))
        means = lines.mean(axis=1)
        lines -= means[:, None]
    else:  # A blank adds nothing to any product.
        together = np.maximum((ones := filled.astype(np.float64)) @ ones.T, 1)
        lines *= filled[owners]
        means = lines.sum(axis=1) / together.diagonal()[owners]
        lines -= means[:, None]
        lines *= filled[owners]

    products = lines @ lines.T
    # A number is measured by its variance, and a level by its share, as in the χ² statistic.
    scales = np.where(owners < len(numbers), products.diagonal() / together[owners, owners], means)
    roots = np.sqrt(np.where(scales > 0, scales, 1))
    squares = (products / roots / roots[:, None]) ** 2
    shared = np.add.reduceat(np.add.reduceat(squares, starts), starts, axis=1) / together**2
    freedoms = np.maximum(sizes - 1, 1)
    chance = np.outer(freedoms, freedoms) / np.maximum(together - 1, 1)
    strengths: Floats = ((shared - chance) / np.minimum.outer(freedoms, freedoms)).clip(0, 1)
    return strengths


def _pooled(codes: Codes) -> tuple[Indices, Indices]:
    """Codes from the commonest level, with the rare ones as one; and how many levels each has."""
    pooled, levels = np.empty(codes.shape, np.intp), np.empty(len(codes), np.intp)
    for j, column in enumerate(codes):
        counts = np.bincount(column - BLANK_CODE, minlength=2)[1:]
        common = (-counts).argsort(kind="stable")[: MOST_LEVELS - 1]
        common = common[counts[common] >= _LEAST_LEVEL_ROWS]
        levels[j] = max(min(len(common) + 1, int(np.count_nonzero(counts))), 1)
        ranks = np.full(len(counts), levels[j] - 1)
        ranks[common] = np.arange(len(common))
        pooled[j] = ranks[column]
    return pooled, levels
