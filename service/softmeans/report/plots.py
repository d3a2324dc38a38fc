"""The smaller plots: curves, fuzzy centers, memberships and convergence."""

from collections.abc import Callable, Iterator

import numpy as np

from softmeans.encoding import scaled, unscaled
from softmeans.report.axes import (
    Axis,
    Path,
    Plot,
    feature_axis,
    line,
    number_axis,
    spanning,
    with_ticks,
)
from softmeans.report.sample import Sample, color_of
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import TraceEntry
from softmeans_algorithms.core.arrays import Floats

_MOST_STEPS = 120
_MOST_CURVES = 150  # In one plot.
_MOST_VERTICES = 80_000  # In all the plots of curves.
_MOST_PASSES = 500


def curves(
    sample: Sample, model: ModelDocument, shown: list[int], label: Callable[[str], str]
) -> Iterator[tuple[int, Plot]]:
    """For each cluster, its rows across the columns, shaded by membership, and its center."""
    numeric = model.encoding.numeric
    places = np.flatnonzero([feature.type == "number" for feature in numeric])
    places = places[np.linspace(0, len(places) - 1, min(len(places), _MOST_STEPS)).astype(int)]
    steps = [numeric[place] for place in places]
    # The columns are scaled apart, but drawn on one axis: the first one's.
    rows, centers = (
        scaled(steps[0], unscaled(steps, each[:, places]))
        for each in (sample.points.numbers(), model.centers)
    )
    bulk = np.nanquantile(rows, [0.002, 0.998])
    y = feature_axis(spanning(np.append(centers[shown], bulk), upright=True), steps[0])
    last = len(steps) - 1
    order = [0, last, last // 2, *range(last)]
    x = with_ticks(Axis(0, last), ((step, label(steps[step].name)) for step in order))
    across = x.place(np.arange(len(steps), dtype=float))

    most = min(_MOST_CURVES, _MOST_VERTICES // (len(shown) * len(steps)))
    for cluster in shown:
        own = np.flatnonzero(sample.labels == cluster)
        own = own[:: max(1, -(-len(own) // most))]
        paths = [
            Path(f"curve {style}", "".join(line(across, y.place(rows[row])) for row in group))
            for style, group in sample.by_style(own)
        ]
        yield cluster, Plot(x, y, [*paths, Path("center", line(across, y.place(centers[cluster])))])


def fuzzy_centers(levels: list[float], lower: Floats, upper: Floats, shown: list[int]) -> Plot:
    """One column's centers, from the (levels × clusters) ends of their α-cuts."""
    x = number_axis(spanning(np.append(lower[:, shown], upper[:, shown])))
    y = with_ticks(Axis(0, 1.05), [(0, "0"), (1, "1")])
    heights = y.place(np.array([0, *levels, *levels[::-1], 0]))
    outlines = np.vstack([lower[0], lower, upper[::-1], upper[0]])
    paths = [
        Path(f"shape {color_of(cluster)}", line(x.place(outlines[:, cluster]), heights))
        for cluster in shown
    ]
    return Plot(x, y, paths)


def histogram(counts: Floats) -> Plot:
    """`counts` are of memberships, in equal bins from 0 to 1."""
    x = with_ticks(Axis(0, 1), [(share, f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)])
    y = Axis(0, max(counts.max(), 1))
    sides = np.array([0.06, 0.06, 0.94, 0.94])
    bars = (
        line((place + sides) / len(counts), y.place(np.array([0, count, count, 0])))
        for place, count in enumerate(counts)
    )
    return Plot(x, y, [Path("bars", "".join(bars))])


def convergence(trace: list[TraceEntry]) -> Plot | None:
    steps = [*trace[: -1 : 1 + len(trace) // _MOST_PASSES], *trace[-1:]]
    passes, objectives = (
        np.array([step["iteration"] for step in steps], float),
        np.array([step["objective"] for step in steps], float),
    )
    if np.isfinite(objectives).sum() < 2:
        return None
    x = number_axis(spanning(passes, "pass"), whole=True)
    # A fit that starts at its answer must not have its last digits blown up into a cliff.
    framed = np.append(objectives, objectives[-1] * np.array([0.996, 1.004]))
    y = number_axis(spanning(framed, upright=True))
    return Plot(x, y, [Path("trace", line(x.place(passes), y.place(objectives)))])
