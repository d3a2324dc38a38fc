"""What sets each cluster apart, in the columns' own units and in a sentence."""

import itertools
import math
from typing import Any

import numpy as np

from algorithms.analysis.contrasts import contrasts
from algorithms.analysis.members import members
from algorithms.core.arrays import Codes, Floats, Indices
from algorithms.core.points import Points
from algorithms.core.results import Partition
from service.operations.descriptions import describe
from service.schemas.encoding import Feature, FeatureType
from service.tables.encoding.centers import decode_value
from service.tables.encoding.encode import Encoded
from service.tables.table import Column, Table

_MOST_TRAITS = 6
_SMALLEST_EFFECT = 0.2
_MOST_LEFT_OUT = 50


class _Comparison:
    """Each cluster against all the rows, on features that are in the order of a center."""

    def __init__(
        self, features: list[Feature], points: Points, labels: Codes, clusters: int
    ) -> None:
        self._features = features
        self._means, self._overall, self._effects = contrasts(points, labels, clusters)
        self._numbers = points.dimensions
        self._levels = list(itertools.pairwise((self._numbers + points.level_starts).tolist()))

    def traits(self) -> list[list[dict[str, Any]]]:
        """The strongest differences. A category offers its most over-represented level."""
        places = self._places(self._effects)
        strengths = np.abs(self._effects[np.arange(len(places))[:, None], places])
        ranked = (-strengths).argsort(axis=1, kind="stable")[:, :_MOST_TRAITS].tolist()
        return [
            [
                self._summary(cluster, index, int(places[cluster, index]))
                for index in order
                if strengths[cluster, index] >= _SMALLEST_EFFECT
            ]
            for cluster, order in enumerate(ranked)
        ]

    def summaries(self) -> list[list[dict[str, Any]]]:
        """Every feature. A category offers its commonest level."""
        return [
            [self._summary(cluster, index, place) for index, place in enumerate(places)]
            for cluster, places in enumerate(self._places(self._means).tolist())
        ]

    def _places(self, merits: Floats) -> Indices:
        """For each cluster and feature, the coordinate that speaks for the feature."""
        places = np.arange(len(self._features))[None].repeat(len(merits), axis=0)
        for index, (start, end) in enumerate(self._levels, self._numbers):
            places[:, index] = start + merits[:, start:end].argmax(axis=1)
        return places

    def _summary(self, cluster: int, index: int, place: int) -> dict[str, Any]:
        feature, level = self._features[index], None
        if index >= self._numbers:
            level = feature.levels[place - self._levels[index - self._numbers][0]]
        return {
            "column": feature.name,
            "level": level,
            "value": _in_own_units(feature, self._means.item(cluster, place)),
            "overall": _in_own_units(feature, self._overall.item(place)),
            "effect": self._effects.item(cluster, place),
        }


def profiles(table: Table, encoded: Encoded, partition: Partition) -> list[dict[str, Any]]:
    """One `schemas.analysis.Profile` a cluster. Means are over the rows labelled with it."""
    labels, clusters = partition.assignment.labels, len(partition.centers)
    features = [*encoded.encoding.numeric, *encoded.encoding.categorical]
    traits = _Comparison(features, encoded.points, labels, clusters).traits()
    left_out = _left_out(table, encoded, labels, clusters)
    sizes, typical, borderline, overlap = (each.tolist() for each in members(partition.assignment))
    dates = {feature.name for feature in features if feature.type in ("date", "datetime")}

    def as_sent(rows: list[int]) -> list[int]:
        return [row if encoded.kept is None else int(encoded.kept[row]) for row in rows if row >= 0]

    return [
        {
            "cluster": cluster,
            "size": size,
            "share": size / len(labels),
            "description": describe(cluster, size, len(labels), traits[cluster], dates),
            "traits": traits[cluster],
            "left_out": left_out[cluster],
            "typical_rows": as_sent(typical[cluster]),
            "borderline_rows": as_sent(borderline[cluster]),
            "overlap": overlap[cluster],
        }
        for cluster, size in enumerate(sizes)
    ]


def _left_out(
    table: Table, encoded: Encoded, labels: Codes, clusters: int
) -> list[list[dict[str, Any]]]:
    skipped = {report.name for report in encoded.columns if report.used or report.type == "id"}
    columns = [
        column
        for column in table.columns
        if column.name not in skipped
        and column.name != encoded.id_column
        and column.type in ("number", "date", "category")
        and column.storage != "text"
        and (column.type == "date") == (column.storage == "days")  # 20240131 has no mean.
    ][:_MOST_LEFT_OUT]
    if not columns:
        return [[] for _ in range(clusters)]

    numbers = [column for column in columns if column.is_numeric]
    categories = [column for column in columns if not column.is_numeric]
    features = [_number_feature(table, column) for column in numbers]
    features += [
        Feature(name=each.name, type="category", levels=list(each.levels)) for each in categories
    ]
    points = Points.from_columns(
        table.numbers,
        has_blanks=True,
        columns=[column.slot for column in numbers],
        factor=[feature.factor for feature in features[: len(numbers)]],
        codes=table.codes[[column.slot for column in categories]],
        level_counts=[len(column.levels) for column in categories],
        weights=_on_table_rows(encoded.points.weights, encoded.kept, table.rows, 0),
    )
    labels = _on_table_rows(labels, encoded.kept, table.rows, -1)
    return _Comparison(features, points, labels, clusters).summaries()


def _number_feature(table: Table, column: Column) -> Feature:
    deviation = table.statistics.deviation.item(column.slot)
    date: FeatureType = "datetime" if table.statistics.fractions[column.slot] else "date"
    return Feature(
        name=column.name,
        type=date if column.storage == "days" else "number",
        factor=1 / deviation if deviation > 1e-300 else 1,
    )


def _on_table_rows(values: np.ndarray, kept: Indices | None, rows: int, filler: int) -> np.ndarray:
    if kept is None or not len(values):
        return values
    spread = np.full(rows, filler, values.dtype)
    spread[kept] = values
    return spread


def _in_own_units(feature: Feature, scaled: float) -> float | str | None:
    if not math.isfinite(scaled):
        return None
    if feature.type == "category":
        return scaled
    return decode_value(feature, scaled / feature.factor + feature.offset)
