"""What ten times the rows, columns, clusters or levels cost each feature, from stored datasets."""

import argparse
import os
import secrets
import tempfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from unittest.mock import patch

from benchmarks.doors import BUDGET_SECONDS, created, peak_megabytes
from benchmarks.features import FEATURES, Feature, Shape
from benchmarks.measuring import median_seconds, print_table
from benchmarks.wire import Call, Connection, multipart, post
from tests.servers import Server

AXES = {
    "rows": Shape(100_000),
    "columns": Shape(10_000, columns=100),
    "clusters": Shape(20_000, clusters=20),
    "levels": Shape(200_000, levels=5000),
}


def stored_fit(server: Server, feature: Feature, shape: Shape, seed: int) -> Call:
    file = BytesIO()
    feature.table(shape, seed).write_parquet(file)
    dataset = created(server, multipart("/v1/datasets", ("rows.parquet", file.getvalue())))
    route, options = f"/v1/cluster/{feature.algorithm}?wait=600", feature.options(shape)
    return post(route, dataset=dataset, include_rows=False, **options)


def milliseconds(server: Server, fit: Call) -> float:
    """The median of at least three fits, after one to warm up."""
    connection = Connection(server.port)
    repeats = max(3, int(BUDGET_SECONDS / connection.send(fit).seconds))
    return 1000 * median_seconds(lambda: connection.send(fit), repeats)


def megabytes(folder: Path, fit: Call) -> float:
    """What the fit adds to a new server that keeps no freed arrays, which it would use unseen."""
    with patch.dict(os.environ, MALLOC_MMAP_THRESHOLD_="65536"), Server(folder) as server:
        peak_megabytes(server)  # That of starting.
        idle = peak_megabytes(server)
        Connection(server.port).send(fit)
        return peak_megabytes(server) - idle


def measurements(names: list[str], axes: list[str]) -> Iterator[list[object]]:
    for name in names:
        feature, seed = FEATURES[name], secrets.randbits(32)
        for axis in (axis for axis in axes if feature.takes(AXES[axis])):
            small = AXES[axis]
            large = small._replace(**{axis: 10 * getattr(small, axis)})
            with tempfile.TemporaryDirectory() as folder:
                with Server(Path(folder)) as server:
                    fits = [stored_fit(server, feature, each, seed) for each in (small, large)]
                    short, long = (milliseconds(server, fit) for fit in fits)
                low, high = (megabytes(Path(folder), fit) for fit in fits)
            yield [name, axis, short, long, long / short, low, high, high / low]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--axes", nargs="+", choices=AXES, default=list(AXES))
    asked = parser.parse_args()
    header = ["feature", "tenfold", "ms", "ms after", "× time", "MB", "MB after", "× memory"]
    print_table(header, measurements(asked.features, asked.axes))


if __name__ == "__main__":
    main()
