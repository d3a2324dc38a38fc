"""What sets each cluster apart, in the columns' own units and in a sentence."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from softmeans.encoding import Encoded, as_polar, circles, decode_value, unscaled
from softmeans.encoding.layout import layout_of
from softmeans.operations.naming import Wording, distinct_names, likenesses, reaches, sentence
from softmeans.operations.totals import totals
from softmeans.schemas.encoding import Feature, FeatureType
from softmeans.schemas.result import ColumnSummary, Profile
from softmeans.tables.table import Column, Table
from softmeans.work import in_all_rows
from softmeans_algorithms.analysis.profiles import SMALLEST_EFFECT, contrasts, members
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition

_MOST_TRAITS = 6
_MOST_LEFT_OUT = 50
_NEARLY_ALL = 0.9


class _Comparison:
    """Each cluster against all the rows, on features that are in the order of a center."""

    def __init__(
        self, features: list[Feature], points: Points, labels: Codes, sizes: Indices
    ) -> None:
        self._features, self._sizes = features, sizes
        self._means, overall, self._effects, self._filled = contrasts(points, labels, len(sizes))
        self._numbers = points.dimensions
        self._levels = list(itertools.pairwise((self._numbers + points.level_starts).tolist()))
        self._values = np.concatenate((self._means, overall[None]))
        numeric = features[: self._numbers]
        self._values[:, : self._numbers] = as_polar(numeric, unscaled(numeric, self._values))
        for at, period in circles(numeric).items():
            # The cosine speaks for the pair, signed by the shorter way from the overall value.
            later = (self._values[:-1, at] - self._values[-1, at]) % period < period / 2
            size = np.hypot(self._effects[:, at], self._effects[:, at + 1]) / np.sqrt(2)
            self._effects[:, at], self._effects[:, at + 1] = np.where(later, size, -size), 0

    def traits(self) -> list[list[ColumnSummary]]:
        """The strongest differences. A category offers its most over-represented level."""
        places = self._places(self._effects)
        strengths = np.abs(self._effects[np.arange(len(places))[:, None], places])
        # A column that few of the cluster's rows have filled in says little about it.
        merits = np.where(strengths >= SMALLEST_EFFECT, strengths * self._filled.T, -1)
        ranked = (-merits).argsort(axis=1, kind="stable")[:, :_MOST_TRAITS].tolist()
        notable = (strengths >= SMALLEST_EFFECT).sum(axis=1).tolist()
        return [
            self._summaries(cluster, order[:count], places)
            for cluster, (order, count) in enumerate(zip(ranked, notable, strict=True))
        ]

    def summaries(self) -> list[list[ColumnSummary]]:
        """Every feature. A category offers its commonest level."""
        places, everything = self._places(self._means), range(len(self._features))
        return [self._summaries(cluster, everything, places) for cluster in range(len(places))]

    def extremes(self) -> list[list[ColumnSummary]]:
        """The number on which each cluster stands lowest, and that on which it stands highest."""
        places, effects = self._places(self._effects), self._effects[:, : self._numbers]
        ends = zip(effects.argmin(axis=1).tolist(), effects.argmax(axis=1).tolist(), strict=True)
        return [self._summaries(cluster, own, places) for cluster, own in enumerate(ends)]

    def widest(self, clusters: list[int]) -> list[ColumnSummary]:
        """For each of these clusters, the one feature on which they differ most."""
        place = int(np.ptp(self._effects[clusters], axis=0).argmax())
        index = min(place, self._numbers) + sum(end <= place for _, end in self._levels)
        places = self._places(self._effects)
        return [self._summaries(cluster, [index], places)[0] for cluster in clusters]

    def _places(self, merits: Floats) -> Indices:
        """For each cluster and feature, the coordinate that speaks for the feature."""
        places = np.arange(len(self._features))[None].repeat(len(merits), axis=0)
        for index, (start, end) in enumerate(self._levels, self._numbers):
            places[:, index] = start + merits[:, start:end].argmax(axis=1)
        return places

    def _summaries(
        self, cluster: int, indices: Iterable[int], places: Indices
    ) -> list[ColumnSummary]:
        summaries: list[ColumnSummary] = []
        for index in indices:
            feature, place, level = self._features[index], places.item(cluster, index), None
            value, overall = self._values.item(cluster, place), self._values.item(-1, place)
            if index >= self._numbers:
                level = feature.levels[place - self._levels[index - self._numbers][0]]
            if feature.type != "number" or not math.isfinite(value + overall):
                value, overall = _as_shown(feature, value), _as_shown(feature, overall)
            summaries.append(
                {
                    "column": feature.name,
                    "level": level,
                    "value": value,
                    "overall": overall,
                    "effect": self._effects.item(cluster, place),
                }
            )
            if (rows := self._filled.item(index, cluster)) < _NEARLY_ALL * self._sizes.item(
                cluster
            ):
                summaries[-1]["rows"] = rows
        return summaries


def profiles(
    table: Table, encoded: Encoded, partition: Partition, given_names: Mapping[int, str]
) -> list[Profile]:
    """One profile a cluster. Means are over the rows labelled with it."""
    labels, clusters = partition.assignment.labels, len(partition.centers)
    found = members(partition.assignment)
    sizes, typical, borderline, overlap = (each.tolist() for each in found)
    features = [*encoded.encoding.numeric, *encoded.encoding.categorical]
    comparison = _Comparison(features, encoded.points, labels, found.sizes)
    traits = comparison.traits()

    def as_sent(rows: list[int]) -> list[int]:
        found = rows[: len(rows) - rows.count(-1)]
        return found if encoded.kept is None else encoded.kept[found].tolist()

    typical, borderline = [*map(as_sent, typical)], [*map(as_sent, borderline)]
    every_label, weights = labels, encoded.points.weights
    if encoded.kept is not None:  # A dropped row's label is negative, so its weight is never read.
        every_label = in_all_rows(labels, encoded.kept, table.rows)
        weights = in_all_rows(weights, encoded.kept, table.rows) if len(weights) else weights
    left_out = _left_out(table, encoded, every_label, weights, found.sizes)
    sums = totals(table, every_label, weights, clusters)

    wording, reach = Wording(table, features, traits), reaches(encoded.points, labels, traits)
    layout = layout_of(table, encoded.encoding, partition.centers)
    predicates = [wording.predicate(own, reach.get(cluster)) for cluster, own in enumerate(traits)]
    if layout == "vector":
        drafts, predicates = likenesses(table, every_label, typical, encoded.id_column)
    elif layout == "curve" and table.named:
        drafts = [wording.curve_name(*ends) for ends in comparison.extremes()]
    else:
        drafts = [wording.name(own, reach.get(cluster)) for cluster, own in enumerate(traits)]
    drafts = [draft if size else {"": "no rows"} for draft, size in zip(drafts, sizes, strict=True)]
    names = distinct_names(drafts, given_names, wording, comparison.widest)

    return [
        {
            "cluster": at,
            "name": names[at],
            "size": size,
            "share": size / len(labels),
            "description": sentence(at, size, len(labels), predicates[at]),
            "traits": traits[at],
            "left_out": left_out[at],
            "totals": sums[at],
            "typical_rows": typical[at],
            "borderline_rows": borderline[at],
            "overlap": overlap[at],
        }
        for at, size in enumerate(sizes)
    ]


def _left_out(
    table: Table, encoded: Encoded, labels: Codes, weights: Floats, sizes: Indices
) -> list[list[ColumnSummary]]:
    skipped = {report.name for report in encoded.columns if report.used or report.type == "id"}
    columns = [
        column
        for column in table.columns
        if column.name not in skipped
        and column.name != encoded.id_column
        and column.type in ("number", "date", "category", "ordered")
        and column.storage != "text"
        and (column.type == "date") == (column.storage == "days")  # 20240131 has no mean.
    ][:_MOST_LEFT_OUT]
    if not columns:
        return [[] for _ in sizes]

    numbers = [column for column in columns if column.is_numeric]
    categories = [column for column in columns if not column.is_numeric]
    features = [_number_feature(table, column) for column in numbers]
    features += [
        Feature(name=each.name, type="category", levels=list(each.levels)) for each in categories
    ]
    values, lines = table.numbers, [column.slot for column in numbers]
    if any(column.blanks for column in numbers):
        values, lines = (
            np.array([table.answers(each.name) for each in numbers]),
            [*range(len(lines))],
        )
    points = Points.from_columns(
        values,
        has_blanks=True,
        columns=lines,
        factor=[feature.factor for feature in features[: len(numbers)]],
        codes=table.codes[[column.slot for column in categories]],
        level_counts=[len(column.levels) for column in categories],
        weights=weights,
    )
    return _Comparison(features, points, labels, sizes).summaries()


def _number_feature(table: Table, column: Column) -> Feature:
    deviation = table.statistics.deviation.item(column.slot)
    date: FeatureType = "datetime" if table.statistics.fractions[column.slot] else "date"
    return Feature(
        name=column.name,
        type=date if column.storage == "days" else "number",
        factor=1 / deviation if deviation > 1e-300 else 1,
    )


def _as_shown(feature: Feature, value: float) -> Any:
    if not math.isfinite(value):
        return None
    return value if feature.type == "category" else decode_value(feature, value)
