"""Drift: the baseline that a fit leaves in its model, and what has moved in new rows, in words."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from softmeans.encoding import decode_value, unscaled
from softmeans.schemas.drift import Baseline, CategoryCounts, Change, Drift
from softmeans.schemas.encoding import Feature
from softmeans.schemas.model import ModelDocument
from softmeans.wording import counted, figure, percent, quoted
from softmeans_algorithms.analysis import drift
from softmeans_algorithms.analysis.drift import FEWEST_ROWS, FILLED, Shares
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import NOISE_LABEL, Assignment

Item = TypeVar("Item")

_MOST_COLUMNS = 1024
_MOST_LEVELS = 20
_MOST_CHANGES = 20
_CHANGES_IN_A_SENTENCE = 2
_DATES = ("date", "datetime")
_OWN_MARKS = np.empty((0, 0))

TOO_FEW_ROWS = Drift(
    drifted=False, summary=f"It takes {FEWEST_ROWS} rows to tell drift from chance.", changes=[]
)


def sample_of(points: Points) -> Indices:
    """The rows to compare. More would only tell of changes too small to matter."""
    return drift.sampled_rows(
        points.rows, min(points.dimensions + len(points.codes), _MOST_COLUMNS)
    )


def baseline_of(
    model: ModelDocument, points: Points, assignment: Assignment, table_rows: int
) -> Baseline | None:
    """From the fit's own points and labels. Each row counts once, as a new row will."""
    if points.rows < FEWEST_ROWS:
        return None
    rows, numeric = sample_of(points), model.encoding.numeric
    watched = _thinned(range(len(numeric)))
    counts = _count(model, points, assignment, rows, watched, _OWN_MARKS)
    *histograms, distances = counts.histograms.tolist()
    return Baseline(
        rows=len(rows),
        fitted_rows=points.rows,
        table_rows=table_rows,
        clusters=counts.clusters.tolist(),
        distances=distances,
        numbers={numeric[at].name: line for at, line in zip(watched, histograms, strict=True)},
        categories={
            feature.name: _commonest(feature, levels)
            for feature, levels in _thinned(_by_category(model, points, counts.levels))
        },
    )


def _thinned(columns: Sequence[Item]) -> Sequence[Item]:
    return columns[:: 1 + max(len(columns) - 1, 0) // _MOST_COLUMNS]


def _count(
    model: ModelDocument,
    points: Points,
    assignment: Assignment,
    rows: Indices,
    watched: Sequence[int],
    marks: Floats,
    leeway: Floats | float = 1,
) -> drift.Counts:
    limits, lines = np.multiply(model.outlier_limits, leeway), np.array(watched, np.intp)
    return drift.count(points, assignment.labels, assignment.distances, limits, rows, lines, marks)


def _by_category(
    model: ModelDocument, points: Points, levels: Indices
) -> list[tuple[Feature, list[int]]]:
    if not len(levels):
        return []
    counts = levels.tolist()
    blocks = (counts[first:end] for first, end in pairwise(points.level_starts.tolist()))
    return list(zip(model.encoding.categorical, blocks, strict=True))


def _commonest(feature: Feature, counts: list[int]) -> CategoryCounts:
    levels = dict(zip(feature.levels, counts, strict=True))
    if len(levels) > _MOST_LEVELS:
        levels = dict(sorted(levels.items(), key=lambda level: -level[1])[:_MOST_LEVELS])
    return {"filled": sum(counts), "levels": levels}


def drift_of(
    model: ModelDocument,
    sample: Points,
    assignment: Assignment,
    kept: Indices,
    absent: Collection[str],
) -> Drift:
    """Compare a scored sample. `kept` are those of its rows that the fit would not have dropped."""
    changes = _Comparison(model, sample, assignment, kept, absent).changes()
    if not changes:
        return Drift(drifted=False, summary="The rows look like the fitted ones.", changes=[])
    said = [change["text"] for change in changes[:_CHANGES_IN_A_SENTENCE]]
    if len(changes) > len(said):
        said.append(f"and {counted(len(changes) - len(said), 'more change')}")
    summary = f"The rows no longer look like the fitted ones: {'; '.join(said)}."
    return Drift(drifted=True, summary=summary, changes=changes[:_MOST_CHANGES])


class _Comparison:
    def __init__(
        self,
        model: ModelDocument,
        sample: Points,
        assignment: Assignment,
        kept: Indices,
        absent: Collection[str],
    ) -> None:
        assert model.baseline is not None
        self._model, self._baseline, self._absent = model, model.baseline, absent
        self._rows, self._sampled = len(kept), sample.rows
        numeric, fitted = model.encoding.numeric, model.baseline["numbers"]
        compared = fitted.keys() - set(absent)
        watched = [at for at, feature in enumerate(numeric) if feature.name in compared]
        self._numbers = [numeric[at] for at in watched]
        lines = [fitted[feature.name] for feature in self._numbers]
        self._fitted = np.array([*lines, model.baseline["distances"]])
        self._count_at = partial(_count, model, sample, assignment, kept, watched)
        self._new = self._count_at(self._fitted)
        self._categories = [
            (feature, counts, model.baseline["categories"][feature.name])
            for feature, counts in _by_category(model, sample, self._new.levels)
            if feature.name in model.baseline["categories"] and feature.name not in absent
        ]
        # Bonferroni's correction counts a column's marks as one: they rise and fall together.
        self._comparisons = len(self._fitted) + model.clusters
        self._comparisons += sum(len(fitted["levels"]) for *_, fitted in self._categories)

    def changes(self) -> list[Change]:
        """The causes before their effects, and for each column only its largest change."""
        values = list(self._values())
        of_columns = [
            *self._blanks(),
            *self._levels(),
            *(each for each in values if each["column"]),
        ]
        largest: dict[str | None, Change] = {}
        for change in sorted(of_columns, key=lambda each: -abs(each["new"] - each["fitted"])):
            largest.setdefault(change["column"], change)
        causes = [*self._dropped(), *largest.values()]
        if self._absent:  # Without a column, the same rows are placed otherwise.
            return causes
        return [*causes, *(each for each in values if not each["column"]), *self._clusters()]

    def _moved(self, fitted: Any, new: Any) -> Iterator[tuple[int, float, float]]:
        """The position and both shares of each count that has moved, the largest move first."""
        shares = Shares(fitted, self._baseline["rows"], new, self._rows)
        before, after = shares.values()
        gaps = np.abs(after - before) * shares.moved(self._comparisons)
        for at in np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)].tolist():
            yield at, float(before[at]), float(after[at])

    def _values(self) -> Iterator[Change]:
        above = drift.shares_above(self._fitted, self._new.histograms)
        # Dates only ever move on, so those past the fitted range get no benefit of the doubt.
        up = np.array([feature.type not in _DATES for feature in self._numbers] + [True], float)
        baseline = self._baseline
        sizes = np.array(baseline["clusters"][:-1]) * (baseline["fitted_rows"] / baseline["rows"])
        leeway = drift.optimism(sizes, self._model.leverage)
        higher = self._count_at(drift.nudged(self._fitted, up), leeway)
        lower = self._count_at(drift.nudged(self._fitted, -up))
        moved = drift.moved_marks(above, higher.histograms, lower.histograms, self._comparisons)
        before, after = above.values()
        gaps = np.abs(after - before) * moved
        for line in np.flatnonzero(gaps.any(axis=1)).tolist():
            at = int(gaps[line].argmax())
            fitted, new = float(before[line, at]), float(after[line, at])
            rose = new > fitted
            if not rose:
                fitted, new = 1 - fitted, 1 - new
            if line == len(self._numbers):
                side = "large" if rose else "small"
                yield _change("distances", f"the distance to the center is {side}", fitted, new)
            else:
                feature = self._numbers[line]
                subject = self._side(feature, drift.mark(self._fitted[line], at), rose)
                yield _change("values", subject, fitted, new, feature.source)

    def _side(self, feature: Feature, mark: float, above: bool) -> str:
        """What is true of the rows on one side of a mark, in the column's own units."""
        name, value = quoted(feature.name), float(unscaled([feature], np.array([mark]))[0])
        if self._model.encoding.row_scale or self._model.encoding.row_length:
            return f"{name} is {'high' if above else 'low'} for its row"
        if feature.wraps:
            return f"{quoted(feature.source)} is in one part of its cycle"
        if feature.type in ("flag", "tag"):
            return f"{name} is {'ticked' if above else 'not ticked'}"
        if feature.type == "ordered":
            level = quoted(decode_value(feature, float(np.floor(value)) + above))
            return f"{name} is {level} or {'higher' if above else 'lower'}"
        sides = ("before", "after") if feature.type in _DATES else ("below", "above")
        return f"{name} is {sides[above]} {figure(decode_value(feature, value))}"

    def _blanks(self) -> Iterator[Change]:
        features = self._numbers + [feature for feature, *_ in self._categories]
        fitted = [*self._fitted[:-1, FILLED], *(each["filled"] for *_, each in self._categories)]
        new = [*self._new.histograms[:-1, FILLED], *(sum(each) for _, each, _ in self._categories)]
        for at, before, after in self._moved(fitted, new):
            name = features[at].source
            what = "blank or a new level" if features[at].levels else "blank"
            yield _change("blanks", f"{quoted(name)} is {what}", 1 - before, 1 - after, name)

    def _levels(self) -> Iterator[Change]:
        compared = [
            (feature.name, level, fitted["levels"][level], count)
            for feature, counts, fitted in self._categories
            for level, count in zip(feature.levels, counts, strict=True)
            if level in fitted["levels"]
        ]
        if compared:
            names, levels, fitted_counts, counts = zip(*compared, strict=True)
            for at, before, after in self._moved(fitted_counts, counts):
                subject = f"{quoted(names[at])} is {quoted(levels[at])}"
                yield _change("level", subject, before, after, names[at])

    def _clusters(self) -> Iterator[Change]:
        for at, before, after in self._moved(self._baseline["clusters"], self._new.clusters):
            cluster = at if at < self._model.clusters else NOISE_LABEL
            subject = "no cluster is near" if cluster == NOISE_LABEL else f"cluster {at} is nearest"
            yield _change("cluster", subject, before, after, cluster=cluster)

    def _dropped(self) -> Iterator[Change]:
        rows, kept = (
            self._baseline["rows"],
            self._baseline["fitted_rows"] / self._baseline["table_rows"],
        )
        shares = Shares(rows * kept, rows, self._rows, self._sampled)
        if self._rows < kept * self._sampled and shares.moved(self._comparisons):
            yield _change("dropped", "a cell is blank", 1 - kept, 1 - self._rows / self._sampled)


def _change(
    kind: Any,
    subject: str,
    fitted: float,
    new: float,
    column: str | None = None,
    cluster: int | None = None,
) -> Change:
    text = f"{subject} in {percent(new)} of the rows, against {percent(fitted)} in the fit"
    return Change(kind=kind, column=column, cluster=cluster, fitted=fitted, new=new, text=text)
