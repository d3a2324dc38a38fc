"""One table on many machines, with Dask.

The usual fit runs here on a sample, and makes every choice. Only its iterations differ: each pass
goes over all the partitions, and their sums are added in order.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn, cast

import dask
import numpy as np

from softmeans.encoding import Encoded
from softmeans.errors import InvalidInputError
from softmeans.library import local, partitions
from softmeans.library.inputs import Source, Style, numbered, unused_name
from softmeans.library.models import Model, Prediction
from softmeans.library.partitions import Columns, Survey, Sweep
from softmeans.library.progress import Progress
from softmeans.library.results import Result
from softmeans.limits import Limits
from softmeans.operations.naming import subject_of
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.fit import FitRequest
from softmeans.schemas.result import Profile, Summary, WarningEntry
from softmeans.tables.budget import check_size
from softmeans.tables.statistics import summarise
from softmeans.work import Task
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.space import Space

_ALGORITHMS = ("fcm", "viewpoints", "mixed")
_SHAPES = ("sphere", "ellipsoid")
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000, 1 << 22
_SET_BY_THE_METHOD = ("offset", "factor", "code_weights", "has_blanks")


class _LazyStyle(Style):
    def rows(self, values: Any, name: str) -> Any:
        return values


class Sample(NamedTuple):
    source: Source
    positions: Indices  # Of its rows in the whole table.
    surveys: list[Survey]


class Partitioned:
    """A Dask DataFrame or array."""

    def __init__(self, data: Any, columns: Columns) -> None:
        self.columns, self._is_frame = columns, hasattr(data, "map_partitions")
        if self._is_frame:
            self._data = data.to_frame() if data.ndim == 1 else data
            self.style = _LazyStyle(self._data._meta.index)
        else:
            self._data = (data[:, None] if data.ndim == 1 else data).rechunk({1: -1})
            self.style = _LazyStyle(has_names=columns is not None)

    @property
    def names(self) -> list[str]:
        if self._is_frame:
            return [str(name) for name in self._data.columns]
        return list(self.columns or numbered(self._data.shape[1]))

    def with_column(self, values: Any) -> tuple["Partitioned", str]:
        """With one more column, from a collection that is partitioned alike, and its name."""
        if self._is_frame:
            name = unused_name(self.names)
            return Partitioned(self._data.assign(**{name: values}), None), name
        wider = Partitioned(np.concatenate([self._data, values[:, None]], axis=1), None)
        return wider, wider.names[-1]

    @cached_property
    def parts(self) -> list[tuple[Any, int]]:
        """The partitions that have rows, each with how many."""
        parts = self._data.to_delayed() if self._is_frame else self._data.to_delayed().ravel()
        counts: Any = [np.nan] if self._is_frame else self._data.chunks[0]
        if np.isnan(counts).any():
            counts = dask.compute(*map(dask.delayed(len), parts))
        return [(part, count) for part, count in zip(parts, counts, strict=True) if count]

    @property
    def rows(self) -> int:
        return sum(count for _, count in self.parts)

    def sample(self, seed: int) -> Sample:
        """Rows from every partition, in proportion to its length."""
        width = self._data.shape[1]
        check_size(min(self.rows, 1), min(width, 1), Limits())
        size = min(self.rows, _SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // width))
        starts = np.cumsum([0, *(count for _, count in self.parts)])
        shares, survey = np.diff(starts * size // self.rows), dask.delayed(partitions.survey)
        asked = [
            survey(part, self.columns, shares[number], (seed, number))
            for number, (part, _) in enumerate(self.parts)
        ]
        surveys = list(dask.compute(*asked))
        pieces, positions = [], []
        for start, each, used in zip(
            starts, surveys, partitions.rows_to_use(surveys), strict=False
        ):
            pieces.append(each.rows.take(used, axis=0))
            positions.append(start + each.positions[used])
        join = sys.modules["pandas"].concat if self._is_frame else np.concatenate
        return Sample(Source.of(join(pieces), self.columns), np.concatenate(positions), surveys)

    def scored(self, model: Model, options: Mapping[str, Any]) -> dict[str, Any]:
        """Each per-row array, as a collection that is scored when it is computed."""
        clusters = len(model.document["scaled_centers"])
        empty = {
            "labels": ("cluster", np.empty(0, np.int32)),
            "outliers": ("outlier", np.empty(0, bool)),
            "memberships": ("membership", np.empty((0, clusters))),
        }
        if options.get("distances"):
            empty["distances"] = ("distance", np.empty((0, clusters)))
        predict, found = partial(model.predict, columns=self.columns, **options), {}
        for name, (title, array) in empty.items():
            meta = Style(self.style.index).rows(array, title)
            score = partial(partitions.scored, name, predict, meta)
            if self._is_frame:
                found[name] = self._data.map_partitions(score, meta=meta)
            else:
                chunks = (self._data.chunks[0], *array.shape[1:])
                dropped = [] if array.ndim == 2 else [1]
                found[name] = self._data.map_blocks(
                    score, meta=meta, chunks=chunks, drop_axis=dropped
                )
        return found


class _Passes:
    """Makes a fit of the sample iterate over the whole table."""

    def __init__(self, table: Partitioned) -> None:
        self._table, self._has_blanks = table, False
        self._encoding: Encoding | None = None
        self._points: tuple[Any, ...] = ()

    def space(self, request: FitRequest, sample: Encoded, space: Space) -> Space:
        if sample.encoding != self._encoding:
            self._encode(request, sample)
        points = space.points._replace(has_blanks=space.points.has_blanks or self._has_blanks)
        return replace(space, points=points, run_pass=self._sweep)

    def _encode(self, request: FitRequest, sample: Encoded) -> None:
        """Dask keeps the encoded partitions: it spills them to disk, and remakes any it loses."""
        points = sample.points
        limits = partitions.reach(summarise(points.values, points.columns, points.weights))
        encode = partial(
            partitions.encoded,
            columns=self._table.columns,
            encoding=sample.encoding,
            weight_column=request.weight_column,
            limits=None if _strays_count(request) else limits,
        )
        self._points = dask.persist(*map(dask.delayed(encode), (p for p, _ in self._table.parts)))
        self._has_blanks = any(self.each(attrgetter("has_blanks")))
        self._encoding = sample.encoding

    def _sweep(
        self, kernel: Any, points: Points, *arguments: Any, **keywords: Any
    ) -> tuple[Floats, Floats]:
        like = {name: getattr(points, name) for name in _SET_BY_THE_METHOD}
        sweep = Sweep(f"{kernel.__module__}:{kernel.__name__}", like, arguments, keywords)
        sums, tallies = zip(*self.each(partial(partitions.sums, sweep=sweep)), strict=True)
        return reduce(np.add, sums), reduce(np.add, tallies)

    def each(self, work: Callable[[Points], Any]) -> tuple[Any, ...]:
        """What `work` returns for each encoded partition, in order."""
        return tuple(dask.compute(*map(dask.delayed(work), self._points), optimize_graph=False))


def _strays_count(request: FitRequest) -> bool:
    return request.scale != "auto" or request.min_share == 0


def _refuse_to_write(*_: object) -> NoReturn:
    detail = "With Dask, rows stay on the workers. Use Dask's own writers on `memberships`."
    raise InvalidInputError.at("invalid_request", detail)


@dataclass(frozen=True)
class _DistributedFit(local.LocalFit):
    """`outcome` and `table` are the sample's."""

    whole: Partitioned
    whole_summary: Summary

    def download(self, options: object) -> NoReturn:
        _refuse_to_write()

    @property
    def summary(self) -> Summary:
        return self.whole_summary

    def document(self) -> Summary:
        return self.whole_summary

    def row_arrays(self) -> Mapping[str, Any]:
        return self.whole.scored(self.model(), {})


def fit(
    table: Partitioned, options: dict[str, Any], models: Mapping[str, Model], progress: Progress
) -> Result:
    progress.show("sampling")
    seed = options.get("seed")
    sample = table.sample(seed if isinstance(seed, int) and seed > 0 else 0)
    passes = _Passes(table)

    def over_all_rows(task: Task) -> Task:
        _check_method(task)
        if task.algorithm == "fcm":  # Left open, its geometry might become one that Dask lacks.
            shape = {"shape": getattr(task.request, "shape", None)}
            task = replace(task, request=task.request.model_copy(update=shape))
        strays = _strays_count(task.request)
        sampled = partitions.with_whole_statistics(task.table, sample.surveys, strays=strays)
        return replace(task, table=sampled, all_rows=partial(passes.space, task.request))

    fitted = local.fit(sample.source, options, models, progress, over_all_rows)
    summary = fitted.summary
    if len(sample.positions) < table.rows:
        progress.show("counting")
        counts = np.sum(passes.each(partial(partitions.sizes, model=fitted.outcome.model)), axis=0)
        summary["warnings"].append(_sampled_warning(len(sample.positions), table.rows))
        summary = _of_whole_table(summary, sample.positions, table.rows, counts)
    return Result(_DistributedFit(fitted.outcome, fitted.table, table, summary), table.style)


def _check_method(task: Task) -> None:
    shape = getattr(task.request, "shape", "sphere")
    if task.algorithm not in _ALGORITHMS or shape not in _SHAPES:
        detail = (
            f"Dask fits {', '.join(_ALGORITHMS)}, with spheres or ellipsoids. For anything else, "
            "fit a sample and then `predict` the rest."
        )
        raise InvalidInputError.at("invalid_request", detail, field="algorithm")


def _sampled_warning(size: int, rows: int) -> WarningEntry:
    message = (
        f"The centers and sizes are those of all {rows:,} rows. Traits, indices, the report and "
        f"any other warning are from a sample of {size:,}."
    )
    return {"code": "sampled", "message": message}


def _of_whole_table(summary: Summary, positions: Indices, rows: int, counts: Indices) -> Summary:
    """`counts` are the rows of the noise cluster, and then those of each other."""
    sizes, kept = counts[1:].tolist(), int(counts.sum())
    sample_kept = summary["rows"] - len(summary["dropped_rows"])

    def whole(profile: Profile, size: int) -> Profile:
        of_sample = subject_of(profile["cluster"], profile["size"], sample_kept)
        subject = subject_of(profile["cluster"], size, kept)
        return {
            **profile,
            "size": size,
            "share": size / kept,
            "description": profile["description"].replace(of_sample, subject, 1),
            "totals": [],
            "typical_rows": positions[profile["typical_rows"]].tolist(),
            "borderline_rows": positions[profile["borderline_rows"]].tolist(),
        }

    noise = {"noise_rows": int(counts[0])} if "noise_rows" in summary else {}
    whole_table = {
        **summary,
        **noise,
        "rows": rows,
        "sizes": sizes,
        "dropped_rows": [],
        "objective": summary["trace"][-1]["objective"],
        "profiles": list(map(whole, summary["profiles"], sizes)),
    }
    return cast(Summary, whole_table)


class LazyScores:
    """New rows, scored when they are computed. A sample of them tells of any drift."""

    answer = download = _refuse_to_write

    def __init__(self, table: Partitioned, model: Model, options: Mapping[str, Any]) -> None:
        self._table, self._model, self._options = table, model, options

    @cached_property
    def _of_sample(self) -> Prediction:
        return self._model.predict(self._table.sample(0).source, **self._options)

    @property
    def warnings(self) -> list[WarningEntry]:
        return self._of_sample.warnings

    @property
    def drift(self) -> Any:
        return self._of_sample.drift

    def arrays(self) -> Mapping[str, Any]:
        return self._table.scored(self._model, self._options)
