"""What ten times the rows, columns, clusters or levels cost each feature, from stored datasets."""

import argparse
import secrets
import tempfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from benchmarks.doors import BUDGET_SECONDS, created, peak_megabytes
from benchmarks.features import FEATURES, Feature, Shape
from benchmarks.measuring import print_table
from benchmarks.wire import Connection, multipart, post
from tests.servers import Server

AXES = {
    "rows": Shape(100_000),
    "columns": Shape(10_000, columns=100),
    "clusters": Shape(20_000, clusters=20),
    "levels": Shape(200_000, levels=5000),
}


def cost(server: Server, feature: Feature, shape: Shape, seed: int) -> tuple[float, float]:
    """Milliseconds, and the server's peak in megabytes."""
    file = BytesIO()
    feature.table(shape, seed).write_parquet(file)
    dataset = created(server, multipart("/v1/datasets", ("rows.parquet", file.getvalue())))
    route, options = f"/v1/cluster/{feature.algorithm}?wait=600", feature.options(shape)
    call = post(route, dataset=dataset, include_rows=False, **options)
    peak_megabytes(server)
    return 1000 * Connection(server.port).typical(call, BUDGET_SECONDS).seconds, peak_megabytes(
        server
    )


def measurements(names: list[str], axes: list[str]) -> Iterator[list[object]]:
    for name in names:
        feature, seed = FEATURES[name], secrets.randbits(32)
        for axis in (axis for axis in axes if feature.takes(AXES[axis])):
            small = AXES[axis]
            large = small._replace(**{axis: 10 * getattr(small, axis)})
            with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
                idle = peak_megabytes(server)
                (short, low), (long, high) = (
                    cost(server, feature, each, seed) for each in (small, large)
                )
            yield [name, axis, short, long, long / short, (high - idle) / max(low - idle, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--axes", nargs="+", choices=AXES, default=list(AXES))
    asked = parser.parse_args()
    header = ["feature", "tenfold", "ms before", "ms after", "× time", "× memory above idle"]
    print_table(header, measurements(asked.features, asked.axes))


if __name__ == "__main__":
    main()
