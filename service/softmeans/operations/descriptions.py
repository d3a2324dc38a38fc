"""A cluster's traits as one plain sentence."""

import math
from collections.abc import Container
from typing import Any

from softmeans.wording import counted, percent, short

_TRAITS_IN_A_SENTENCE = 3
_VERY = 1.5  # Standard deviations.
_SOMEWHAT = 0.5


def describe(
    cluster: int, size: int, rows: int, traits: list[dict[str, Any]], dates: Container[str]
) -> str:
    """`traits` are `schemas.analysis.ColumnSummary`s, strongest first; `dates` are column names."""
    if not size:
        return f"Cluster {cluster} has no rows of its own."
    subject = f"Cluster {cluster} ({counted(size, 'row')}, {percent(size / rows)})"
    if not traits:
        return f"{subject} is close to the average on every column."
    *others, last = [_phrase(trait, dates) for trait in traits[:_TRAITS_IN_A_SENTENCE]]
    return f"{subject} has {', '.join(others)}{' and ' if others else ''}{last}."


def _phrase(trait: dict[str, Any], dates: Container[str]) -> str:
    name, effect = short(trait["column"]), trait["effect"]
    value, overall = trait["value"], trait["overall"]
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
