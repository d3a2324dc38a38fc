"""Draws docs/images/spectral.png: `python -m docs.figures.spectral`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgba_array

from benchmarks.shapes import gallery
from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.spectral.fitting import fit
from softmeans_algorithms.spectral.variants import SpectralOptions

SHAPES = ("noisy moons", "rings on noise", "three spirals", "stripes")
COLOURS = to_rgba_array(["#0072b2", "#e69f00", "#009e73"])


def main() -> None:
    shapes = gallery(np.random.default_rng(0))
    figure, grid = plt.subplots(2, len(SHAPES), figsize=(11, 5.4), layout="tight")
    for column, name in zip(grid.T, SHAPES, strict=True):
        rows, truth = shapes[name]
        points, options = Points.from_rows(rows), FitOptions(truth.max() + 1)
        plain = fcm.fit(points, options, Monitor())
        guided = fit(points, options, SpectralOptions(), Monitor()).partition
        for axes, partition in zip(column, (plain, guided), strict=True):
            blend = partition.assignment.memberships @ COLOURS[: options.clusters]
            axes.scatter(*rows.T, s=5, c=blend.clip(0, 1), linewidths=0)
            axes.set(xticks=[], yticks=[])
        column[0].set_title(name)
    grid[0, 0].set_ylabel("fcm")
    grid[1, 0].set_ylabel("spectral")
    figure.savefig(Path(__file__).parents[1] / "images" / "spectral.png", dpi=90)


if __name__ == "__main__":
    main()
