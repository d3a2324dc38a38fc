"""The tasks that Dask runs on one partition of a table, and how their answers combine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from softmeans.encoding import Blanks, apply_encoding, precedent_of, read_weights, rows_to_keep
from softmeans.library.inputs import Source
from softmeans.library.local import computing, table_of
from softmeans.methods.base import NewRows
from softmeans.methods.registry import METHODS
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.upload import NO_OPTIONS
from softmeans.tables import NO_PRECEDENT, Precedent
from softmeans.tables.statistics import Statistics
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.points import Points, sample_rows
from softmeans_algorithms.core.results import NOISE_LABEL
from softmeans_algorithms.core.sweep import run_sweep
from softmeans_algorithms.core.threads import on_this_thread

Columns = Sequence[str] | None


@contextmanager
def _as_table(partition: Any, columns: Columns, like: Precedent = NO_PRECEDENT) -> Iterator[Table]:
    with computing as settings, on_this_thread():
        yield table_of(Source.of(partition, columns), NO_OPTIONS, settings, like)


class Survey(NamedTuple):
    """A partition's share of the sample, and what a sample alone would miss."""

    rows: Any  # The sampled ones, then the first of each level in `levels`.
    positions: Indices  # Of those rows in the partition.
    levels: list[tuple[str, str]]  # Those that the sample lacks, each with its column.
    sampled_levels: set[tuple[str, str]]
    statistics: dict[str, Floats]  # Of each number column, in the order of `Statistics`.


def survey(partition: Any, columns: Columns, size: int, seed: tuple[int, int]) -> Survey:
    drawn = sample_rows(len(partition), size, np.random.default_rng(seed))
    firsts: dict[tuple[str, str], int] = {}
    statistics, sampled = {}, set()
    with _as_table(partition, columns) as table:
        facts = np.array(table.statistics)
        for column in table.columns:
            if column.is_numeric:
                statistics[column.name] = facts[:, column.slot]
            elif column.storage == "codes":
                codes, named = table.codes[column.slot], [(column.name, n) for n in column.levels]
                sampled |= {named[code] for code in np.unique(codes[drawn]) if code >= 0}
                found = zip(*np.unique(codes, return_index=True), strict=True)
                firsts |= {named[code]: row for code, row in found if code >= 0}
    lacking = [level for level in firsts if level not in sampled]
    positions = np.append(drawn, np.array([firsts[level] for level in lacking], np.intp))
    return Survey(partition.take(positions, axis=0), positions, lacking, sampled, statistics)


def rows_to_use(surveys: Sequence[Survey]) -> Iterator[Indices]:
    """Each one's sample, and one row of every level that all lack: a model must know them all."""
    seen = set().union(*(each.sampled_levels for each in surveys))
    for each in surveys:
        drawn = len(each.positions) - len(each.levels)
        new = [row for row, level in enumerate(each.levels, drawn) if level not in seen]
        seen.update(each.levels)
        yield np.append(np.arange(drawn), np.array(new, np.intp))


def with_whole_statistics(sample: Table, surveys: Sequence[Survey], *, strays: bool) -> Table:
    """The sample with the whole table's means and spreads, so that both are scaled alike.

    Unless `strays` count, a column that has some keeps the statistics of the sample.
    """
    facts = np.array(sample.statistics)
    low, high = reach(sample.statistics)
    for name, slot in ((each.name, each.slot) for each in sample.columns if each.is_numeric):
        parts = [each.statistics[name] for each in surveys if name in each.statistics]
        if filled := [part for part in parts if Statistics(*part).filled]:
            whole = _pooled(Statistics(*np.transpose(filled)))
            if strays or low[slot] <= whole.low <= whole.high <= high[slot]:
                facts[:, slot] = whole
    return replace(sample, statistics=Statistics(*facts))


def _pooled(parts: Statistics) -> Statistics:
    shares = parts.filled / parts.filled.sum()
    mean = shares @ parts.mean
    deviation = np.hypot.reduce(np.sqrt(shares) * np.hypot(parts.deviation, parts.mean - mean))
    counts = parts.filled.sum(), parts.fractions.sum()
    return Statistics(*counts, parts.low.min(), parts.high.max(), mean, deviation)


def reach(sample: Statistics) -> tuple[Floats, Floats]:
    """The limits beyond which a cell is a stray: past the sample's range by as much again."""
    width = np.where(sample.high > sample.low, sample.high - sample.low, np.inf)
    return sample.low - width, sample.high + width


def encoded(
    partition: Any,
    columns: Columns,
    encoding: Encoding,
    weight_column: str | None,
    limits: tuple[Floats, Floats] | None,
) -> Points:
    """The rows that the fit keeps. Those with a cell beyond `limits` pull on no center."""
    with _as_table(partition, columns, precedent_of(encoding)) as table:
        read = apply_encoding(encoding, table)
        points = read.points
        if weight_column is not None:
            weights = table.values(weight_column)
            weights = read_weights(table, weight_column, None) if weights.any() else weights
            points = points._replace(weights=weights.copy())
        kept, _ = rows_to_keep(read.blanks, encoding.missing, needs_rows=False)
    if kept is not None:
        points = points.take(kept)
    elif len(points.values) > points.dimensions:  # The other columns need not stay in memory.
        lines = np.arange(points.dimensions)
        points = points._replace(values=points.values[points.columns], columns=lines)
    strays = np.zeros(points.rows, np.bool_)
    for line, low, high in zip(points.columns, *limits, strict=True) if limits else ():
        strays |= (points.values[line] < low) | (points.values[line] > high)
    return points._replace(weights=points.row_weights() * ~strays) if strays.any() else points


class Sweep(NamedTuple):
    """One pass, as it travels to the workers."""

    kernel: str  # By name: a pickled kernel would be compiled anew.
    like: dict[str, Any]  # The fields of `Points` that the method has set, such as `factor`.
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def sums(points: Points, sweep: Sweep) -> tuple[Floats, Floats]:
    kernel: Callable[..., None] = resolve_name(sweep.kernel)
    with on_this_thread():
        rows = _writable(points._replace(**sweep.like))
        return run_sweep(kernel, rows, *_writable(sweep.arguments), **sweep.keywords)


def sizes(points: Points, model: ModelDocument) -> Indices:
    with computing, on_this_thread():
        scored = METHODS[model.algorithm].predict(model, NewRows(_writable(points), (), Blanks()))
    return np.bincount(scored.assignment.labels - NOISE_LABEL, minlength=1 + model.clusters)


def scored(name: str, predict: Callable[[Any], object], empty: Any, partition: Any) -> Any:
    """One attribute of the partition's prediction."""
    with on_this_thread():
        return (
            getattr(predict(partition), name).astype(np.asarray(empty).dtype)
            if len(partition)
            else empty
        )


def _writable(value: Any) -> Any:
    """Arrays may arrive read-only, and a kernel would be compiled anew for those."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_writable, value))
    return (
        np.require(value, requirements=["C", "A", "W"]) if isinstance(value, np.ndarray) else value
    )
