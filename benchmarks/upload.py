"""Uploads against polars reading the same file, and how soon oversized files are refused.

python -m benchmarks.upload [--megabytes 100]
"""

import argparse
import gzip
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

from benchmarks.doors import peak_megabytes
from benchmarks.measuring import median_seconds, print_table
from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables import load_file
from tests.servers import Server

Row = list[object]
REPEATS = 3


def measurements(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(rng.normal(size=(rows, 16)).round(6))


def counts(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(rng.integers(256, size=(rows, 16)))


def customers(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "id": "C" + pl.Series(np.arange(rows)).cast(pl.String),
            "age": rng.integers(18, 90, rows),
            **{f"spend_{n}": rng.lognormal(5, 1, rows).round(2) for n in range(4)},
            "region": pl.Series(["north", "south", "east", "west"])[rng.integers(4, size=rows)],
            "since": pl.Series(rng.integers(10_000, 20_000, rows)).cast(pl.Date),
        }
    )


TABLES = (measurements, counts, customers)


def upload(server: Server, path: Path) -> tuple[int, float]:
    """The status and the seconds, by curl: a Python client would be slower than the server."""
    command = ["curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-F", f"file=@{path}"]
    command += ["-w", "%{http_code} %{time_total}", f"{server.url}/v1/datasets"]
    status, seconds = subprocess.check_output(command, text=True).split()
    return int(status), float(seconds)


def large_files(server: Server, folder: Path, megabytes: int) -> Iterator[Row]:
    rng, path = np.random.default_rng(), folder / "table.csv"
    for table in TABLES:
        row_bytes = len(table(1000, rng).write_csv()) / 1000
        table(int(megabytes * 1e6 / row_bytes), rng).write_csv(path)
        statuses, times = zip(*(upload(server, path) for _ in range(REPEATS)), strict=True)
        if set(statuses) != {201}:
            raise SystemExit(f"The server answered {statuses}")
        ours, bare = float(np.median(times)), median_seconds(partial(pl.read_csv, path), REPEATS)
        yield [table.__name__, path.stat().st_size / 1e6, ours, bare, ours / bare]


def small_files(folder: Path) -> Iterator[Row]:
    rng, path = np.random.default_rng(), folder / "small.csv"
    for table in TABLES:
        table(200, rng).write_csv(path)
        ours = median_seconds(partial(load_file, path, path.name, ReadOptions(), Limits()), 101)
        yield [table.__name__, 1e3 * ours, 1e3 * median_seconds(partial(pl.read_csv, path), 101)]


def far_flung_workbook(path: Path) -> None:
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)


def refusals(server: Server, folder: Path) -> Iterator[Row]:
    zeros = pl.select(a=pl.repeat(0.0, 50_000_000))
    files: dict[str, Callable[[Path], object]] = {
        "gzip of 20 GB": lambda path: path.write_bytes(gzip.compress(b"0,0\n" * 10**6) * 5000),
        "xlsx with a cell in each corner": far_flung_workbook,
        "Parquet of 400 MB of zeros": zeros.write_parquet,
        "Arrow of 400 MB of zeros": partial(zeros.write_ipc, compression="zstd"),
        "CSV of a million columns": lambda path: path.write_bytes((b"1," * 10**6 + b"1\n") * 5),
        "CSV of 101 million rows": lambda path: path.write_bytes(b"1\n" * 101_000_000),
    }
    for name, write in files.items():
        write(folder / "refused")
        yield [name, *upload(server, folder / "refused"), peak_megabytes(server)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "server")) as server:
        folder = Path(name)
        print_table(
            ["200 rows, in process", "Read and typed, ms", "polars, ms"], small_files(folder)
        )
        print_table(["File", "Status", "Seconds", "Server's peak, MB"], refusals(server, folder))
        header = ["Table", "MB", "Whole upload, s", "polars.read_csv, s", "Ratio"]
        print_table(header, large_files(server, folder, megabytes))


if __name__ == "__main__":
    main()
