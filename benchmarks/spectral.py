"""Spectral fuzzy clustering beside scikit-learn's SpectralClustering.

python -m benchmarks.spectral speed          time and memory, on seeded inputs
python -m benchmarks.spectral shapes         quality and prediction, on seeded shapes
python -m benchmarks.spectral sets FOLDER…   quality on each CSV file that has a `label` column
python -m benchmarks.spectral variants FILE… the three variants at several guidances
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score

from benchmarks import shapes
from benchmarks.measuring import blobs, labelled, print_table
from benchmarks.shapes import Shape
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.threads import thread_count, use_threads
from softmeans_algorithms.spectral.eigengap import choose_count
from softmeans_algorithms.spectral.fitting import fit
from softmeans_algorithms.spectral.variants import VARIANTS, SpectralOptions

PATIENCE = 8  # Seconds that a solver gets. One that needs more is reported as a bound.
SHAPE_SEEDS = range(200, 205)
LARGE: dict[str, Callable[[np.random.Generator], Shape]] = {
    "moons, 100,000 × 2": partial(shapes.moons, 100_000),
    "rings, 100,000 × 2": partial(shapes.rings, 100_000),
    "10 blobs, 50,000 × 64": partial(blobs, 50_000, 64, 10),
}


class Timed(NamedTuple):
    seconds: float
    ari: float | None = None
    megabytes: float | None = None


def ours(rows: np.ndarray, clusters: int, **options: Any) -> np.ndarray:
    found = fit(Points.from_rows(rows), FitOptions(clusters), SpectralOptions(**options), Monitor())
    return found.partition.assignment.labels


def theirs(rows: np.ndarray, clusters: int, solver: str = "arpack") -> np.ndarray:
    peer = SpectralClustering(
        clusters, affinity="nearest_neighbors", eigen_solver=solver, random_state=0, n_jobs=-1
    )
    with warnings.catch_warnings(action="ignore"):
        return peer.fit_predict(rows)


def standardised(rows: np.ndarray) -> np.ndarray:
    varying = rows[:, np.nanstd(rows, axis=0) > 0]
    return (varying - np.nanmean(varying, axis=0)) / np.nanstd(varying, axis=0)


def ari(truth: np.ndarray, labels: np.ndarray) -> float:
    return float(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]))


def read(path: Path) -> Shape:
    frame, truth = labelled(path)
    return frame.cast(pl.Float64, strict=False).to_numpy(), truth


def compare(shape: Shape) -> list[float]:
    """Our ARI, ours with the count left open, and the peer's, which takes blanks as the mean."""
    rows, truth = standardised(shape[0]), shape[1]
    clusters = truth.max() + 1
    choice = choose_count(Points.from_rows(rows), None, FitOptions(2), SpectralOptions(), Monitor())
    found = ours(rows, clusters), ours(rows, choice.clusters), theirs(np.nan_to_num(rows), clusters)
    return [ari(truth, labels) for labels in found]


def print_scores(title: str, scores: dict[str, Any]) -> None:
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    lines = ([name, *(f"{each:.3f}" for each in row)] for name, row in scores.items())
    print_table([title, "ARI", 'ARI, clusters "auto"', "scikit-learn"], lines)


def run_sets(paths: list[Path]) -> None:
    for folder in paths:
        files = sorted(folder.glob("*.csv"))
        print_scores(folder.name, {path.stem: compare(read(path)) for path in files})


def run_shapes(_: list[Path]) -> None:
    galleries = [shapes.gallery(np.random.default_rng(seed)) for seed in SHAPE_SEEDS]
    means = {name: np.mean([compare(each[name]) for each in galleries], 0) for name in galleries[0]}
    print_scores(f"Mean of {len(galleries)} seeds", means)
    lines = (
        [shape.__name__, size, *(f"{held_out(shape, size, name):.2%}" for name in VARIANTS)]
        for shape in (shapes.rings, shapes.spirals)
        for size in (1_000, 20_000)
    )
    print_table(["New rows predicted right", "Rows fitted", *VARIANTS], lines)


def held_out(shape: Callable[[int, np.random.Generator], Shape], size: int, variant: Any) -> float:
    rng = np.random.default_rng(SHAPE_SEEDS[0])
    (rows, truth), (new_rows, new_truth) = shape(size, rng), shape(5_000, rng)
    found = fit(Points.from_rows(rows), FitOptions(2), SpectralOptions(variant), Monitor())
    swapped = np.mean(found.partition.assignment.labels == truth) < 0.5
    predicted = found.model.predict(Points.from_rows(new_rows), Monitor()).labels
    return float(np.mean(predicted ^ swapped == new_truth))


def run_variants(paths: list[Path]) -> None:
    def lines() -> Iterator[list[str]]:
        for path in paths:
            rows, truth = read(path)
            labels = partial(ours, standardised(rows), truth.max() + 1)
            for guidance in (None, 1, 0.1):
                scores = (ari(truth, labels(variant=name, guidance=guidance)) for name in VARIANTS)
                yield [path.stem, str(guidance or "auto"), *(f"{each:.2f}" for each in scores)]

    print_table(["Data", "Guidance", *VARIANTS], lines())


def _time(cluster: Callable[..., np.ndarray], make: Callable[..., Shape], pipe: Any) -> None:
    if cluster is ours:
        use_threads(thread_count())
    rows, truth = make(np.random.default_rng())
    rows = standardised(rows)
    cluster(rows[:: len(rows) // 500], truth.max() + 1)
    pipe.send("warm")
    began = time.perf_counter()
    labels = cluster(rows, truth.max() + 1)
    seconds = time.perf_counter() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    pipe.send(Timed(seconds, ari(truth, labels), megabytes))


def timed(cluster: Callable[..., np.ndarray], make: Callable[..., Shape], patience: float) -> Timed:
    """In a process of its own, which has its own peak memory and can be given up on."""
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    process = context.Process(target=_time, args=(cluster, make, far))
    process.start()
    far.close()
    near.recv()
    found = near.recv() if near.poll(patience) else Timed(patience)
    process.kill()
    process.join()
    return found


def run_speed(_: list[Path]) -> None:
    own = {name: timed(ours, make, 60) for name, make in LARGE.items()}

    def against_peer(name: str) -> list[object]:
        best, solver = Timed(PATIENCE), "none in time"
        for each in ("arpack", "amg", "lobpcg"):
            found = timed(partial(theirs, solver=each), LARGE[name], best.seconds)
            if found.ari is not None:
                best, solver = found, each
        ratio = f"{'over ' * (best.ari is None)}{best.seconds / own[name].seconds:.1f}×"
        return [name, *own[name], solver, best.seconds, best.ari, ratio]

    header = ["Seconds", "ARI", "Peak MB"]
    peer = ["scikit-learn's fastest", "Seconds", "ARI", "Speed-up"]
    print_table(["Input", *header, *peer], map(against_peer, LARGE))
    million = timed(ours, partial(shapes.moons, 1_000_000), 60)
    growth = million.seconds / next(iter(own.values())).seconds
    print_table(["Input", *header, "Against 100,000"], [["moons, 1,000,000 × 2", *million, growth]])


def main() -> None:
    parts = {"speed": run_speed, "shapes": run_shapes, "sets": run_sets, "variants": run_variants}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts, nargs="?", default="speed")
    parser.add_argument("paths", type=Path, nargs="*")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.paths)


if __name__ == "__main__":
    main()
