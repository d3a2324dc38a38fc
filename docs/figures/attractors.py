"""Draws docs/images/attractors.png: `python -m docs.figures.attractors`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.mixed_quality import ATTRACTIONS, ours, two_groups

CASES = {"500 wide, 500 tight": 500, "900 wide, 100 tight": 900}
TITLES = ("no attractors", "attraction 0.5", "attraction 1", "attractors [1, 3]")
COLOURS = np.array(["#0072b2", "#e69f00"])


def main() -> None:
    figure, grid = plt.subplots(2, 4, figsize=(11, 4.6), sharex=True, sharey=True, layout="tight")
    for row, (case, first) in zip(grid, CASES.items(), strict=True):
        frame, _ = two_groups(np.random.default_rng(0), first, (2, 0.5))
        # Along the line between the groups, and across it.
        along, across = (frame.to_numpy() @ np.array([[1, 1, 1, 1], [1, -1, 1, -1]]).T / 2).T
        row[0].set_ylabel(case)
        for axes, options in zip(row, ATTRACTIONS, strict=True):
            axes.scatter(along, across, s=5, c=COLOURS[ours(frame, 2, **options)], linewidths=0)
            axes.set(xticks=[], yticks=[])
    for axes, title in zip(grid[0], TITLES, strict=True):
        axes.set_title(title)
    figure.savefig(Path(__file__).parents[1] / "images" / "attractors.png", dpi=90)


if __name__ == "__main__":
    main()
