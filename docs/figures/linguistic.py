"""Draws images/linguistic.png: the fuzzy centers of the worked example in linguistic.md."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tests.servers import Server

DOCS = Path(__file__).parents[1]
WINES = DOCS.parent / "examples/wines.csv"


def outline(cuts: dict, cluster: int, column: int) -> np.ndarray:
    """Up the lower ends and down the upper ones."""
    lower, upper = (np.array(cuts[end])[:, cluster, column] for end in ("lower", "upper"))
    return np.concatenate([lower, upper[::-1]])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        files = {"file": (WINES.name, WINES.read_bytes())}
        job = server.client.post("/v1/cluster", files=files, data={"clusters": 3}).json()
    result = job["result"]
    heights = result["alpha_levels"] + result["alpha_levels"][::-1]
    figure, panels = plt.subplots(1, 3, figsize=(11, 3), sharey=True, layout="constrained")
    for column, (panel, name) in enumerate(zip(panels, result["features"], strict=True)):
        for cluster, center in enumerate(result["centers"]):
            colour, shape = f"C{cluster}", outline(result["fuzzy_centers"], cluster, column)
            panel.fill(shape, heights, color=colour, alpha=0.35, label=f"cluster {cluster}")
            bounds = outline(result["center_bounds"], cluster, column)
            panel.plot(bounds, heights, color=colour, linestyle="--", linewidth=1)
            panel.plot(center[column], 0, "^", color=colour, clip_on=False)
        panel.set(xlabel=name, ylim=(0, 1.05))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("α")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(DOCS / "images/linguistic.png", dpi=110)


if __name__ == "__main__":
    main()
