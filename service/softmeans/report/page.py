"""The page's tables and cards. A section appears when the result has the fields for it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jinja2
import numpy as np
import orjson

from softmeans.json_text import json_bytes
from softmeans.report import plots
from softmeans.report.map import draw_map
from softmeans.report.plots import cluster_colors, drawing
from softmeans.schemas.linguistic import CenterCuts
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import ENDS, Bounds, ColumnSummary, Summary
from softmeans.schemas.viewpoints import ViewpointReport
from softmeans.tables.table import Table
from softmeans.wording import counted, exact, number, percent, short
from softmeans.work import DROPPED_LABEL, Clustering
from softmeans_algorithms.analysis.profiles import SMALLEST_EFFECT
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.points import Points

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("softmeans.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(number=number, exact=exact, percent=percent, short=short, counted=counted)

_MOST_CLUSTERS = 24
_MOST_FEATURES = 30
_MOST_FUZZY_PLOTS = 9
_NAMED_ROWS = 3
_HEADLINE_TRAITS = 2
_MOST_LEFT_OUT = 3
_BINS = 20
_CLEAR = 0.7
_ROWS_AT_A_TIME = 1 << 18


class _Shown(Summary, total=False):
    """A summary, with the fields that only some methods have."""

    viewpoints: list[ViewpointReport]
    alpha_levels: list[float]
    fuzzy_centers: CenterCuts
    center_bounds: Bounds[Any] | None
    category_shares: list[dict[str, dict[str, float]]]


class Certainty(NamedTuple):
    counts: Floats  # Of the rows' memberships in their own clusters, in equal bins from 0 to 1.
    threshold: float
    clear_share: float  # Of the rows that reach the threshold.


class CenterCell(NamedTuple):
    text: str
    detail: str | None
    heat: float  # From −1 for the lowest center to 1 for the highest; 0 for a category.


def render(clustering: Clustering, model: ModelDocument, table: Table, points: Points) -> str:
    """`points` are the table's rows in the space of the model's centers."""
    result: _Shown = orjson.loads(json_bytes(clustering.summary))  # Null for NaN, as if stored.
    colors = cluster_colors(len(result["centers"]))
    shown = _shown_clusters(result)
    certainty = _certainty_of(clustering)
    selection = result.get("selection")
    with drawing():
        map_ = draw_map(clustering, model, points, colors)
        images = {
            "certainty": plots.draw_certainty(certainty.counts),
            "trace": result["trace"] and plots.draw_trace(result["trace"]),
            "selection": selection and selection["candidates"] and plots.draw_selection(selection),
            "fuzzy_centers": _fuzzy_centers(result, shown, colors),
        }
    return _templates.get_template("report.html").render(
        result=result,
        algorithm=model.algorithm,
        colors=colors,
        shown=shown,
        map=map_,
        images=images,
        certainty=certainty,
        outliers=int(np.count_nonzero(clustering.row_arrays["outliers"])),
        cards=_cluster_cards(result, table, shown),
        centers=_center_table(result, model, shown),
    )


def _fuzzy_centers(result: _Shown, shown: list[int], colors: list[str]) -> dict[str, str]:
    if not result.get("fuzzy_centers"):
        return {}
    lower, upper = (np.array(result["fuzzy_centers"][end], float)[:, shown] for end in ENDS)
    return {
        result["features"][position]: plots.draw_fuzzy_centers(
            result["alpha_levels"],
            lower[..., position],
            upper[..., position],
            [colors[cluster] for cluster in shown],
        )
        for position in _telling_features(result, _MOST_FUZZY_PLOTS)
        if not np.isnan(lower[0, 0, position])  # A category has no cuts.
    }


def _certainty_of(clustering: Clustering) -> Certainty:
    labels, memberships = clustering.row_arrays["labels"], clustering.row_arrays["memberships"]
    counts = np.zeros(_BINS)
    for first in range(0, len(labels), _ROWS_AT_A_TIME):
        rows = first + np.flatnonzero(labels[first : first + _ROWS_AT_A_TIME] >= 0)
        bins = (memberships[rows, labels[rows]] * _BINS).astype(np.intp)
        counts += np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    fitted = np.count_nonzero(labels != DROPPED_LABEL)  # Noise rows too: they are not placed.
    return Certainty(counts, _CLEAR, counts[round(_CLEAR * _BINS) :].sum() / fitted)


def _shown_clusters(result: _Shown) -> list[int]:
    """All the clusters, or else the largest, in their order."""
    largest = np.argsort(np.negative(result["sizes"]), kind="stable")[:_MOST_CLUSTERS]
    return sorted(largest.tolist())


def _cluster_cards(result: _Shown, table: Table, shown: list[int]) -> list[Mapping[str, object]]:
    names = {each["cluster"]: each["name"] for each in result.get("viewpoints") or ()}
    stability = result.get("stability")
    id_column = result["parameters"]["id_column"]
    cards: list[Mapping[str, object]] = []
    for cluster in shown:
        profile = result["profiles"][cluster]
        overlap = np.nan_to_num(np.array(profile["overlap"], float))
        overlap[cluster] = -1
        left_out = sorted(profile["left_out"], key=lambda each: -abs(each["effect"]))
        telling = [each for each in left_out if abs(each["effect"]) >= SMALLEST_EFFECT]
        details = {
            "name": names.get(cluster),
            "headline": [_headline(trait) for trait in profile["traits"][:_HEADLINE_TRAITS]],
            "left_out": telling[:_MOST_LEFT_OUT],
            "typical": _row_names(table, id_column, profile["typical_rows"]),
            "borderline": _row_names(table, id_column, profile["borderline_rows"]),
            "neighbor": int(overlap.argmax()),
            "shared": float(overlap.max()),
            "stability": stability["jaccard"][cluster] if stability else None,
        }
        cards.append({**profile, **details})
    return cards


def _headline(trait: ColumnSummary) -> str:
    column, value = short(trait["column"], 24), trait["level"] or trait["value"]
    if isinstance(value, str):
        return f"{column}: {short(value, 24)}"
    return f"{'high' if trait['effect'] > 0 else 'low'} {column}"


def _row_names(table: Table, id_column: str | None, rows: list[int]) -> list[str]:
    return [
        (id_column and table.cell(id_column, row)) or f"row {row}" for row in rows[:_NAMED_ROWS]
    ]


def _telling_features(result: _Shown, most: int = _MOST_FEATURES) -> list[int]:
    """The positions of all the features, or else of those that set clusters apart the most."""
    strength = dict.fromkeys(result["features"], 0.0)
    for profile in result["profiles"]:
        for trait in profile["traits"]:
            # A trait may also be of something derived, such as a fuzzy column's width.
            if (name := trait["column"]) in strength:
                strength[name] = max(strength[name], abs(trait["effect"]))
    return sorted(np.argsort(np.negative(list(strength.values())), kind="stable")[:most].tolist())


def _center_table(
    result: _Shown, model: ModelDocument, shown: list[int]
) -> dict[str, list[CenterCell]]:
    """A row of cells for each feature."""
    places = {feature.name: place for place, feature in enumerate(model.encoding.numeric)}
    scaled = model.centers[shown]
    table = {}
    for position in _telling_features(result):
        name = result["features"][position]
        values: list[Any] = [result["centers"][cluster][position] for cluster in shown]
        gap = None if isinstance(values[0], str) else max(values) - min(values)
        heats = _heats(scaled[:, places[name]]) if name in places else np.zeros(len(shown))
        table[name] = [
            CenterCell(number(value, gap), _detail(result, cluster, position, gap), float(heat))
            for cluster, value, heat in zip(shown, values, heats, strict=True)
        ]
    return table


def _heats(centers: Floats) -> Floats:
    low, high = centers.min(), centers.max()
    heats: Floats = 2 * (centers - low) / (high - low) - 1 if high > low else centers * 0
    return heats


def _detail(result: _Shown, cluster: int, position: int, gap: float | None) -> str | None:
    """The commonest level's share, or the center's widest bounds."""
    name, value = result["features"][position], result["centers"][cluster][position]
    shares = result.get("category_shares")
    if shares and str(value) in shares[cluster].get(name, ()):
        return f"{shares[cluster][name][str(value)]:.0%}"
    if not (bounds := result.get("center_bounds")):
        return None
    # Bounds come as one matrix, or as one for each α level, widest first.
    ends = (
        end[0] if isinstance(end[0][0], list) else end for end in (bounds["lower"], bounds["upper"])
    )
    low, high = (number(matrix[cluster][position], gap) for matrix in ends)
    return None if low == high else short(f"{low} to {high}")
