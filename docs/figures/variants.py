"""Draws docs/images/variants.png: `python -m docs.figures.variants`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.ellipsoids import fit
from tests.samples import parallel_groups, three_groups

COLOURS = np.array(["#0072b2", "#e69f00", "#009e73", "#999999"])  # Noise, label −1, is gray.


def main() -> None:
    rng = np.random.default_rng(2)
    long, _ = parallel_groups(rng)
    spoilt = np.vstack([three_groups()[0], rng.uniform(-25, 60, (30, 2))])
    panels = [
        ("spheres", long, {}),
        ('shape: "ellipsoid"', long, {"shape": "ellipsoid"}),
        ("no noise cluster", spoilt, {}),
        ("noise: true", spoilt, {"noise": True}),
    ]
    figure, grid = plt.subplots(1, 4, figsize=(12, 3.2), layout="tight")
    for axes, (title, rows, fields) in zip(grid, panels, strict=True):
        outcome = fit(rows, clusters=3, **fields)
        axes.scatter(*rows.T, s=8, c=COLOURS[outcome.row_arrays["labels"]], linewidths=0)
        axes.scatter(*np.transpose(outcome.summary["centers"]), c="black", marker="+", s=70)
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(Path(__file__).parents[1] / "images" / "variants.png", dpi=90)


if __name__ == "__main__":
    main()
