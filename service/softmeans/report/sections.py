"""What the page's tables and cards hold, cut to a size that can be read."""

from typing import Any, NamedTuple

import numpy as np

from softmeans.report.formats import number
from softmeans.schemas.model import ModelDocument
from softmeans.tables.table import Table
from softmeans.wording import short
from softmeans.work import DROPPED_LABEL, Outcome
from softmeans_algorithms.analysis.profiles import SMALLEST_EFFECT
from softmeans_algorithms.core.arrays import Floats

MOST_CLUSTERS = 24
_MOST_FEATURES = 30
_NAMED_ROWS = 3
_HEADLINE_TRAITS = 2
_MOST_LEFT_OUT = 3
_BINS = 20
_CLEAR = 0.7
_ROWS_AT_A_TIME = 1 << 18


class Certainty(NamedTuple):
    counts: Floats  # Of the rows' memberships in their own clusters, in equal bins from 0 to 1.
    threshold: float
    clear_share: float  # Of the rows that reach the threshold.


class CenterCell(NamedTuple):
    text: str
    detail: str | None
    heat: float  # From −1 for the lowest center to 1 for the highest; 0 for a category.


def certainty_of(outcome: Outcome) -> Certainty:
    labels, memberships = outcome.row_arrays["labels"], outcome.row_arrays["memberships"]
    counts = np.zeros(_BINS)
    for first in range(0, len(labels), _ROWS_AT_A_TIME):
        rows = first + np.flatnonzero(labels[first : first + _ROWS_AT_A_TIME] >= 0)
        bins = (memberships[rows, labels[rows]] * _BINS).astype(np.intp)
        counts += np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    fitted = np.count_nonzero(labels != DROPPED_LABEL)  # Noise rows too: they are not placed.
    return Certainty(counts, _CLEAR, counts[round(_CLEAR * _BINS) :].sum() / fitted)


def shown_clusters(result: dict[str, Any]) -> list[int]:
    """All the clusters, or else the largest, in their order."""
    largest = np.argsort(np.negative(result["sizes"]), kind="stable")[:MOST_CLUSTERS]
    return sorted(largest.tolist())


def cluster_cards(result: dict[str, Any], table: Table, shown: list[int]) -> list[dict[str, Any]]:
    names = {each["cluster"]: each["name"] for each in result.get("viewpoints") or ()}
    jaccard = (result.get("stability") or {}).get("jaccard")
    id_column = result["parameters"]["id_column"]
    cards = []
    for cluster in shown:
        profile = result["profiles"][cluster]
        overlap = np.nan_to_num(np.array(profile["overlap"], float))
        overlap[cluster] = -1
        left_out = sorted(profile["left_out"], key=lambda each: -abs(each["effect"]))
        telling = [each for each in left_out if abs(each["effect"]) >= SMALLEST_EFFECT]
        details = {
            "name": names.get(cluster),
            "headline": [_in_brief(trait) for trait in profile["traits"][:_HEADLINE_TRAITS]],
            "left_out": telling[:_MOST_LEFT_OUT],
            "typical": _row_names(table, id_column, profile["typical_rows"]),
            "borderline": _row_names(table, id_column, profile["borderline_rows"]),
            "neighbor": int(overlap.argmax()),
            "shared": float(overlap.max()),
            "stability": jaccard[cluster] if jaccard else None,
        }
        cards.append(profile | details)
    return cards


def _in_brief(trait: dict[str, Any]) -> str:
    column, value = short(trait["column"], 24), trait["level"] or trait["value"]
    if isinstance(value, str):
        return f"{column}: {short(value, 24)}"
    return f"{'high' if trait['effect'] > 0 else 'low'} {column}"


def _row_names(table: Table, id_column: str | None, rows: list[int]) -> list[str]:
    return [
        (id_column and table.cell(id_column, row)) or f"row {row}" for row in rows[:_NAMED_ROWS]
    ]


def telling_features(result: dict[str, Any], most: int = _MOST_FEATURES) -> list[int]:
    """The positions of all the features, or else of those that set clusters apart the most."""
    strength = dict.fromkeys(result["features"], 0.0)
    for profile in result["profiles"]:
        for trait in profile["traits"]:
            # A trait may also be of something derived, such as a fuzzy column's width.
            if (name := trait["column"]) in strength:
                strength[name] = max(strength[name], abs(trait["effect"]))
    return sorted(np.argsort(np.negative(list(strength.values())), kind="stable")[:most].tolist())


def center_table(
    result: dict[str, Any], model: ModelDocument, shown: list[int]
) -> dict[str, list[CenterCell]]:
    """A row of cells for each feature."""
    places = {feature.name: place for place, feature in enumerate(model.encoding.numeric)}
    scaled = model.centers[shown]
    table = {}
    for position in telling_features(result):
        name = result["features"][position]
        values = [result["centers"][cluster][position] for cluster in shown]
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


def _detail(result: dict[str, Any], cluster: int, position: int, gap: float | None) -> str | None:
    """The commonest level's share, or the center's widest bounds."""
    name, value = result["features"][position], result["centers"][cluster][position]
    shares = result.get("category_shares")
    if shares and name in shares[cluster]:
        return f"{shares[cluster][name][value]:.0%}"
    if not (bounds := result.get("center_bounds")):
        return None
    # Bounds come as one matrix, or as one for each α level, widest first.
    ends = (
        end[0] if isinstance(end[0][0], list) else end for end in (bounds["lower"], bounds["upper"])
    )
    low, high = (number(matrix[cluster][position], gap) for matrix in ends)
    return None if low == high else short(f"{low} to {high}")
