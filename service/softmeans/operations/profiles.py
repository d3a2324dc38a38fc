"""What sets each cluster apart, in the columns' own units and in a sentence."""

import itertools
import math
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from softmeans.encoding import Encoded, decode_value, unscaled
from softmeans.schemas.encoding import Feature, FeatureType
from softmeans.schemas.result import ColumnSummary, Profile
from softmeans.tables.table import Column, Table
from softmeans.wording import counted, percent, short
from softmeans.work import in_all_rows
from softmeans_algorithms.analysis.profiles import SMALLEST_EFFECT, contrasts, members
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition

_MOST_TRAITS = 6
_MOST_LEFT_OUT = 50

_TRAITS_IN_A_SENTENCE = 3
_VERY = 1.5  # Standard deviations.
_SOMEWHAT = 0.5


class _Comparison:
    """Each cluster against all the rows, on features that are in the order of a center."""

    def __init__(
        self, features: list[Feature], points: Points, labels: Codes, clusters: int
    ) -> None:
        self._features = features
        self._means, overall, self._effects = contrasts(points, labels, clusters)
        self._numbers = points.dimensions
        self._levels = list(itertools.pairwise((self._numbers + points.level_starts).tolist()))
        self._values = np.concatenate((self._means, overall[None]))
        self._values[:, : self._numbers] = unscaled(features[: self._numbers], self._values)

    def traits(self) -> list[list[ColumnSummary]]:
        """The strongest differences. A category offers its most over-represented level."""
        places = self._places(self._effects)
        strengths = np.abs(self._effects[np.arange(len(places))[:, None], places])
        ranked = (-strengths).argsort(axis=1, kind="stable")[:, :_MOST_TRAITS].tolist()
        notable = (strengths >= SMALLEST_EFFECT).sum(axis=1).tolist()
        return [
            self._summaries(cluster, order[:count], places)
            for cluster, (order, count) in enumerate(zip(ranked, notable, strict=True))
        ]

    def summaries(self) -> list[list[ColumnSummary]]:
        """Every feature. A category offers its commonest level."""
        places, everything = self._places(self._means), range(len(self._features))
        return [self._summaries(cluster, everything, places) for cluster in range(len(places))]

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
        return summaries


def profiles(table: Table, encoded: Encoded, partition: Partition) -> list[Profile]:
    """One profile a cluster. Means are over the rows labelled with it."""
    labels, clusters = partition.assignment.labels, len(partition.centers)
    features = [*encoded.encoding.numeric, *encoded.encoding.categorical]
    traits = _Comparison(features, encoded.points, labels, clusters).traits()
    left_out = _left_out(table, encoded, labels, clusters)
    sizes, typical, borderline, overlap = (each.tolist() for each in members(partition.assignment))
    dates = {feature.name for feature in features if feature.type in ("date", "datetime")}

    def as_sent(rows: list[int]) -> list[int]:
        found = rows[: len(rows) - rows.count(-1)]
        return found if encoded.kept is None else encoded.kept[found].tolist()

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
) -> list[list[ColumnSummary]]:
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
    weights = encoded.points.weights
    if encoded.kept is not None:  # A dropped row's label is negative, so its weight is never read.
        labels = in_all_rows(labels, encoded.kept, table.rows)
        weights = in_all_rows(weights, encoded.kept, table.rows) if len(weights) else weights
    points = Points.from_columns(
        table.numbers,
        has_blanks=True,
        columns=[column.slot for column in numbers],
        factor=[feature.factor for feature in features[: len(numbers)]],
        codes=table.codes[[column.slot for column in categories]],
        level_counts=[len(column.levels) for column in categories],
        weights=weights,
    )
    return _Comparison(features, points, labels, clusters).summaries()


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


def describe(
    cluster: int, size: int, rows: int, traits: list[ColumnSummary], dates: Container[str]
) -> str:
    """A cluster in one plain sentence. `traits` come strongest first; `dates` are column names."""
    if not size:
        return f"Cluster {cluster} has no rows of its own."
    subject = f"Cluster {cluster} ({counted(size, 'row')}, {percent(size / rows)})"
    if not traits:
        return f"{subject} is close to the average on every column."
    *others, last = [_phrase(trait, dates) for trait in traits[:_TRAITS_IN_A_SENTENCE]]
    return f"{subject} has {', '.join(others)}{' and ' if others else ''}{last}."


def _phrase(trait: ColumnSummary, dates: Container[str]) -> str:
    name, effect = short(trait["column"]), trait["effect"]
    value: Any = trait["value"]  # A share, a number or text, as `overall` is.
    overall: Any = trait["overall"]
    if trait["level"] is not None:
        level = short(trait["level"])
        return f"{name} “{level}” in {percent(value)} of its rows ({percent(overall)} overall)"
    degree = "very " if abs(effect) >= _VERY else "somewhat " if abs(effect) < _SOMEWHAT else ""
    direction = (("early", "late") if trait["column"] in dates else ("low", "high"))[effect > 0]
    if isinstance(value, str):
        figures = f"{short(value)} against {short(overall)} overall"
    else:
        figures = "{} against {} overall".format(*_rounded(value, overall))
    return f"{degree}{direction} {name}" + ("" if value == overall else f" ({figures})")


def _rounded(value: float, overall: float) -> tuple[str, str]:
    """Both to the same place, which shows at least two digits of the gap between them."""
    gap, reach = abs(value - overall), max(abs(value), abs(overall))
    if not (1e-5 < gap < math.inf and reach < 1e15):
        return f"{value:.4g}", f"{overall:.4g}"
    places = max(0, 1 - math.floor(math.log10(gap)))
    style = f"z,.{places}f"
    return format(value, style), format(overall, style)
