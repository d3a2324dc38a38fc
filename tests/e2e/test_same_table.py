"""A table gives the same result whichever way it arrives."""

import io
from pathlib import Path

import polars as pl
import pytest

PENGUINS = pl.read_csv(Path(__file__).parents[2] / "examples/penguins.csv", null_values="NA")
WRITERS = {
    "csv": PENGUINS.write_csv,
    "txt": lambda file: PENGUINS.write_csv(file, separator=";", decimal_comma=True, null_value="?"),
    "xlsx": PENGUINS.write_excel,
    "parquet": PENGUINS.write_parquet,
    "arrow": PENGUINS.write_ipc,
    "jsonl": PENGUINS.write_ndjson,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_gives_the_result_of_its_rows_in_json(client, suffix):
    rows = client.post("/v1/cluster/mixed", json={"data": PENGUINS.to_dicts(), "clusters": 3})
    file = io.BytesIO()
    WRITERS[suffix](file)
    upload = {"file": (f"penguins.{suffix}", file.getvalue())}
    result = client.post("/v1/cluster", files=upload, data={"clusters": 3}).json()["result"]
    assert result | {"algorithm_reason": None} == rows.json()["result"]
