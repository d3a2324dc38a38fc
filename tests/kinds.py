"""Seeded tables whose groups anyone can see, one generator for each way that a table can hide them.

Each takes a random generator and returns the rows and each row's group. Sizes, counts, units and
directions are drawn afresh, so that no rule can pass by suiting one table.
"""

import numpy as np
import polars as pl

KINDS = {}


def kind(make):
    KINDS[make.__name__.replace("_", " ")] = make
    return make


def _groups(rng, count=None, rows=None, shares=None):
    rows = rows or rng.choice([300, 600, 1000, 1500])
    shares = rng.uniform(1, 2, count or rng.integers(3, 7)) if shares is None else np.array(shares)
    sizes = np.round(rows * shares / shares.sum()).astype(int)
    return rng.permutation(np.arange(len(sizes)).repeat(sizes))


def _centers(rng, count, columns, gap):
    """Random centers, of which the nearest two are `gap` apart and no two are far beyond that."""
    tries = rng.normal(size=(20, count, columns))
    gaps = np.linalg.norm(tries[:, None] - tries[:, :, None], axis=3)
    nearest = np.where(gaps > 0, gaps, np.inf).min(axis=(1, 2))
    best = (nearest / gaps.max(axis=(1, 2))).argmax()
    return tries[best] * gap / nearest[best]


def _blobs(rng, truth, columns=None, gap=None):
    columns, gap = columns or rng.integers(2, 9), gap or rng.uniform(6.5, 10)
    centers = _centers(rng, truth.max() + 1, columns, gap)
    return centers[truth] + rng.normal(size=(len(truth), columns))


def _in_any_units(rng, rows):
    columns = rows.shape[1]
    return (rows + rng.uniform(-20, 50, columns)) * 10 ** rng.uniform(-2, 3, columns)


def _turned(rng, rows):
    return rows @ np.linalg.qr(rng.normal(size=(rows.shape[1],) * 2)).Q


def _beside(rng, rows, others):
    return rng.permutation(np.hstack([rows, others]), axis=1)


def _unit_length(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@kind
def round_groups(rng):
    truth = _groups(rng)
    return _in_any_units(rng, _blobs(rng, truth)), truth


@kind
def many_groups(rng):
    truth = _groups(rng, rng.integers(10, 30), 2000)
    return _in_any_units(rng, _blobs(rng, truth)), truth


@kind
def groups_in_a_row(rng):
    truth = _groups(rng)
    rows = rng.normal(size=(len(truth), rng.integers(2, 7)))
    rows[:, 0] += rng.uniform(7, 12) * truth
    return _in_any_units(rng, rows), truth


@kind
def one_column(rng):
    truth = _groups(rng)
    return (rng.normal(size=len(truth)) + rng.uniform(7, 12) * truth)[:, None], truth


@kind
def money(rng):
    truth = _groups(rng, rng.integers(3, 5))
    logs = _blobs(rng, truth, rng.integers(2, 6)) * rng.uniform(0.2, 0.4)
    return np.exp(logs + rng.uniform(4, 7, logs.shape[1])).round(2), truth


@kind
def noise_columns(rng):
    truth = _groups(rng, rng.integers(3, 6), rng.choice([600, 1000, 1500]))
    noise = rng.normal(size=(len(truth), 25))
    return _in_any_units(rng, _beside(rng, _blobs(rng, truth, 3), noise)), truth


@kind
def skewed_and_flat_noise_columns(rng):
    truth = _groups(rng)
    noise = np.hstack([rng.random((len(truth), 3)), rng.lognormal(size=(len(truth), 3))])
    return _in_any_units(rng, _beside(rng, _blobs(rng, truth, 3), noise)), truth


@kind
def one_quantity_repeated(rng):
    truth = _groups(rng)
    copies = rng.normal(size=(len(truth), 1)) + 0.1 * rng.normal(size=(len(truth), 8))
    rows = _beside(rng, _blobs(rng, truth, rng.integers(2, 4)), copies)
    return _in_any_units(rng, rows), truth


@kind
def long_parallel_groups(rng):
    truth = _groups(rng, rng.integers(2, 5), rng.choice([600, 1000]))
    rows = rng.normal(size=(len(truth), rng.integers(2, 6)))
    rows[:, 0] *= rng.uniform(8, 20)
    rows[:, 1] += rng.uniform(7, 10) * truth
    return _in_any_units(rng, _turned(rng, rows)), truth


@kind
def groups_of_their_own_shapes(rng):
    truth, columns = _groups(rng, rng.integers(3, 6)), rng.integers(2, 6)
    rows = _centers(rng, truth.max() + 1, columns, 16)[truth]
    for group in range(truth.max() + 1):
        cloud = rng.normal(size=((truth == group).sum(), columns)) * np.geomspace(3, 0.4, columns)
        rows[truth == group] += _turned(rng, cloud)
    return _in_any_units(rng, rows), truth


@kind
def tight_groups_beside_a_wide_one(rng):
    truth, columns = _groups(rng, rng.integers(3, 5)), rng.integers(2, 5)
    wide = rng.uniform(4, 8)
    centers = np.vstack([np.zeros(columns), _centers(rng, truth.max(), columns, 8)])
    centers[1:, 0] += 4.5 * wide - centers[1:, 0].min()
    spreads = np.where(truth == 0, wide, 1)[:, None]
    rows = centers[truth] + spreads * rng.normal(size=(len(truth), columns))
    return _in_any_units(rng, _turned(rng, rows)), truth


@kind
def large_and_small_groups(rng):
    truth = _groups(rng, rows=rng.choice([1000, 1500, 3000]), shares=[85, 8, 5, 2])
    return _in_any_units(rng, _blobs(rng, truth, gap=rng.uniform(8, 11))), truth


@kind
def flat_topped_groups(rng):
    truth, columns = _groups(rng), rng.integers(2, 5)
    rows = _centers(rng, truth.max() + 1, columns, 8)[truth]
    return _in_any_units(rng, rows + rng.uniform(-2, 2, rows.shape)), truth


@kind
def heavy_tailed_groups(rng):
    truth, columns = _groups(rng), rng.integers(2, 7)
    rows = _centers(rng, truth.max() + 1, columns, 12)[truth]
    return _in_any_units(rng, rows + rng.standard_t(3, rows.shape)), truth


@kind
def moons(rng):
    truth = _groups(rng, 2)
    angles = rng.uniform(0, np.pi, len(truth))
    arcs = np.column_stack([np.cos(angles), np.sin(angles)])
    rows = np.where(truth[:, None] == 0, arcs, [1, 0.5] - arcs)
    return _in_any_units(rng, rows + rng.uniform(0.04, 0.08) * rng.normal(size=rows.shape)), truth


@kind
def rings(rng):
    truth = _groups(rng, rng.integers(2, 4), rng.choice([600, 1000, 1500]))
    angles = rng.uniform(0, 2 * np.pi, len(truth))
    radii = 1 + truth + rng.uniform(0.05, 0.1) * rng.normal(size=len(truth))
    return _in_any_units(
        rng, np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
    ), truth


@kind
def word_counts(rng):
    truth, words = _groups(rng, rows=rng.choice([300, 600])), rng.choice([60, 200, 500])
    common = rng.dirichlet(np.full(words, 0.5))
    topics = (common + rng.dirichlet(np.full(words, 0.1), truth.max() + 1)) / 2
    lengths = 20 + rng.lognormal(4, 1, len(truth)).astype(int)
    return rng.multinomial(lengths, topics[truth]).astype(float), truth


@kind
def cells_a_thousand_times_too_large(rng):
    truth = _groups(rng)
    rows, slips = _blobs(rng, truth) + 50, rng.integers(2, 7)
    rows[rng.choice(len(rows), slips), rng.choice(rows.shape[1], slips)] *= 1000
    return rows, truth


@kind
def a_few_far_rows(rng):
    truth = _groups(rng)
    rows = _blobs(rng, truth)
    rows[:3] += 10 ** rng.uniform(1.5, 4, (3, 1)) * rng.normal(size=(3, rows.shape[1]))
    return _in_any_units(rng, rows), truth


@kind
def null_codes(rng):
    truth = _groups(rng)
    rows = _blobs(rng, truth, rng.integers(4, 9), 10) + 50
    return np.where(rng.random(rows.shape) < 0.03, -999, rows), truth


@kind
def flags_that_tell_nothing(rng):
    truth = _groups(rng)
    flags = rng.random((len(truth), 4)) < [0.5, rng.uniform(0.1, 0.5), 0.05, 0.02]
    return _beside(rng, _in_any_units(rng, _blobs(rng, truth)), flags), truth


@kind
def flags_that_tell_all(rng):
    truth = _groups(rng, rng.integers(3, 5))
    patterns = rng.permuted(np.tile(np.arange(truth.max() + 1) % 2, (24, 1)), axis=1).T
    return 1.0 * (patterns[truth] != (rng.random((len(truth), 24)) < 0.05)), truth


@kind
def unit_vectors(rng):
    truth = _groups(rng, rng.integers(4, 13))
    families = rng.normal(size=(3, 256))[np.arange(truth.max() + 1) % 3]
    centers = families + rng.normal(size=families.shape)
    return _unit_length(centers[truth] + 1.5 * rng.normal(size=(len(truth), 256))), truth


@kind
def leading_components(rng):
    """As from LSA: the groups lie in the first few columns, and the rest are ever fainter noise."""
    truth = _groups(rng)
    rows = rng.normal(size=(len(truth), 300)) * np.geomspace(1.2, 0.4, 300)
    rows[:, :6] = _blobs(rng, truth, 6, 7)
    return rows / 100, truth


@kind
def blanks(rng):
    truth = _groups(rng)
    rows = _in_any_units(rng, _blobs(rng, truth, rng.integers(6, 12), 10))
    return np.where(rng.random(rows.shape) < 0.15, np.nan, rows), truth


@kind
def few_rows(rng):
    truth = _groups(rng, rows=36, shares=[1, 1, 1])
    return _in_any_units(rng, _blobs(rng, truth, rng.integers(2, 6), 9)), truth


@kind
def ratings(rng):
    truth, items = _groups(rng, rng.integers(3, 5)), rng.integers(10, 20)
    levels = np.linspace(1.5, 4.5, truth.max() + 1)
    means = rng.permuted(np.tile(levels, (items, 1)), axis=1).T
    return (means[truth] + 0.7 * rng.normal(size=(len(truth), items))).round().clip(1, 5), truth


@kind
def leaning_categories(rng):
    """The numbers part the groups. Categories only lean with them, or tell nothing."""
    truth = _groups(rng)
    frame = pl.DataFrame(_in_any_units(rng, _blobs(rng, truth)), orient="row")
    for name, evenness in (("channel", 0.7), ("plan", 0.7), ("region", 1e6)):
        shares = rng.dirichlet(np.full(rng.integers(2, 6), evenness), truth.max() + 1)
        levels = (rng.random((len(truth), 1)) > shares[truth].cumsum(axis=1)).sum(axis=1)
        frame = frame.with_columns(pl.Series(name, np.array(list("abcdef"))[levels]))
    return frame, truth


def without_groups(rng):
    """Uniform or Gaussian noise, of any shape and slant."""
    shape = rng.choice([50, 200, 1000, 5000]), rng.choice([1, 2, 2, 3, 5, 10, 30])
    style = rng.choice(["uniform", "gaussian", "slanted"])
    rows = rng.random(shape) if style == "uniform" else rng.normal(size=shape)
    return rows @ rng.normal(size=(shape[1],) * 2) if style == "slanted" else rows
