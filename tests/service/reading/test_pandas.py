"""Files that pandas wrote itself, with every kind of column that it has."""

import io
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.service.calling import succeeded
from tests.service.tabulating import cells_of

N = 30
RANDOM = np.random.default_rng(0)
COUNTS, SIZES = RANDOM.integers(9, size=N), RANDOM.normal(size=N).round(3)
WORDS = np.array(["north", "south", "east"])[COUNTS % 3]
WHEN = pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(10**7, size=N), "s")
SECONDS = {"long": COUNTS * 40_000 + 7, "short": COUNTS * 400 + 7.5, "late": COUNTS * 900 - 5000}
TYPES = {
    "number": {
        "float32": SIZES.astype(np.float32),
        "Int64": pd.array([None, *COUNTS[1:]], "Int64"),
        "arrow": pd.array(COUNTS, "uint8[pyarrow]"),
        "decimal": [Decimal(str(size)) for size in SIZES],
        **{name: pd.to_timedelta(seconds, "s") for name, seconds in SECONDS.items()},
    },
    "category": {
        "boolean": pd.array([None, *(COUNTS[1:] > 4)], "boolean"),
        "str": [None, *WORDS[1:]],
        "categorical": pd.Categorical(WORDS),
    },
    "date": {"moment": WHEN, "date": WHEN.date},
    "time": {"time": WHEN.time},
    "vector": {"array": list(RANDOM.random((N, 6)).round(3))},
    "fuzzy": {"tuple": [(size, size + 1) for size in SIZES.tolist()]},
}
FRAME = pd.DataFrame({name: cells for group in TYPES.values() for name, cells in group.items()})
WRITERS = {
    "csv": pd.DataFrame.to_csv,
    "xlsx": pd.DataFrame.to_excel,
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "json": lambda frame, file: frame.to_json(file, date_format="iso"),
}


def saved(frame, way):
    file = io.BytesIO()
    WRITERS[way](frame, file)
    return file.getvalue()


def upload(client, frame, way):
    """The type of each column."""
    answer = client.post("/v1/cluster", files={"file": saved(frame, way)}, data={"clusters": 2})
    columns = succeeded(answer)["result"]["columns"]
    return {each["name"].removesuffix("_0"): each["type"] for each in columns}


@pytest.mark.parametrize("way", WRITERS)
def test_every_type_means_the_same_however_it_was_saved(client, way):
    expected = {name: kind for kind, group in TYPES.items() for name in group}
    assert upload(client, FRAME, way).items() >= expected.items()


@pytest.mark.parametrize("way", ["csv", "parquet", "json"])
def test_durations_are_seconds(read, way):
    table = read(saved(FRAME[list(SECONDS)], way))
    for name, seconds in SECONDS.items():
        assert cells_of(table, name) == seconds.tolist()


def test_the_spaces_in_moments_part_no_cells(read):
    frame = pd.DataFrame({"ordered": WHEN, "sent": WHEN[::-1], "paid": WHEN.sort_values()})
    table = read(frame.to_csv(index=False))
    assert (table.names, cells_of(table, "ordered")) == (list(frame), list(WHEN))


def test_periods_and_intervals_whether_or_not_pandas_is_loaded(client, read):
    days = pd.Series([None, *pd.to_datetime(["2024-05-17", "1969-12-31", "2001-02-03"] * 4)])
    frame = pd.DataFrame({unit: days.dt.to_period(unit) for unit in "YQMD"})
    frame["span"] = [None, *(pd.Interval(n, 2 * n + 0.5) for n in range(12))]
    frame["band"] = pd.cut(np.arange(13), 3)
    frame["size"] = SIZES[:13]
    table = read(saved(frame, "feather"))
    starts = [date(2024, 1, 1), date(2024, 4, 1), date(2024, 5, 1), date(2024, 5, 17)]
    assert [cells_of(table, unit)[:2] for unit in "YQMD"] == [[None, day] for day in starts]
    assert cells_of(table, "span")[:2] == [None, [0, 0.5]]
    types = upload(client, frame, "feather")
    assert list(types.values()) == [*["date"] * 4, "fuzzy", "fuzzy", "number"]


@pytest.mark.parametrize("way", ["csv", "xlsx", "parquet"])
def test_an_index_of_several_levels_is_no_feature(read, way):
    frame = pd.DataFrame({"size": SIZES, "count": COUNTS}, list(divmod(np.arange(N), 4)))
    table = read(saved(frame, way))
    assert [column.name for column in table.columns if column.used] == ["size", "count"]


@pytest.mark.parametrize("way", WRITERS)
def test_row_labels_name_the_rows(read, way):
    labels = [f"gene{n}" for n in range(N)]
    table = read(saved(pd.DataFrame({"size": SIZES, "count": COUNTS}, labels), way))
    assert [cells_of(table, each.name) for each in table.columns if each.names_rows] == [labels]
