"""A color for each cluster."""

import colorsys

import numpy as np
from matplotlib.colors import to_hex, to_rgb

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
