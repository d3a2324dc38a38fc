"""Draws images/rules.png and prints the table beside it in viewpoints.md."""

import argparse
import tempfile
from pathlib import Path

import httpx
import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from benchmarks.measuring import print_table
from tests.servers import Server

IMAGE = Path(__file__).parents[1] / "images/rules.png"


def estimates(
    client: httpx.Client, table: pl.DataFrame, pins: list, fuzzifier: object
) -> np.ndarray:
    rows = {"data": table.to_dicts()}
    viewpoints = [{"values": {"target": pin}} for pin in pins]
    request = rows | {"clusters": 6, "fuzzifier": fuzzifier, "viewpoints": viewpoints}
    job = client.post("/v1/cluster/viewpoints", json=request).json()["id"]
    answer = client.post("/v1/predict", json=rows | {"job": job, "target": "target"}).json()
    return np.array(answer["estimates"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="CSV files with a column named `target`")
    paths = sorted(parser.parse_args().folder.glob("*.csv"))
    figure, panels = plt.subplots(
        1, len(paths), figsize=(4.6 * len(paths), 4), layout="constrained"
    )
    lines = []
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        for path, panel in zip(paths, np.atleast_1d(panels), strict=True):
            table = pl.read_csv(path, infer_schema_length=None)
            actual = table["target"].to_numpy()
            ends, (low, high) = [actual.min(), actual.max()], np.quantile(actual, [0.05, 0.95])
            tails = (actual <= low) | (actual >= high)
            for fuzzifier in (2, "auto"):
                fits = [estimates(server.client, table, pins, fuzzifier) for pins in ([], ends)]
                spans = [f"{np.ptp(each) / np.ptp(actual):.0%}" for each in fits]
                errors = [
                    " → ".join(
                        f"{np.sqrt(np.mean((each - actual)[rows] ** 2)):.2f}" for each in fits
                    )
                    for rows in (tails, slice(None))
                ]
                lines.append([path.stem, fuzzifier, " → ".join(spans), *errors])
            panel.plot(ends, ends, color="0.7", linewidth=1)
            for each, label in zip(fits, ("free", "extremes pinned"), strict=True):
                panel.scatter(actual, each, s=9, alpha=0.6, label=label, linewidths=0)
            panel.set(title=path.stem, xlabel="actual", ylabel="estimated")
            panel.legend(frameon=False, markerscale=2)
    figure.savefig(IMAGE, dpi=110)
    print_table(["data", "fuzzifier", "range spanned", "RMSE in the tails", "RMSE overall"], lines)


if __name__ == "__main__":
    main()
