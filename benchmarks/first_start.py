"""How soon a server answers and is ready, with nothing compiled and after a restart."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.wire import Connection, multipart
from tests.servers import Server

CUSTOMERS = Path(__file__).parents[1] / "examples" / "customers.csv"


def start(folder: Path) -> tuple[float, float]:
    """Seconds from the command to the answer of the README's first curl, and to readiness."""
    call = multipart("/v1/cluster?wait=600", (CUSTOMERS.name, CUSTOMERS.read_bytes()))
    began = time.perf_counter()
    server = Server(folder)
    try:
        Connection(server.connect(ready=False).port).send(call)
        answered = time.perf_counter() - began
        server.wait_for_log("ready")
        return answered, time.perf_counter() - began
    finally:
        server.stop()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        cold = start(Path(folder))
        warm = sorted(start(Path(folder)) for _ in range(3))[1]
    rows = zip(["the first curl", "`/readyz`"], cold, warm, strict=True)
    header = ["Seconds until", "nothing compiled", "after a restart", "ratio"]
    print_table(header, ([name, first, later, first / later] for name, first, later in rows))


if __name__ == "__main__":
    main()
