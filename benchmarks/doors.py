"""Every feature through every door, with its time by phase and its peak memory. Linux only."""

import argparse
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import orjson
import polars as pl

from benchmarks.features import FEATURES, HARD_SHAPES, Feature, Shape
from benchmarks.measuring import print_table
from benchmarks.wire import Call, Connection, multipart, post
from tests.servers import Server

PHASES = ["parse", "prepare", "fit", "analyse", "store", "serialise"]
FORMATS = ["json", "csv", "parquet", "arrow", "npy"]
BUDGET_SECONDS = 0.5


def peak_megabytes(server: Server) -> float:
    """The server's highest resident memory since this was last called."""
    process = Path(f"/proc/{server.process.pid}")
    kilobytes = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]
    (process / "clear_refs").write_text("5")
    return int(kilobytes) / 1024


def created(server: Server, call: Call) -> str:
    return orjson.loads(Connection(server.port).send(call).body)["id"]


def http_calls(
    server: Server, name: str, shape: Shape, table: pl.DataFrame
) -> Iterator[tuple[str, str, Call]]:
    feature, file = FEATURES[name], ("rows.csv", table.write_csv().encode())
    route = f"/v1/cluster/{feature.algorithm}?wait=600"
    options = orjson.dumps({"algorithm": feature.algorithm, **feature.options(shape)}).decode()
    inline = {"data": table.rows(), "columns": table.columns}
    dataset = created(server, multipart("/v1/datasets", file))
    stored = post(route, dataset=dataset, **feature.options(shape))
    yield name, "dataset", stored
    yield name, "JSON", post(route, **inline, **feature.options(shape))
    yield name, "upload", multipart("/v1/cluster?wait=600", file, options=options)
    if name == "fcm":
        job = created(server, stored)
        yield "predict", "JSON", post("/v1/predict", job=job, **inline)
        yield "predict", "dataset", post("/v1/predict", job=job, dataset=dataset)
        yield "report", "job", Call("GET", f"/v1/jobs/{job}/report")
        for kind in FORMATS:
            yield (
                f"{kind} download",
                "job",
                Call("GET", f"/v1/jobs/{job}/memberships?format={kind}"),
            )


def command_line(
    feature: Feature, shape: Shape, table: pl.DataFrame, folder: Path
) -> tuple[float, float]:
    """Milliseconds and peak megabytes of `softmeans cluster`, from a cold interpreter."""
    table.write_csv(folder / "rows.csv")
    options = ["--algorithm", feature.algorithm, "--options", orjson.dumps(feature.options(shape))]
    command = [sys.executable, "-m", "softmeans.cli", "cluster", folder / "rows.csv", *options]
    began, peak = time.perf_counter(), "0"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        # The exit status's own figure would include this process's memory at the fork.
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = found[1] if found else peak
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return 1000 * (time.perf_counter() - began), int(peak) / 1024


def measurements(names: list[str], shapes: dict[str, Shape]) -> Iterator[list[object]]:
    for name in names:
        feature, seed = FEATURES[name], secrets.randbits(32)
        with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
            for label, shape in shapes.items():
                if not feature.takes(shape):
                    continue
                table = feature.table(shape, seed)
                for what, door, call in http_calls(server, name, shape, table):
                    peak_megabytes(server)
                    reply = Connection(server.port).typical(call, BUDGET_SECONDS)
                    phases = [reply.phases.get(phase, "") for phase in PHASES]
                    yield [what, door, label, 1000 * reply.seconds, peak_megabytes(server), *phases]
                cost = command_line(feature, shape, table, Path(folder))
                yield [name, "command", label, *cost, *[""] * len(PHASES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--rows", nargs="*", type=int, default=[200, 10_000, 1_000_000])
    parser.add_argument("--shapes", nargs="*", choices=HARD_SHAPES, default=list(HARD_SHAPES))
    asked = parser.parse_args()
    shapes = {f"{rows:,} rows": Shape(rows) for rows in asked.rows}
    shapes |= {label: HARD_SHAPES[label] for label in asked.shapes}
    header = ["feature", "door", "table", "ms", "peak MB", *PHASES]
    print_table(header, measurements(asked.features, shapes))


if __name__ == "__main__":
    main()
