"""Plots as data for the `plot` template, which draws them in SVG at any size.

Positions are shares of the frame, so a plot stretches while its text and dots keep their size.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from softmeans.encoding import decode_value, scaled, unscaled
from softmeans.schemas.encoding import Feature
from softmeans.wording import number, short
from softmeans_algorithms.core.arrays import Floats

GRID = 1000
"""Paths are drawn on whole numbers up to this."""

# The smallest frame, a phone's, in pixels. Labels that are apart there are apart everywhere.
NARROWEST = 250
_LETTER, _GUTTER, _OVERHANG = 7, 12, 8
_LEAST_GAP = 0.16
_LONGEST_TICK = 16
_MARGIN = 0.04


class Tick(NamedTuple):
    at: float
    label: str


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[Tick] = ()
    title: str = ""
    upright: bool = False

    def place(self, values: Floats | float) -> Floats:
        shares: Floats = (np.asarray(values) - self.low) / (self.high - self.low)
        return shares


class Path(NamedTuple):
    style: str  # CSS classes.
    steps: str


class Plot(NamedTuple):
    x: Axis
    y: Axis
    paths: list[Path]


def spanning(values: Floats, title: str = "", *, upright: bool = False) -> Axis:
    """With a margin, and no ticks."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = max(_MARGIN * (high - low), 1e-12 * abs(low)) or 1
    return Axis(low - margin, high + margin, title=title, upright=upright)


def with_ticks(axis: Axis, candidates: Iterable[tuple[float, str]]) -> Axis:
    """Takes each (value, label) in turn, unless it would crowd one already taken."""
    ticks: list[Tick] = []
    for value, label in candidates:
        new = Tick(float(axis.place(value)), short(label, _LONGEST_TICK))
        if 0 <= new.at <= 1 and not any(_crowd(new, old, axis.upright) for old in ticks):
            ticks.append(new)
    return axis._replace(ticks=sorted(ticks))


def _crowd(one: Tick, other: Tick, upright: bool) -> bool:
    (_, end), (start, _) = sorted(map(_extent, (one, other)))
    touch = not upright and start - end < _GUTTER / NARROWEST
    return touch or abs(one.at - other.at) < _LEAST_GAP or one.label == other.label


def _extent(tick: Tick) -> tuple[float, float]:
    """A label's anchor slides with its place, so that it never leaves the frame."""
    width = len(tick.label) * _LETTER / NARROWEST
    start = tick.at - width * {"start": 0, "middle": 0.5, "end": 1}[anchor(tick)]
    return start, start + width


def anchor(tick: Tick) -> str:
    reach = (len(tick.label) * _LETTER / 2 - _OVERHANG) / NARROWEST
    return "start" if tick.at < reach else "end" if tick.at > 1 - reach else "middle"


def number_axis(axis: Axis, *, whole: bool = False) -> Axis:
    return with_ticks(axis, _round_numbers(axis.low, axis.high, axis.upright, whole, False))


def feature_axis(axis: Axis, feature: Feature, *, years: bool = False) -> Axis:
    """An axis in the feature's scaled units, with ticks in its own."""
    marks = np.linspace(axis.low, axis.high, 7)
    own = unscaled([feature], marks[:, None])[:, 0].tolist()
    low, middle, high = own[::3]
    candidates: Iterable[tuple[float, str]]
    if feature.type != "number":
        candidates = [(value, str(decode_value(feature, value))[:10]) for value in own[1::2]]
    elif middle - low > 0.4 * (high - low):
        candidates = _round_numbers(low, high, axis.upright, years, years)
    else:  # A log scale.
        top = math.floor(math.log10(max(abs(low), abs(high))))
        values = [
            step * 10.0**power for step in (1, 5, 2, 3, -1) for power in range(top, top - 9, -1)
        ]
        candidates = [(value, f"{value:,.12g}".replace("-", "−")) for value in (0.0, *values)]
    return with_ticks(axis, ((float(scaled(feature, value)), label) for value, label in candidates))


def _round_numbers(
    low: float, high: float, upright: bool, whole: bool, years: bool
) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten, as many as a narrow plot has room for."""
    letters = 0 if upright else max(len(number(end, high - low)) for end in (low, high))
    least = (high - low) * max((letters * _LETTER + _GUTTER) / NARROWEST, _LEAST_GAP * 1.01)
    least = min(least, (high - low) / 2)
    power = math.floor(math.log10(max(least, whole)))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= least)
    places = max(0, -math.floor(math.log10(step * 1.01)))
    show: Callable[[float], str] = f"{{:z{'' if years else ','}.{places}f}}".format
    if not 1e-5 < max(abs(low), abs(high)) < 1e13:
        show = "{:z.3g}".format
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(each * step, show(each * step).replace("-", "−")) for each in multiples]


def _on_grid(x: Floats, y: Floats) -> list[str]:
    known = ~np.isnan(y)
    placed = (np.column_stack([x[known], 1 - y[known]]).clip(0, 1) * GRID).round().astype(int)
    return [f"{across} {down}" for across, down in placed.tolist()]


def dots(x: Floats, y: Floats) -> str:
    """Strokes of next to no length, whose round ends do not stretch with the plot."""
    return "".join(f"M{point}h.01" for point in dict.fromkeys(_on_grid(x, y)))


def line(x: Floats, y: Floats) -> str:
    """It passes over blanks."""
    points = _on_grid(x, y)
    return f"M{' '.join(points)}" if points else ""
