"""What reading a file reserves of the memory budget, against the private memory that it takes.

python -m benchmarks.reservations
"""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.measuring import print_table
from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables import load_file, load_readers
from softmeans.tables.readers.json_body import warm_up

ROWS = 500_000
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
}


def tables() -> Iterator[tuple[str, pl.DataFrame, str]]:
    rng, levels = np.random.default_rng(0), pl.Series(["north", "south", "east", "west"])
    serials = pl.DataFrame(rng.integers(10**6, size=(ROWS, 4))).cast(pl.String)
    days = pl.DataFrame(rng.integers(10_000, 20_000, (ROWS, 8))).cast(pl.Date)
    vectors = pl.DataFrame({"v": rng.random((ROWS // 25, 128)).round(4)})

    def categories(rows: int, columns: int) -> pl.DataFrame:
        return pl.DataFrame({f"c{n}": levels[rng.integers(4, size=rows)] for n in range(columns)})

    yield "numbers", pl.DataFrame(rng.random((ROWS, 10)).round(4)), "csv parquet"
    yield "categories", categories(ROWS, 10), "csv json parquet"
    yield "10,000 categories", categories(100, 10_000), "csv json parquet"
    yield "ids", serials.select(("customer-" + pl.all()).name.keep()), "csv parquet"
    yield "prose", serials[: ROWS // 5].select("so much to say, " * 24 + pl.first()), "csv parquet"
    yield "money", serials.select(("$" + pl.all() + ".50").name.keep()), "csv"
    yield "booleans", pl.DataFrame(rng.random((ROWS, 80)) > 0.5), "parquet"
    yield "dates", days, "parquet"
    yield "times", days[:, :2].select(pl.all().dt.strftime("%d/%m/%Y 10:30")), "csv"
    yield "vectors", vectors, "parquet"
    as_text = pl.first().cast(pl.List(pl.String)).list.join(" ")
    yield "vectors as text", vectors.select(as_text, n=1), "csv"


def get_ready() -> int:
    load_readers()
    warm_up()
    load_file(Path("examples/customers.csv"), "", ReadOptions(), Limits())
    return os.getpid()


def reserved(path: Path) -> int:
    sizes: list[int] = []
    load_file(path, "", ReadOptions(), Limits(), reserve=sizes.append)
    return max(sizes)


def private_bytes(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - memory.shared


def measure(path: Path) -> list[float]:
    """In a fresh process, whose allocators have nothing to spare."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(get_ready).result())
        idle = peak = private_bytes(process)
        reading = pool.submit(reserved, path)
        while not wait([reading], 0.002).done:
            peak = max(peak, private_bytes(process))
    return [reading.result() / 1e6, (peak - idle) / 1e6, reading.result() / (peak - idle)]


def main() -> None:
    def rows(path: Path) -> Iterator[list[object]]:
        for name, table, formats in tables():
            for kind in formats.split():
                WRITERS[kind](table, path)
                yield [name, kind, *measure(path)]

    with tempfile.TemporaryDirectory() as folder:
        header = ["Table", "Format", "Reserved, MB", "Peak, MB", "Ratio"]
        print_table(header, rows(Path(folder, "table")))


if __name__ == "__main__":
    main()
