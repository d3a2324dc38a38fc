"""Putting the page together. A section appears when the result has the fields for it."""

from typing import Any

import jinja2
import numpy as np

from softmeans.json_text import as_json
from softmeans.report import formats, plots, sections
from softmeans.report.colors import cluster_colors
from softmeans.report.drawing import drawing
from softmeans.report.map import draw_map
from softmeans.schemas.model import ModelDocument
from softmeans.tables.table import Table
from softmeans.wording import counted, percent, short
from softmeans.work import Outcome
from softmeans_algorithms.core.points import Points

_MOST_FUZZY_PLOTS = 9

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("softmeans.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    number=formats.number,
    exact=formats.exact,
    percent=percent,
    short=short,
    counted=counted,
)


def render(outcome: Outcome, model: ModelDocument, table: Table, points: Points) -> str:
    """`points` are the table's rows in the space of the model's centers."""
    result = as_json(outcome.summary)
    colors = cluster_colors(len(result["centers"]))
    shown = sections.shown_clusters(result)
    certainty = sections.certainty_of(outcome)
    searched = result["selection"] and result["selection"]["candidates"]
    with drawing():
        map_ = draw_map(outcome, model, points, colors)
        images = {
            "certainty": plots.draw_certainty(certainty.counts),
            "trace": result["trace"] and plots.draw_trace(result["trace"]),
            "selection": searched and plots.draw_selection(result["selection"]),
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
        outliers=int(np.count_nonzero(outcome.row_arrays["outliers"])),
        cards=sections.cluster_cards(result, table, shown),
        centers=sections.center_table(result, model, shown),
    )


def _fuzzy_centers(result: dict[str, Any], shown: list[int], colors: list[str]) -> dict[str, str]:
    if not result.get("fuzzy_centers"):
        return {}
    lower, upper = (np.array(result["fuzzy_centers"][end])[:, shown] for end in ("lower", "upper"))
    return {
        result["features"][position]: plots.draw_fuzzy_centers(
            result["alpha_levels"],
            lower[..., position],
            upper[..., position],
            [colors[cluster] for cluster in shown],
        )
        for position in sections.telling_features(result, _MOST_FUZZY_PLOTS)
    }
