"""The rows that a report draws, and the styles that show their clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softmeans.work import DROPPED_LABEL, Clustering
from softmeans_algorithms.core.arrays import Codes, Flags, Indices
from softmeans_algorithms.core.points import Points, sample_rows

# Both as in report.css.
_COLORS = 24
_SHADES = 5

_MOST_ROWS = 10_000
_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 100


def color_of(cluster: int) -> str:
    return "noise" if cluster < 0 else f"c{cluster % _COLORS}"


@dataclass(frozen=True)
class Sample:
    points: Points
    labels: Codes
    strongest: np.ndarray  # Each row's highest membership.
    shades: Indices  # From 0, for a row shared equally, up to one that is wholly its cluster's.
    outliers: Flags

    @classmethod
    def of(cls, clustering: Clustering, points: Points) -> "Sample":
        """Random rows, and some of every cluster, however small it is."""
        arrays, profiles = clustering.row_arrays, clustering.summary["profiles"]
        columns = points.dimensions + len(points.codes)
        size = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // columns))
        typical = [row for profile in profiles for row in profile["typical_rows"]][:size]
        drawn = sample_rows(points.rows, size, np.random.default_rng(0))
        rows = np.union1d(drawn, np.array(typical, np.intp))
        rows = rows[arrays["labels"][rows] != DROPPED_LABEL]
        strongest = arrays["memberships"][rows].max(axis=1)
        certainty = (strongest * len(profiles) - 1) / max(len(profiles) - 1, 1)
        shades = (certainty * _SHADES).astype(np.intp).clip(0, _SHADES - 1)
        labels, outliers = arrays["labels"][rows], arrays["outliers"][rows]
        return cls(points.take(rows), labels, strongest, shades, outliers)

    def by_style(self, rows: Indices) -> Iterator[tuple[str, Indices]]:
        """These rows of the sample, grouped by their CSS classes, the palest first."""
        labels = self.labels[rows]
        colors = np.where(labels < 0, -1, labels % _COLORS)
        for shade in range(_SHADES):
            shaded = self.shades[rows] == shade
            for color in np.unique(colors[shaded]).tolist():
                yield f"{color_of(color)} s{shade}", rows[shaded & (colors == color)]
