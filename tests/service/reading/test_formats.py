"""Workbooks, Parquet, Arrow, npy and JSON."""

import gzip
import io
import json
from datetime import date, datetime
from unittest import mock

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from softmeans.errors import InvalidInputError, SoftmeansError, TooLargeError
from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables import budget, load_file, table_from_rows
from tests.service.tabulating import rows_of

FRAME = pl.DataFrame(
    {
        "id": [f"{n:03d}" for n in range(40)],
        "size": [None if n == 3 else n * n / 8 for n in range(40)],
        "count": [n * 7 % 11 for n in range(40)],
        "kind": ["red", "blue"] * 20,
        "member": [n % 3 == 0 for n in range(40)],
        "since": [date(2020, 1 + n * 5 % 12, 1 + n * n % 28) for n in range(40)],
    }
)
RECORDS = json.loads(FRAME.write_json())


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(*arguments, file, **options)
    return file.getvalue()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


FILES = {
    "csv": written(FRAME.write_csv),
    "xlsx": written(FRAME.write_excel),
    "parquet": written(FRAME.write_parquet),
    "arrow": written(FRAME.cast({"kind": pl.Categorical}).write_ipc, compression="zstd"),
    "arrow stream": written(FRAME.write_ipc_stream),
    "json": json.dumps(RECORDS, indent=1).encode("utf-8-sig"),
    "json lines": written(FRAME.write_ndjson),
    "json in an envelope": json.dumps({"count": 40, "customers": RECORDS}).encode(),
    "json by column": json.dumps(
        {key: [row[key] for row in RECORDS] for key in RECORDS[0]}
    ).encode(),
    "json by column and row": json.dumps(
        {key: dict(enumerate(row[key] for row in RECORDS)) for key in RECORDS[0]}
    ).encode(),
    "json split": json.dumps(
        {"columns": FRAME.columns, "data": [list(row.values()) for row in RECORDS]}
    ).encode(),
    "gzipped parquet": gzip.compress(written(FRAME.write_parquet)),
}


@pytest.fixture
def load(tmp_path):
    def load(content, **limits):
        (tmp_path / "upload").write_bytes(content)
        return load_file(tmp_path / "upload", "no-suffix", ReadOptions(), Limits(**limits))

    return load


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_table(load, kind):
    table = load(FILES[kind])
    expected = FRAME.cast({"member": pl.String}).to_dict(as_series=False)
    assert {name: table.series(name).to_list() for name in table.names} == expected


@pytest.mark.parametrize("kind", FILES)
def test_every_format_keeps_to_the_limits(load, kind):
    assert load(FILES[kind], max_rows=40, max_columns=6).rows == 40
    with pytest.raises(TooLargeError, match="SOFTMEANS_MAX_ROWS"):
        load(FILES[kind], max_rows=39)
    with pytest.raises(TooLargeError, match="SOFTMEANS_MAX_COLUMNS"):
        load(FILES[kind], max_columns=5)


@pytest.mark.parametrize("kind", [*FILES, "npy"])
def test_a_truncated_file_is_refused(load, kind):
    content = FILES.get(kind) or npy(np.ones((40, 3)))
    with pytest.raises(InvalidInputError) as caught:
        load(content[: content.rindex(b",") if kind == "csv" else len(content) * 2 // 3])
    assert caught.value.code in ("damaged_file", "ragged_rows", "invalid_json")


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "arrow stream", "npy"])
def test_a_corrupted_file_is_read_or_refused_but_never_crashes(load, kind):
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(40):
        content = np.frombuffer(FILES.get(kind) or npy(np.ones((4, 3))), np.uint8).copy()
        content[random.integers(len(content), size=4)] = random.integers(256, size=4)
        try:
            load(content.tobytes())
        except SoftmeansError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (gzip.compress(b""), "empty"),
        (b"a,b\n", "no rows"),
        (b"%PDF-1.7\n", "PDF"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Office"),
        (b'{"status": "ok"}', "no list of rows"),
        (
            b"Dear Sir,\nthank you for your letter of May.\nWe will reply soon.\nYours, Ann\n",
            "look like a table",
        ),
        (npy(np.array([{}, {}])), "pickled"),
        (npy(np.ones((2, 2, 2))), "shape"),
        (npy(np.ones((2, 2), complex)), "complex"),
        (workbook(Empty=[]), "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_by_name(load, content, told):
    with pytest.raises(InvalidInputError, match=told):
        load(content)


def repeated_text():
    cells = pa.DictionaryArray.from_arrays(np.zeros(3000, np.int32), ["x" * 100_000])
    return written(pq.write_table, pa.table({"a": cells}), store_schema=False)


def overlapping_buffers():
    """Every column's entry in the table of buffers points at the first column's frame."""
    zeros = pa.array(np.zeros(4_000_000))
    table, file = pa.table([zeros] * 20, list("abcdefghijklmnopqrst")), io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(file, table.schema, options=options) as writer:
        writer.write_table(table)
    _, batch = pa.ipc.MessageReader.open_stream(file.getvalue())
    step, words = len(batch.body) // 20, np.frombuffer(batch.metadata, "<i8").copy()
    words[np.isin(words, step * np.arange(1, 20))] = 0
    body = batch.body.to_pybytes()[:step].ljust(len(batch.body), b"\0")
    content = file.getvalue().replace(batch.metadata.to_pybytes(), words.tobytes())
    return content.replace(batch.body.to_pybytes(), body)


BOMBS = {
    "arrow with overlapping buffers": overlapping_buffers,
    "gzip": lambda: gzip.compress(b"0,0\n" * (1 << 18)) * 2000,
    "far-flung cells": lambda: workbook(A={0: [1], 1_000_000: [None] * 16_000 + [1]}),
    "parquet": lambda: written(pl.select(a=pl.repeat(0, 20_000_000, dtype=pl.Int8)).write_parquet),
    "parquet dictionary": repeated_text,
    "arrow": lambda: written(pl.select(a=pl.repeat(0.5, 20_000_000)).write_ipc, compression="zstd"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_file_that_unpacks_hugely_is_refused(load, kind):
    content, pool = BOMBS[kind](), pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    with pytest.raises(TooLargeError, match="unpacks"):
        load(content)
    assert pool.total_bytes_allocated() - before < 20 << 20  # Refused before it was unpacked here.


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "arrow", "gzipped parquet"])
def test_the_unpacked_size_is_a_setting(load, kind):
    with pytest.raises(TooLargeError, match="SOFTMEANS_MAX_UNPACKED_SIZE"):
        load(FILES[kind], max_unpacked_size=500)


TABLE = [["name", "size"], *([f"P{n}", n / 4] for n in range(15))]


def test_a_cover_sheet_is_passed_over_and_any_sheet_can_be_named(read):
    book = workbook(Cover=[["Report"], ["By", "Ann"]], Data=TABLE, Old=TABLE[:4])
    sheet = read(book)
    assert sheet.rows == 15
    assert "Read sheet 'Data'" in sheet.notices[0].message
    assert read(book, sheet="old").rows == read(book, sheet="3").rows == 3
    with pytest.raises(InvalidInputError, match=r"no sheet 'New'.*'Cover', 'Data', 'Old'"):
        read(book, sheet="New")


def test_a_sheet_with_titles_margins_and_totals(read):
    rows = [[], [None, "Sizes"], [], *([None, *row] for row in TABLE), [None, "Total", 26.25]]
    assert rows_of(read(workbook(A=rows))) == TABLE[1:]


def test_cells_of_mixed_types_keep_their_values(read):
    rows = [
        ["exact", "typed", "when"],
        [1.2345678901234e-12, 1.234, date(2024, 1, 2)],
        ["n/a", "2,5", datetime(2024, 1, 3, 12)],
        [3, "1.250,5", "2024-01-04"],
    ]
    assert list(map(tuple, rows_of(read(workbook(A=rows))))) == [
        (1.2345678901234e-12, 1.234, datetime(2024, 1, 2)),
        (None, 2.5, datetime(2024, 1, 3, 12)),
        (3, 1250.5, datetime(2024, 1, 4)),
    ]


def test_a_large_table_whose_columns_are_read_side_by_side(load):
    frame = pl.concat([FRAME] * 3000)
    table = load(written(frame.write_csv))
    assert pl.DataFrame(map(table.series, table.names)).equals(frame.cast({"member": pl.String}))


def test_an_option_is_honoured_or_refused(tmp_path, read):
    (tmp_path / "days").write_text('[{"day": "01/02/2024"}, {"day": "01/03/2024"}]')
    table = load_file(tmp_path / "days", "days", ReadOptions(date_order="dmy"), Limits())
    assert table.series("day")[0] == date(2024, 2, 1)
    assert rows_of(read(FILES["parquet"], blank="7|red"))[1][2:4] == [None, "blue"]
    with pytest.raises(InvalidInputError, match="`sheet` has no use with parquet"):
        read(FILES["parquet"], sheet="1")


def test_the_index_that_pandas_saves_is_no_feature(load):
    frame = pl.DataFrame({"a": np.arange(30) / 7, "__index_level_0__": np.arange(30) ** 2})
    assert not load(written(frame.write_parquet)).column("index").used


def test_vectors_become_columns_and_intervals_stay_whole(load):
    frame = pl.DataFrame({"v": [[1.0, 2, 3, 4, 5], [6.0, 7, 8, 9, 0]], "span": [[1, 2], [3, 5]]})
    table = load(written(frame.write_parquet))
    assert table.names == ["v_0", "v_1", "v_2", "v_3", "v_4", "span"]
    assert (table.values("v_1").tolist(), table.column("span").type) == ([2, 7], "fuzzy")


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "u1", ">i8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_matrices(load, dtype, order):
    table = load(npy(np.array([[1, 2], [4, 3], [9, 7]], dtype, order=order)))
    assert (table.numbers.tolist(), table.named) == ([[1, 4, 9], [2, 3, 7]], False)


@pytest.mark.parametrize("dtype", ["f8", "c16", [("a", "f8")]])
def test_an_empty_npy_has_no_rows(load, dtype):
    with pytest.raises(InvalidInputError, match="no rows"):
        load(npy(np.empty((0, 2), dtype)))


def test_npy_vectors_and_records(load):
    assert load(npy(np.array([1.5, 2.5]))).numbers.tolist() == [[1.5, 2.5]]
    table = load(npy(np.array([("a", 1.5), ("b", 2.5)], [("name", "S1"), ("size", "f4")])))
    assert (table.series("name").to_list(), table.series("size")[1]) == (["a", "b"], 2.5)


def test_merged_labels_fill_their_rows_and_hours_run_past_a_day(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["site", "worked"])
        sheet.merge_range("B3:B5", "north")
        sheet.merge_range("B6:B7", "south")
        sheet.write_column("C3", [0.5, 1, 1.5, 2.25, 0], book.add_format({"num_format": "h:mm"}))
    table = read(file.getvalue())
    assert table.text("site").to_list() == ["north"] * 3 + ["south"] * 2
    assert (table.values("worked") / 3600).tolist() == [12, 24, 36, 54, 0]


def test_a_sheet_that_would_fill_memory_is_refused(load):
    with pytest.raises(TooLargeError, match="stray cells"):
        load(workbook(A={0: [1], 1_000_000: [None] * 50 + [1]}))


FLAGS = pl.DataFrame(np.random.default_rng(0).integers(2, size=(20_000, 20), dtype=np.int8))
PACKED = {
    "parquet": lambda: written(FLAGS.write_parquet),
    "arrow": lambda: written(FLAGS.write_ipc, compression="zstd"),
    "gzip": lambda: gzip.compress(FLAGS.write_csv().encode(), 1),
    "npy": lambda: npy(FLAGS.to_numpy()),
}


@pytest.mark.parametrize("kind", PACKED)
def test_what_a_table_becomes_is_reserved_or_else_kept_on_disk(tmp_path, kind):
    (path := tmp_path / "upload").write_bytes(PACKED[kind]())
    (folder := tmp_path / "scratch").mkdir()
    in_memory, on_disk = [], []
    for largest, sizes in ((1 << 30, in_memory), (0, on_disk)):
        with mock.patch.multiple(budget, _LARGEST_IN_MEMORY=largest, _BATCH_BYTES=0):
            table = load_file(
                path, "", ReadOptions(), Limits(), reserve=sizes.append, folder=folder
            )
        np.testing.assert_array_equal(table.numbers.T, FLAGS.to_numpy())
    assert max(in_memory) - max(on_disk) == table.numbers.nbytes
    assert not list(folder.iterdir())


def test_rows_of_many_words_reserve_more_than_their_size_shows():
    rows, sizes = [["north"] * 500, ["south"] * 500], []
    table_from_rows(rows, None, Limits(), reserve=sizes.append)
    assert max(sizes) > 100 * len(json.dumps(rows))
