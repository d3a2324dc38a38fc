"""What the report's cards and its table of centers say."""

import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from softmeans.encoding.layout import holds_years, title_column
from softmeans.schemas.linguistic import CenterCuts
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import ENDS, Bounds, Summary
from softmeans.schemas.viewpoints import ViewpointReport
from softmeans.tables.table import Table
from softmeans.wording import number, percent, short
from softmeans_algorithms.analysis.profiles import SMALLEST_EFFECT, contrasts
from softmeans_algorithms.core.arrays import Codes
from softmeans_algorithms.core.points import Points

_MOST_FEATURES = 30
_MOST_LEFT_OUT = 3
_LONGEST_TITLE = 140
_HEATS = 4  # As in report.css.


class AnySummary(Summary, total=False):
    """A summary, with the fields that only some methods have."""

    viewpoints: list[ViewpointReport]
    alpha_levels: list[float]
    fuzzy_centers: CenterCuts
    center_bounds: Bounds[Any] | None


class Styles:
    """Writes values as their columns call for."""

    def __init__(self, model: ModelDocument, table: Table) -> None:
        self._table = weakref.proxy(table)  # Jinja keeps what it is given in a cycle.
        self._types = {feature.name: feature.type for feature in model.encoding.features}

    def __call__(self, column: str, value: float | str | None, gap: float | None) -> str:
        """`gap` is a difference that must show."""
        kind = self._types.get(column)
        if isinstance(value, str):
            return value[:5] if kind == "time" else value  # To the minute.
        if kind in ("flag", "tag"):
            return percent(value)
        return number(value, gap, holds_years(self._table, column))


class CenterCell(NamedTuple):
    value: str
    detail: str | None
    heat: int  # Below 0 for the lower centers, above for the higher, and 0 for a category.


def cards(result: AnySummary, table: Table, shown: list[int]) -> list[Mapping[str, object]]:
    """Each profile, with what is drawn from it."""
    given = {each["cluster"]: each.get("name") for each in result.get("viewpoints") or ()}
    stability = result.get("stability")
    naming = [result["parameters"]["id_column"], title_column(table)]
    columns = [name for name in dict.fromkeys(naming) if name]

    def row_name(row: int) -> str:
        cells = filter(None, (table.cell(column, row) for column in columns))
        return short(": ".join(cells), _LONGEST_TITLE) or f"row {row}"

    found: list[Mapping[str, object]] = []
    for cluster in shown:
        profile = result["profiles"][cluster]
        overlap = np.nan_to_num(np.array(profile["overlap"], float))
        overlap[cluster] = -1
        left_out = sorted(profile["left_out"], key=lambda each: -abs(each["effect"]))
        typical = profile["typical_rows"]
        details = {
            "name": profile.get("name") or given.get(cluster) or f"Cluster {cluster}",
            "totals": profile.get("totals", []),
            "left_out": [
                each for each in left_out[:_MOST_LEFT_OUT] if abs(each["effect"]) >= SMALLEST_EFFECT
            ],
            "typical": [row_name(row) for row in typical],
            "borderline": [
                row_name(row) for row in profile["borderline_rows"] if row not in typical
            ],
            "neighbor": int(overlap.argmax()),
            "shared": float(overlap.max()),
            "stability": stability["jaccard"][cluster] if stability else None,
        }
        found.append({**profile, **details})
    return found


def telling_features(result: AnySummary, most: int = _MOST_FEATURES) -> list[int]:
    """The positions of all the features, or else of those that set clusters apart the most."""
    strength = dict.fromkeys(result["features"], 0.0)
    for profile in result["profiles"]:
        for trait in profile["traits"]:
            # A trait may also be of something derived, such as a fuzzy column's width.
            if (name := trait["column"]) in strength:
                strength[name] = max(strength[name], abs(trait["effect"]))
    return sorted(np.argsort(np.negative(list(strength.values())), kind="stable")[:most].tolist())


def center_table(
    result: AnySummary,
    model: ModelDocument,
    table: Table,
    points: Points,
    labels: Codes,
    shown: list[int],
) -> dict[str, list[CenterCell]]:
    """A row of cells for each feature."""
    styles = Styles(model, table)
    # What wraps round has no lowest.
    places = {
        each.name: place for place, each in enumerate(model.encoding.numeric) if not each.wraps
    }
    categories = {feature.name: place for place, feature in enumerate(model.encoding.categorical)}
    if weight_column := result["parameters"].get("weight_column"):
        points = points._replace(weights=np.array(table.values(str(weight_column))))
    rows = {}
    for position in telling_features(result):
        name = result["features"][position]
        if name in categories:
            rows[name] = _commonest(model, categories[name], points, labels, shown)
            continue
        values: list[Any] = [result["centers"][cluster][position] for cluster in shown]
        gap = None if isinstance(values[0], str) else max(values) - min(values)
        style = partial(styles, name, gap=gap)
        centers = model.centers[shown, places[name]] if name in places else np.zeros(len(shown))
        heats = _HEATS * (2 * centers - centers.min() - centers.max()) / (np.ptp(centers) or 1)
        rows[name] = [
            CenterCell(style(value), _span(result, cluster, position, style), round(heat))
            for cluster, value, heat in zip(shown, values, heats.tolist(), strict=True)
        ]
    return rows


def _commonest(
    model: ModelDocument, category: int, points: Points, labels: Codes, shown: list[int]
) -> list[CenterCell]:
    """Counted as the profiles count, since a center's own shares would not match theirs."""
    levels = model.encoding.categorical[category].levels
    alone = Points.from_columns(
        np.empty((0, points.rows)),
        has_blanks=False,
        codes=points.codes[category : category + 1],
        level_counts=[len(levels)],
        weights=points.weights,
    )
    shares = contrasts(alone, np.array(labels, np.int32), model.clusters).means[shown]
    return [
        CenterCell(levels[own.argmax()], percent(own.max()), 0)
        if own.max() > 0
        else CenterCell("–", None, 0)
        for own in shares
    ]


def _span(
    result: AnySummary, cluster: int, position: int, style: Callable[[Any], str]
) -> str | None:
    """The foot of a fuzzy center, as it is plotted, or the bounds that interval viewpoints give."""
    if cuts := result.get("fuzzy_centers"):
        ends = [cuts[end][0][cluster][position] for end in ENDS]
    elif bounds := result.get("center_bounds"):
        ends = [bounds[end][cluster][position] for end in ENDS]
    else:
        return None
    low, high = map(style, ends)
    return None if low == high else f"{low} to {high}"
