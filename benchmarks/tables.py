"""Time JSON bodies into tables, and a report, with the longest wait each forces on other threads.

python -m benchmarks.tables [--rows 100000] [--report-rows 1000000]
"""

import argparse
import gc
import json
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import orjson
import polars as pl

from benchmarks.in_process import fit_table
from benchmarks.measuring import blobs, median_seconds, print_table
from softmeans.limits import Limits
from softmeans.operations.downloads import render_report
from softmeans.tables import table_from_rows
from softmeans.tables.readers.json_body import parse_body

LIMITS = Limits()
COLUMNS = 16


def bodies(rows: int, rng: np.random.Generator) -> Iterator[tuple[str, bytes]]:
    numbers = blobs(rows, COLUMNS, 8, rng)[0]
    names = [f"column_{index}" for index in range(COLUMNS)]
    words = rng.choice(["north", "south", "east", "west"], (rows, COLUMNS // 2)).tolist()
    kinds: dict[str, Callable[[], Any]] = {
        "arrays, 300 rows": lambda: numbers[:300].tolist(),
        "arrays": numbers.tolist,
        "arrays, 2% null": np.where(rng.random(numbers.shape) < 0.02, np.nan, numbers).tolist,
        "objects": lambda: [dict(zip(names, row, strict=True)) for row in numbers.tolist()],
        "arrays, half words": lambda: list(
            map(list.__add__, numbers[:, : COLUMNS // 2].tolist(), words)
        ),
    }
    for width in (2_500, 10_000):  # The time should grow as the width does.
        kinds[f"100 rows of {width:,} words"] = rng.choice(["north", "south"], (100, width)).tolist
    for kind, data in kinds.items():
        yield kind, orjson.dumps({"data": data()})


def to_table(body: bytes) -> None:
    document = parse_body(body, LIMITS)
    table_from_rows(document["data"], document.get("columns"), LIMITS)


def to_frame(loads: Callable[[bytes], Any], body: bytes) -> None:
    """What a service would usually do: decode the body, then hand the rows to an array library."""
    data = loads(body)["data"]
    if isinstance(data[0], dict) or isinstance(data[0][-1], str):
        pl.DataFrame(data, orient="row")
    else:
        np.array(data, float)


def longest_stall(work: Callable[[], object]) -> float:
    """The longest that a thread which wakes every millisecond is kept waiting during `work`."""
    worker = threading.Thread(target=work)
    longest, last = 0.0, time.perf_counter()
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    return longest


def parsing(rows: int, rng: np.random.Generator) -> Iterator[list[object]]:
    for kind, body in bodies(rows, rng):
        to_table(body)
        repeats = 3 if len(body) > 1e6 else 200
        ours = median_seconds(partial(to_table, body), repeats)
        peers = [
            median_seconds(partial(to_frame, each.loads, body), repeats) for each in (json, orjson)
        ]
        stall = longest_stall(partial(to_table, body))
        yield [kind, len(body) / 1e6, 1e3 * ours, *(peer / ours for peer in peers), 1e3 * stall]


def reporting(rows: int, rng: np.random.Generator) -> list[object]:
    table = table_from_rows(blobs(rows, COLUMNS, 8, rng)[0], None, LIMITS)
    outcome = fit_table("fcm", table, clusters=8)
    render = partial(render_report, outcome, outcome.model, table)
    size = len(render().encode())
    gc.freeze()
    return [f"{rows:,}", size / 1e6, 1e3 * median_seconds(render, 3), 1e3 * longest_stall(render)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--report-rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    rng = np.random.default_rng()
    gc.freeze()  # As the server does once it has started.
    print_table(
        [
            f"{arguments.rows:,} × {COLUMNS} body",
            "MB",
            "ms",
            "× json",
            "× orjson",
            "longest stall, ms",
        ],
        parsing(arguments.rows, rng),
    )
    print_table(
        ["Report, rows", "MB", "ms", "longest stall, ms"], [reporting(arguments.report_rows, rng)]
    )


if __name__ == "__main__":
    main()
