"""The colors and style of all plots, and the smaller plots, each drawn as an image's URL."""

import base64
import colorsys
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from softmeans.schemas.result import Selection, TraceEntry
from softmeans.schemas.spectral import SpectralSelection
from softmeans.wording import number
from softmeans_algorithms.core.arrays import Floats

INK = "#1c2430"
MUTED = "#66707f"
RULE = "#e3e6eb"
ACCENT = "#2f6db5"
UNSURE = np.array(to_rgb("#dcdfe4"))

# The first few stay apart under the common kinds of color blindness.
_PALETTE = (
    *("#2f6db5", "#e07b1a", "#1b9474", "#b8477d", "#6f58c4"),
    *("#a68a00", "#2aa3c7", "#c9402f", "#5f8f23", "#7d5a44"),
)
_GOLDEN_TURN = 0.381966

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "softmeans",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "grid.color": RULE,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
}
_PAGE_FONTS = b"system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_DOTS_AN_INCH = 190

# Matplotlib's settings are global, and it is not thread-safe.
_turn = threading.Lock()

_HALF_WIDTH = (5.2, 2.6)
_MOST_MARKERS = 40
_MOST_STEPS = 2_000


def cluster_colors(clusters: int) -> list[str]:
    more = (
        to_hex(colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, 0.34 + 0.07 * (index % 3), 0.62))
        for index in range(len(_PALETTE), clusters)
    )
    return [*_PALETTE[:clusters], *more]


def shaded(colors: Floats, certainty: Floats) -> Floats:
    """RGB rows that fade to gray as certainty falls from 1 to 0."""
    faded: Floats = UNSURE + (colors - UNSURE) * np.clip(certainty, 0, 1)[:, None]
    return faded


@contextmanager
def drawing() -> Iterator[None]:
    """Plots must be made and turned into images within this."""
    with _turn, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_plot(width: float, height: float, *, left: float = 0.7, bottom: float = 0.5) -> Axes:
    """Sizes are in inches. Fixed margins spare the second drawing that a layout engine needs."""
    edge = 0.18
    box = (left / width, bottom / height, 1 - (left + edge) / width, 1 - (bottom + edge) / height)
    return Figure((width, height)).add_axes(box)


def image_of(plot: Axes) -> str:
    """A `data:` URL. Inside an image, no text can act as markup."""
    buffer = io.BytesIO()
    figure = plot.get_figure(root=True)
    assert figure is not None
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=_DOTS_AN_INCH, transparent=True, metadata=unsigned)
    svg = buffer.getvalue().replace(b"'DejaVu Sans', sans-serif", _PAGE_FONTS)
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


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


def draw_trace(trace: list[TraceEntry]) -> str:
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


def draw_selection(selection: Selection | SpectralSelection) -> str:
    """The elbow at every count if the search has them, and otherwise the candidates' scores."""
    plot = new_plot(*_HALF_WIDTH)
    if elbows := selection.get("elbows"):
        measure, heights = "elbow", np.array(elbows, float)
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
