"""One pass over the data, beside the other packages and the machine's own limits."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.measuring import blobs, print_table, seconds
from benchmarks.peers import FUZZY_PEERS
from softmeans_algorithms import fcm, viewpoints
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.threads import run_split, thread_count, use_threads

SHAPES = [(1_000_000, 2, 3), (200_000, 16, 8), (1_000_000, 16, 10), (50_000, 128, 32)]
THREADS = thread_count()

Runner = Callable[[int], int]
"""Makes about this many passes, and returns how many it made."""


def milliseconds_a_pass(run: Runner, passes: int, repeats: int) -> float:
    """The slope between a short run and a long one, which leaves out everyone's set-up."""
    made: dict[int, int] = {}

    def fastest(asked: int) -> float:
        return min(seconds(lambda: made.update({asked: run(asked)})) for _ in range(repeats))

    short, long = fastest(2), fastest(2 + passes)
    return 1000 * (long - short) / (made[2 + passes] - made[2])


def ours(points: Points, start: np.ndarray, fuzzifier: float = 2, fit: Callable = fcm.fit) -> float:
    def run(passes: int) -> int:
        options = FitOptions(len(start), fuzzifier, start, max_iterations=passes, tolerance=0)
        fit(points, options=options, monitor=Monitor())
        return passes

    return milliseconds_a_pass(run, passes=30, repeats=4)


def peers(rows: np.ndarray, start: np.ndarray) -> list[float]:
    def fuzzy(fit: Callable, passes: int) -> int:
        return fit(rows, len(start), passes).passes

    def hard(passes: int) -> int:
        return KMeans(len(start), init=start, n_init=1, max_iter=passes, tol=0).fit(rows).n_iter_

    with threadpool_limits(THREADS):
        times = [milliseconds_a_pass(partial(fuzzy, fit), 4, 2) for fit in FUZZY_PEERS.values()]
        return [*times, milliseconds_a_pass(hard, 20, 3)]


def machine_limits() -> tuple[float, float]:
    """Multiply-adds a second in a matrix product, and bytes a second read from memory."""
    square, long = np.ones((1500, 1500)), np.ones((THREADS, (1 << 26) // THREADS))
    with threadpool_limits(THREADS):
        product = min(seconds(lambda: square @ square) for _ in range(5))
    read = partial(run_split, lambda line, _: long[line] @ long[line], THREADS, long.size)
    return len(square) ** 3 / product, long.nbytes / min(seconds(read) for _ in range(5))


def variants(rows: np.ndarray, start: np.ndarray, rng: np.random.Generator) -> Iterator[float]:
    points = Points.from_rows(rows)
    yield ours(Points.from_rows(rows.astype(np.float32)), start)
    yield ours(points, start, 1.5)
    yield ours(points, start, 1.7)
    yield ours(Points.from_rows(rows, rng.uniform(0.5, 2, len(rows))), start)
    yield ours(Points.from_rows(np.where(rng.random(rows.shape) < 0.05, np.nan, rows)), start)
    for radius in (0.0, 0.5):
        radii = np.where(np.arange(rows.shape[1]) < 2, radius, np.inf)
        pins = viewpoints.Pins(start[:1] - radii, start[:1] + radii)
        yield ours(points, start, fit=partial(viewpoints.fit, pins=pins))


def main() -> None:
    use_threads(THREADS)
    rng = np.random.default_rng()
    multiply_adds, bandwidth = machine_limits()
    print(f"{THREADS} threads; matrix product {multiply_adds / 1e9:.0f} G multiply-adds a second;")
    print(f"memory {bandwidth / 1e9:.0f} GB a second. Milliseconds a pass:")
    compared, varied, speedups = [], [], []
    for count, columns, clusters in SHAPES:
        name = f"{count:,} × {columns}, {clusters}"
        rows, _ = blobs(count, columns, clusters, rng)
        start = rows[:clusters].copy()
        plain = ours(Points.from_rows(rows), start)
        ratios = [time / plain for time in variants(rows, start, rng)]
        use_threads(1)
        varied.append([name, *ratios, ours(Points.from_rows(rows), start) / plain])
        use_threads(THREADS)
        *fuzzy, hard = peers(rows, start)
        speedups.append(min(fuzzy) / plain)
        limits = 2000 * rows.size * clusters / multiply_adds, 1000 * rows.nbytes / bandwidth
        compared.append([name, plain, *fuzzy, speedups[-1], hard, *limits])
    shape, limit_names = "rows × columns, clusters", ["product limit", "memory limit"]
    print_table([shape, "softmeans", *FUZZY_PEERS, "× fastest", "KMeans", *limit_names], compared)
    print(f"\nGeometric mean: {statistics.geometric_mean(speedups):.1f}×. Against the plain pass:")
    kinds = [
        "float32",
        "m = 1.5",
        "m = 1.7",
        "weights",
        "blanks",
        "pins",
        "intervals",
        "one thread",
    ]
    print_table([shape, *kinds], varied)


if __name__ == "__main__":
    main()
