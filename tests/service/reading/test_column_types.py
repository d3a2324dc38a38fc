"""Whatever Arrow, and so pandas and polars, can hold is read, or is left out with a reason."""

import io
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from softmeans.library.inputs import Source
from softmeans.tables import table_from_frame
from tests.service.calling import succeeded
from tests.service.tabulating import LIMITS, cells_of

N = 12
LONG = 1234567890123456789


def column(cells, kind=None):
    return pa.array([*(cells * N)[: N - 1], None], kind)


NUMBERS, WORDS = column([1, 5]), column(["a", "b"])
MOMENTS = [datetime(2024, 1, 31, 15, 30), datetime(2020, 1, 1)]
TYPES = {
    "number": {
        **{str(kind): NUMBERS.cast(kind) for kind in (pa.int8(), pa.uint64(), pa.float32())},
        "half": pa.array(np.arange(N, dtype=np.float16) % 5),
        "decimal": column([Decimal("25.461"), Decimal("28.972")], pa.decimal128(9, 3)),
        "wide decimal": column([Decimal("1.5"), Decimal(0)], pa.decimal256(60, 20)),
        "duration": column([timedelta(hours=36), timedelta(0)], pa.duration("ns")),
        "dictionary of numbers": NUMBERS.dictionary_encode(),
        "runs": pa.RunEndEncodedArray.from_arrays([5, N], [1.5, 2.5]),
    },
    "date": {
        "date64": column([date(2024, 1, 31), date(9999, 12, 31)], pa.date64()),
        **{zone: column(MOMENTS, pa.timestamp("ns", zone)) for zone in ("+05:30", "Asia/Tokyo")},
        "beyond the calendar": column([0, 86_400, 2**45]).cast(pa.timestamp("s")),
    },
    "time": {
        str(kind): column([time(17, 20), time(1)], kind)
        for kind in (pa.time32("s"), pa.time64("ns"))
    },
    "category": {
        **{str(kind): WORDS.cast(kind) for kind in (pa.large_string(), pa.string_view())},
        "dictionary": WORDS.dictionary_encode(),
        "bool": column([True, False]),
        "bytes": column([b"\xff", b"\0"]),
        "token": column([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes], pa.uuid()),
        "a\0b": column(["a\0b", "c"]),
    },
    "id": {"decimal key": pa.array([Decimal(LONG + n) for n in range(N)], pa.decimal128(38, 9))},
    "vector": {
        "list": column([[1.0] * 5, [2.0] * 5]),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(N * 6.0).reshape(N, 2, 3)),
    },
    "constant": {"null": pa.nulls(N)},
    "text": {
        "json": column(['{"a": 1}', '{"a": 2}'], pa.json_()),
        "map": column([[("a", 1)], [("b", 2)]], pa.map_(pa.string(), pa.int8())),
        "struct": column([{"a": 1, "b": b"x"}, {"a": 2, "b": b"y"}]),
        "zoned struct": column(
            [{"at": each} for each in MOMENTS], pa.struct({"at": pa.timestamp("ms", "+05:30")})
        ),
        "ragged lists": column([[1.0] * 5, [2.0] * 9]),
        "lists of lists": column([[[1, 2], [3]], [[4]]]),
        "lists of dates": column([[date(2024, 1, 1)], [date(2024, 1, 2)]]),
        "list view": column([["a"], ["b", "c"]], pa.list_view(pa.string())),
        "interval": column([(1, 2, 3), (0, 0, 0)], pa.month_day_nano_interval()),
        "union": pa.UnionArray.from_sparse(pa.array([0, 1] * (N // 2), "int8"), [NUMBERS, WORDS]),
    },
}
COLUMNS = {name: cells for group in TYPES.values() for name, cells in group.items()}
NOT_IN_PARQUET = ("runs", "interval", "union", "list view", "beyond the calendar")


def as_parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def as_arrow(table):
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


@pytest.mark.parametrize("write", [as_arrow, as_parquet])
def test_every_type_is_fitted_and_downloaded(client, write):
    names = [name for name in COLUMNS if write is as_arrow or name not in NOT_IN_PARQUET]
    content = write(pa.table({name: COLUMNS[name] for name in names}))
    job = succeeded(client.post("/v1/cluster", files={"file": content}, data={"clusters": 2}))
    columns = {each["name"].removesuffix("_0"): each for each in job["result"]["columns"]}
    kinds = {name: kind for kind, group in TYPES.items() for name in group if name in names}
    assert {name: columns[name.replace("\0", "")]["type"] for name in names} == kinds
    assert all(each["used"] or each["reason"] for each in columns.values())
    for kind in ("json", "csv", "parquet", "arrow", "xlsx"):
        answer = client.get(job["links"]["memberships"], params={"format": kind, "join": True})
        assert answer.status_code == 200
        assert kind != "csv" or f"\n{LONG + 1}," in answer.text


def test_values_survive_their_types(read):
    table = read(as_arrow(pa.table(COLUMNS)))
    assert [table.series(name)[0] for name in ("decimal", "duration", "+05:30")] == [
        *(25.461, 36 * 3600, MOMENTS[0])
    ]
    assert "in row 2 and 2 other cells" in table.column("beyond the calendar").note


def test_old_spark_timestamps_reach_the_year_9999(read):
    moments = column([datetime(9999, 12, 31), datetime(2024, 1, 1)], pa.timestamp("ms"))
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert cells_of(read(as_parquet(pa.table({"to": moments}), **options)), "to")[0] == date.max


def test_the_types_that_only_polars_has(read):
    frame = pl.DataFrame(
        {
            "wide": pl.Series([2**100 + n for n in range(N)], dtype=pl.Int128),
            "enum": pl.Series(["a", "b"] * (N // 2), dtype=pl.Enum(["b", "a"])),
            "array": np.arange(N * 5.0).reshape(N, 5),
        }
    )
    frame = frame.with_columns(pairs=pl.concat_list("wide", "wide"))
    packed = partial(frame.write_ipc, compression="lz4")
    tables = [table_from_frame(each, LIMITS) for each in (frame, Source.of(frame).content)]
    for write in (frame.write_parquet, frame.write_ipc, packed):
        file = io.BytesIO()
        write(file)
        tables.append(read(file.getvalue()))
    for table in tables:
        assert [each.type for each in table.columns[:3]] == ["id", "category", "vector"]
        assert table.cell("wide", 1) == str(2**100 + 1)
