"""Puts the report together. A section appears when the result has the fields for it."""

from functools import cache
from typing import NamedTuple

import jinja2
import numpy as np
import orjson

from softmeans.encoding.layout import layout_of
from softmeans.json_text import json_bytes
from softmeans.report import POLICY, STYLE, axes, figures, plots
from softmeans.report.figures import AnySummary
from softmeans.report.map import draw_map
from softmeans.report.sample import Sample, color_of
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import ENDS
from softmeans.tables.table import Table
from softmeans.wording import Labels, counted, exact, number, percent, short
from softmeans.work import DROPPED_LABEL, Clustering
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import NOISE_LABEL

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("softmeans.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(number=number, exact=exact, percent=percent, short=short, counted=counted)
_templates.filters.update(color=color_of, anchor=axes.anchor)
_templates.globals.update(policy=POLICY, style=STYLE, grid=axes.GRID)

_MOST_CLUSTERS = 24
_MOST_NUMBERED = 60
_MOST_FUZZY_PLOTS = 9
_BINS = 20
_CLEAR = 0.7
_ROWS_AT_A_TIME = 1 << 18


class Certainty(NamedTuple):
    plot: axes.Plot
    threshold: float
    clear_share: float  # Of the rows that reach the threshold.


def render(clustering: Clustering, model: ModelDocument, table: Table, points: Points) -> str:
    """`points` are the table's rows in the space of the model's centers."""
    result: AnySummary = orjson.loads(json_bytes(clustering.summary))  # Null for NaN, as if stored.
    labels = clustering.row_arrays["labels"]
    largest = np.argsort(np.negative(result["sizes"]), kind="stable").tolist()
    shown = sorted(largest[:_MOST_CLUSTERS])
    sample, layout = Sample.of(clustering, points), layout_of(table, model.encoding, model.centers)
    is_vector = layout == "vector"

    in_full: dict[str, str] = {}  # What was cut short, as the templates come upon it.
    label = Labels([*table.names, *result["features"]], in_full)
    levels = {column.name: list(column.levels) for column in table.columns}
    levels |= {feature.name: feature.levels for feature in model.encoding.features}
    return _templates.get_template("report.html").render(
        result=result,
        algorithm=model.algorithm,
        is_vector=is_vector,
        label=label,
        level_label=cache(lambda column: Labels(levels.get(column, ()), in_full)),
        in_full=in_full,
        styled=figures.Styles(model, table),
        shown=shown,
        cards=figures.cards(result, table, shown),
        noise=int(np.count_nonzero(labels == NOISE_LABEL)),
        outliers=int(np.count_nonzero(clustering.row_arrays["outliers"])),
        certainty=_certainty_of(clustering),
        map=draw_map(sample, model, table, largest[:_MOST_NUMBERED], None if is_vector else label),
        curves=dict(plots.curves(sample, model, shown, label)) if layout == "curve" else {},
        centers=not is_vector and figures.center_table(result, model, table, points, labels, shown),
        fuzzy_centers=_fuzzy_centers(result, shown),
        convergence=plots.convergence(result["trace"]),
    )


def _fuzzy_centers(result: AnySummary, shown: list[int]) -> dict[str, axes.Plot]:
    if not result.get("fuzzy_centers"):
        return {}
    found = {}
    for position in figures.telling_features(result, _MOST_FUZZY_PLOTS):
        lower, upper = (
            np.array([[center[position] for center in cut] for cut in result["fuzzy_centers"][end]])
            for end in ENDS
        )
        if lower.dtype.kind in "fi":  # A category has no shape.
            name = result["features"][position]
            found[name] = plots.fuzzy_centers(result["alpha_levels"], lower, upper, shown)
    return found


def _certainty_of(clustering: Clustering) -> Certainty:
    labels, memberships = clustering.row_arrays["labels"], clustering.row_arrays["memberships"]
    counts = np.zeros(_BINS)
    for first in range(0, len(labels), _ROWS_AT_A_TIME):
        rows = first + np.flatnonzero(labels[first : first + _ROWS_AT_A_TIME] >= 0)
        bins = (memberships[rows, labels[rows]] * _BINS).astype(np.intp)
        counts += np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    fitted = np.count_nonzero(labels != DROPPED_LABEL)  # Noise rows too: they are not placed.
    clear = counts[round(_CLEAR * _BINS) :].sum()
    return Certainty(plots.histogram(counts), _CLEAR, clear / fitted)
