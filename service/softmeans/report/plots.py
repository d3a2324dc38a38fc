"""The smaller plots. Each returns an image's URL."""

from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from softmeans.report.colors import ACCENT, INK, MUTED
from softmeans.report.drawing import image_of, new_plot
from softmeans.report.formats import number
from softmeans_algorithms.core.arrays import Floats

_HALF_WIDTH = (5.2, 2.6)
_MOST_MARKERS = 40
_MOST_STEPS = 2_000


def draw_certainty(counts: Floats) -> str:
    """`counts` are of the rows' strongest memberships, in equal bins from 0 to 1."""
    plot = new_plot(3.3, 1.3, left=0.15, bottom=0.28)
    width = 1 / len(counts)
    starts = np.arange(len(counts)) * width
    plot.bar(starts, counts, width * 0.88, align="edge", color=ACCENT, alpha=0.85)
    plot.set(xlim=(0, 1), yticks=[], xticks=[0, 0.25, 0.5, 0.75, 1])
    plot.xaxis.set_major_formatter(PercentFormatter(1))
    plot.spines["left"].set_visible(False)
    return image_of(plot)


def draw_trace(trace: list[dict[str, Any]]) -> str:
    plot = new_plot(*_HALF_WIDTH, left=0.95)
    steps = [*trace[: -1 : max(1, len(trace) // _MOST_STEPS)], trace[-1]]
    passes = [step["iteration"] for step in steps]
    objectives = np.array([step["objective"] for step in steps], float)
    marker = "o" if len(steps) <= _MOST_MARKERS else ""
    plot.plot(passes, objectives, color=ACCENT, marker=marker, markersize=4)
    # A fit that starts at its answer must not have its last digits blown up into a cliff.
    middle = (objectives.max() + objectives.min()) / 2
    reach = max(0.6 * np.ptp(objectives), 0.004 * abs(middle)) or 1
    plot.set(xlabel="pass", ylim=(middle - reach, middle + reach))
    plot.set_xlim(min(passes) - 0.5, max(passes) + 0.5)
    plot.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    plot.yaxis.set_major_locator(MaxNLocator(4))
    plot.yaxis.set_major_formatter(FuncFormatter(lambda y, _: number(float(y), reach)))
    plot.grid(axis="y")
    return image_of(plot)


def draw_selection(selection: dict[str, Any]) -> str:
    """The elbow at every count if the search has them, and otherwise the candidates' scores."""
    plot = new_plot(*_HALF_WIDTH)
    if "elbows" in selection:
        measure, heights = "elbow", np.array(selection["elbows"], float)
        counts = selection["min"] + np.arange(len(heights))
        plot.axhline(1, color=MUTED, linewidth=0.8, linestyle=(0, (3, 3)))
    else:
        measure = "score"
        heights = np.array([each["score"] for each in selection["candidates"]], float)
        counts = np.array([each["clusters"] for each in selection["candidates"]])
    chosen = counts == selection["clusters"]
    plot.bar(counts, heights, 0.72, color=[ACCENT if each else "#c5ccd6" for each in chosen])
    for count, height in zip(counts[chosen], heights[chosen], strict=True):
        plot.text(
            count, max(height, 0), str(count), ha="center", va="bottom", color=INK, weight="bold"
        )
    plot.set(xlabel="number of clusters", ylabel=measure)
    plot.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    plot.set_xlim(counts[0] - 0.7, counts[-1] + 0.7)
    plot.margins(y=0.1)
    plot.grid(axis="y")
    return image_of(plot)


def draw_fuzzy_centers(levels: list[float], lower: Floats, upper: Floats, colors: list[str]) -> str:
    """One column's centers, from the (levels × clusters) ends of their α-cuts."""
    plot = new_plot(3.4, 1.75, left=0.3, bottom=0.3)
    heights = [0, *levels, *levels[::-1], 0]
    for low, high, color in zip(lower.T, upper.T, colors, strict=False):
        outline = [low[0], *low, *high[::-1], high[0]]
        plot.fill(outline, heights, color=color, alpha=0.16, linewidth=0)
        plot.plot(outline, heights, color=color, linewidth=1.4)
    plot.set(ylim=(0, 1.06), yticks=[0, 1])
    plot.xaxis.set_major_locator(MaxNLocator(4))
    return image_of(plot)
