"""Linguistic fuzzy c-means: its speed, its bounds, and its clusters on a folder of fuzzy tables.

python -m benchmarks.linguistic speed [--rows 100000]
python -m benchmarks.linguistic bounds [FILE]
python -m benchmarks.linguistic quality FOLDER
"""

import argparse
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import polars as pl
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import blobs, median_seconds, print_table, seconds
from softmeans_algorithms import fcm
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.linguistic import anchored, iterated
from softmeans_algorithms.linguistic.coordinates import Metric, embed
from softmeans_algorithms.linguistic.cuts import NO_DEVIATION, FuzzyRows
from tests.reference import linguistic as reference
from tests.servers import Server

COLUMNS, CLUSTERS, LEVELS = 8, 5, (0.0, 0.25, 0.5, 0.75, 1.0)
REPEATS = 5
TIMED_PASSES = 10
SEARCHED_ROWS = 100


def triangles(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Rows × columns × 3."""
    peaks, _ = blobs(rows, COLUMNS, CLUSTERS, rng)
    left, right = rng.uniform(0.1, 1, (2, *peaks.shape))
    return np.dstack([peaks - left, peaks, peaks + right]).round(4)


def fuzzy_rows(cells: np.ndarray) -> FuzzyRows:
    values = np.ascontiguousarray(cells.reshape(len(cells), -1).T)
    parts = [[a, a + 1, a + 1, a + 2, NO_DEVIATION] for a in range(0, len(values), 3)]
    return FuzzyRows.of(Points.from_columns(values, has_blanks=False), np.array(parts))


class NumpyPass:
    """The same formulas in whole-array NumPy, with each column sorted once beforehand."""

    def __init__(self, cells: np.ndarray) -> None:
        a, b, c = np.moveaxis(cells, 2, 0)
        self.cuts = [(a + level * (b - a), c - level * (c - b)) for level in LEVELS]
        self.orders = [(np.argsort(-low.T), np.argsort(high.T)) for low, high in self.cuts]

    def __call__(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ends = [
            self._level(place, *centers)
            for place, centers in enumerate(zip(lower, upper, strict=True))
        ]
        return np.array([low for low, _ in ends]), np.array([high for _, high in ends])

    def _level(
        self, place: int, lower: np.ndarray, upper: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        (low, high), (descending, ascending) = self.cuts[place], self.orders[place]
        below, above = low[:, None] - upper, high[:, None] - lower
        gap, reach = np.maximum(np.maximum(below, -above), 0), np.maximum(-below, above)
        near, far = (1 / (np.einsum("ikj,ikj->ik", x, x) + 1e-300) for x in (gap, reach))
        weights = (far / (far + self._others(near))) ** 2, (near / (near + self._others(far))) ** 2
        return -self._greatest(-low, descending, *weights), self._greatest(
            high, ascending, *weights
        )

    @staticmethod
    def _others(affinities: np.ndarray) -> np.ndarray:
        others = np.zeros_like(affinities)
        others[:, 1:] = affinities[:, :-1].cumsum(axis=1)
        others[:, :-1] += affinities[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return others

    @staticmethod
    def _greatest(
        values: np.ndarray, orders: np.ndarray, least: np.ndarray, most: np.ndarray
    ) -> np.ndarray:
        means = []
        for column, order in zip(values.T, orders, strict=True):
            x, light, heavy = column[order, None], least[order], most[order]
            sums = (light * x).cumsum(axis=0)[:-1] + (heavy * x)[::-1].cumsum(axis=0)[-2::-1]
            masses = light.cumsum(axis=0)[:-1] + heavy[::-1].cumsum(axis=0)[-2::-1]
            means.append((sums / masses).max(axis=0))
        return np.array(means).T


def pass_speed(cells: np.ndarray) -> list[object]:
    """The first passes from the anchors, which are the dearest: the centers are still growing."""
    data = embed(fuzzy_rows(cells), Metric(LEVELS))
    anchors = anchored.fit_anchors(data, FitOptions(CLUSTERS, 2.0), Monitor()).centers

    def run(passes: int) -> Any:
        options = FitOptions(CLUSTERS, 2.0, anchors, max_iterations=passes, tolerance=0)
        return iterated.fit(data, options, Monitor()).centers.cuts

    first, numpy_pass = run(1), NumpyPass(cells)
    np.testing.assert_allclose(numpy_pass(*first), run(2), atol=1e-6)
    longer, shorter = (median_seconds(lambda n=n: run(n), 3) for n in (1 + TIMED_PASSES, 1))
    ours, theirs = (longer - shorter) / TIMED_PASSES, seconds(lambda: numpy_pass(*first))
    return [len(cells), 1e3 * ours, 1e3 * theirs, theirs / ours]


def fit_speeds(cells: np.ndarray, client: httpx.Client) -> Iterator[list[object]]:
    rows, peaks, options = fuzzy_rows(cells), cells[..., 1].copy(), FitOptions(CLUSTERS)
    points = Points.from_rows(peaks)
    names = [f"x{j}_{part}" for j in range(COLUMNS) for part in "abc"]
    fuzzy = stored(client, pl.DataFrame(cells.reshape(len(cells), -1), names))
    crisp = stored(client, pl.DataFrame(peaks))

    def request(route: str, **source: object) -> Any:
        body = orjson.dumps({**source, "clusters": CLUSTERS}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = {"content-type": "application/json"}
        url = f"/v1/cluster/{route}"
        return lambda: client.post(url, content=body, headers=headers).raise_for_status()

    doors = {
        "the fit alone": (
            lambda: anchored.fit(embed(rows, Metric(LEVELS)), options, Monitor()),
            lambda: fcm.fit(points, options, Monitor()),
        ),
        "stored dataset": (request("linguistic", dataset=fuzzy), request("fcm", dataset=crisp)),
        "JSON": (request("linguistic", data=cells), request("fcm", data=peaks)),
    }
    for door, runs in doors.items():
        ours, plain = (median_seconds(run, REPEATS if len(cells) < 500_000 else 3) for run in runs)
        yield [door, len(cells), 1e3 * ours, 1e3 * plain, ours / plain]


def stored(client: httpx.Client, frame: pl.DataFrame) -> str:
    file = io.BytesIO()
    frame.write_ipc(file)
    response = client.post("/v1/datasets", files={"file": ("rows.arrow", file.getvalue())})
    return response.raise_for_status().json()["id"]


def ratings(columns: int, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Answers from 1 to 5, each a triangle of ±1."""
    tastes = rng.uniform(1.5, 4.5, (clusters, columns))[rng.integers(clusters, size=400)]
    return np.rint(rng.normal(tastes, 0.7)).clip(1, 5)[..., None] + [-1, 0, 1]


def tightness(cells: np.ndarray, clusters: int, client: httpx.Client) -> list[float]:
    """The bounds against a search inside the cuts: the worst miss, and widths at α = 0 and 0.5."""
    request = {"data": cells.tolist(), "clusters": clusters}
    job = client.post("/v1/cluster/linguistic", json=request).raise_for_status().json()
    model, result = client.get(job["links"]["model"]).json(), job["result"]
    factors = np.array([feature["factor"] for feature in model["encoding"]["features"]])
    cuts = np.array(reference.cuts(cells[:SEARCHED_ROWS], LEVELS)) * factors
    lower, upper = np.array([*result["fuzzy_memberships"].values()])[:, :, :SEARCHED_ROWS]
    crisp = np.array(result["memberships"][:SEARCHED_ROWS])
    miss, widths = max((lower[0] - crisp).max(), (crisp - upper[0]).max()), []
    for place in (0, 2):
        centers = result["centers"] * factors
        least, most = reference.reachable_memberships(*cuts[:, place], centers, model["fuzzifier"])
        miss = max(miss, (lower[place] - least).max(), (most - upper[place]).max())
        width = np.median(upper[place] - lower[place])
        widths += [width, width / np.median(most - least)]
    return [max(miss, 0.0), *widths]


def bounds_table(survey: Path | None, client: httpx.Client) -> Iterator[list[object]]:
    """A survey is a CSV file of trapezoids, each in four columns."""
    for clusters in (2, 3, 4, 5, 8, 12):
        for columns in (3, 6, 12):
            rng = np.random.default_rng([clusters, columns])
            found = [tightness(ratings(columns, clusters, rng), clusters, client) for _ in range(3)]
            yield [f"{columns} ratings", clusters, max(found)[0], *np.mean(found, axis=0)[1:]]
        if survey:
            numbers = pl.read_csv(survey, infer_schema_length=None).drop_nulls().to_numpy()
            cells = numbers.reshape(len(numbers), -1, 4)
            yield [survey.stem, clusters, *tightness(cells, clusters, client)]


def quality(path: Path, client: httpx.Client) -> list[object]:
    """Under default settings, with as many clusters as there are labels."""
    frame = pl.read_csv(path, infer_schema_length=None)
    options: dict[str, Any] = {"algorithm": "linguistic"}
    if "label" in frame:
        options |= {"exclude": ["label"], "clusters": frame["label"].n_unique()}
    files = {"file": (path.name, path.read_bytes())}
    job = client.post("/v1/cluster", files=files, data={"options": orjson.dumps(options).decode()})
    if job.is_error:
        return [path.stem, len(frame), job.json()["detail"], "", ""]
    result = job.json()["result"]
    groups, centers = result["parameters"]["fuzzy_columns"], result["fuzzy_centers"]
    widths = np.subtract(centers["upper"][0], centers["lower"][0]).mean(axis=0)
    natural = [
        (frame[groups[name][-1]] - frame[groups[name][0]]).mean() for name in result["features"]
    ]
    ratios = [width / mean for width, mean in zip(widths, natural, strict=True) if mean]
    score = adjusted_rand_score(frame["label"], result["labels"]) if "label" in frame else ""
    return [path.stem, len(frame), len(result["centers"]), score, float(np.mean(ratios))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("--rows", type=int, default=100_000)
    commands.add_parser("bounds").add_argument("survey", type=Path, nargs="?")
    commands.add_parser("quality").add_argument("folder", type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        if arguments.command == "quality":
            paths = sorted(arguments.folder.glob("*.csv"))
            header = ["Table", "Rows", "Clusters", "ARI", "Center width ÷ data width"]
            print_table(header, (quality(path, server.client) for path in paths))
            return
        if arguments.command == "bounds":
            widths = ["Median width, α = 0", "÷ reached", "α = 0.5", "÷ reached"]
            header = ["Table", "Clusters", "Worst miss", *widths]
            print_table(header, bounds_table(arguments.survey, server.client))
            return
        cells = triangles(10 * arguments.rows, rng)
        header = ["Rows", "Iterated pass, ms", "NumPy, ms", "Times faster"]
        print_table(header, [pass_speed(cells[: arguments.rows])])
        sizes = (cells[: arguments.rows], cells)
        header = ["Door", "Rows", "Linguistic, ms", "FCM on the peaks, ms", "Ratio"]
        print_table(header, (row for each in sizes for row in fit_speeds(each, server.client)))


if __name__ == "__main__":
    main()
