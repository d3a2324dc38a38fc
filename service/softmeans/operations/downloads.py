"""Rows' results as a file, in input order and in any format: a fit's, or those of new rows."""

from collections import defaultdict
from collections.abc import Callable, Container, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from softmeans.methods.registry import METHODS
from softmeans.operations.results import cluster_names
from softmeans.report.document import render
from softmeans.schemas.downloads import DEFAULT_PAGE_ROWS, DownloadOptions, FileOptions
from softmeans.schemas.model import ModelDocument
from softmeans.tables import writing
from softmeans.tables.table import Table
from softmeans.tables.text import as_text
from softmeans.work import DROPPED_LABEL, Clustering, in_double
from softmeans_algorithms.core.arrays import Floats, Indices

_BATCH_BYTES = 32 << 20
# A batch, as a frame, as written, and in the connection.
_BYTES_A_CELL: dict[str, int] = defaultdict(lambda: 64, json=256, csv=96, npy=32)
_BYTES_A_SCANNED_ROW = 16
_FIGURE_BYTES = 64 << 20
_LABEL_TYPES = ("category", "tags", "id")
_STEMS = {"memberships": "membership", "distances": "distance"}


class Download(NamedTuple):
    media_type: str
    suffix: str
    chunks: Generator[bytes, None, None]  # Closing it frees all that it holds.
    memory: int  # The most bytes that it holds at a time.


class ResultRows(NamedTuple):
    """A table with its results, which are looked up or computed a run of rows at a time."""

    table: Table
    arrays: Callable[[slice], Mapping[str, np.ndarray]]  # As in `Clustering.row_arrays`.
    id_column: str | None
    cluster_names: Sequence[str]  # Empty if the clusters have none.
    alpha_levels: Sequence[float]
    cells_read: int = 0  # Of each row, by `arrays`.
    labels: Container[str] = ()  # The columns whose numbers are labels, where `1.10` is not `1.1`.


def download(
    clustering: Clustering, table: Table, options: DownloadOptions, folder: Path | None = None
) -> Download:
    """A fit's rows. `folder` is for temporary files."""
    summary, stored = clustering.summary, clustering.row_arrays

    def arrays(window: slice) -> dict[str, np.ndarray]:
        return in_double(
            {
                path: array[window] if array.ndim < 3 else array[:, window]
                for path, array in stored.items()
            }
        )

    levels = cast(list[float], summary.get("alpha_levels", []))
    id_column, names = summary["parameters"]["id_column"], cluster_names(summary["profiles"])
    threshold = options.threshold
    rows = range(table.rows) if threshold is None else _core(stored["memberships"], threshold)
    end = options.offset + (options.limit or (DEFAULT_PAGE_ROWS if options.is_json else len(rows)))
    following = end if end < len(rows) else None
    page = {"total": len(rows), "offset": options.offset, "next_offset": following}
    labels = {str(each["name"]) for each in summary["columns"] if each["type"] in _LABEL_TYPES}
    results = ResultRows(table, arrays, id_column, names, levels, labels=labels)
    file = file_of(results, rows[options.offset : end], options, page, folder)
    scanned = 0 if threshold is None else _BYTES_A_SCANNED_ROW * table.rows
    return file._replace(memory=file.memory + scanned)


def _core(memberships: Floats, threshold: float) -> Indices:
    """The rows that belong to some cluster at least this strongly."""
    return np.flatnonzero(memberships.max(axis=1) >= np.float64(threshold))


def file_of(
    results: ResultRows,
    rows: range | Indices,
    options: FileOptions,
    head: Mapping[str, object],
    folder: Path | None,
) -> Download:
    """Whatever can be refused is refused here, before the first chunk. JSON opens with `head`."""
    first_row = results.arrays(slice(0, 1))
    empty = _frame(results, first_row, slice(0, 1), options).clear()
    row_cells = empty.width + results.cells_read
    name = options.format or "json"
    row_bytes = row_cells * _BYTES_A_CELL[name]
    batch_rows = max(1, _BATCH_BYTES // row_bytes)
    frames = _frames(results, rows, batch_rows, options) if len(rows) else iter([empty])
    match name:
        case "json":
            chunks = writing.json_chunks(frames, head)
        case "csv":
            chunks = writing.csv_chunks(frames)
        case "parquet":
            chunks = writing.parquet_chunks(frames)
        case "arrow":
            chunks = writing.arrow_chunks(frames)
        case "xlsx":
            writing.check_sheet(len(rows), empty.columns, _texts(results, options))
            chunks = writing.xlsx_chunks(frames, folder)
        case "npy":
            blocks = (
                results.arrays(window)["memberships"] for window, _ in _windows(rows, batch_rows)
            )
            chunks = writing.npy_chunks(blocks, (len(rows), first_row["memberships"].shape[1]))
    span = len(rows) if isinstance(rows, range) else results.table.rows
    memory = min(batch_rows, span) * row_bytes
    return Download(writing.MEDIA_TYPES[name], f".{name}", chunks, memory)


def _frames(
    results: ResultRows, rows: range | Indices, batch_rows: int, options: FileOptions
) -> Iterator[pl.DataFrame]:
    for window, picked in _windows(rows, batch_rows):
        frame = _frame(results, results.arrays(window), window, options)
        yield frame if picked is None else frame[picked]


def _windows(rows: range | Indices, size: int) -> Iterator[tuple[slice, Indices | None]]:
    """Runs of at most `size` of the table's rows, each with the positions wanted, if not all."""
    first, end = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
    for start in range(first, end, size):
        window = slice(start, min(start + size, end))
        if isinstance(rows, range):
            yield window, None
        elif len(picked := rows[slice(*np.searchsorted(rows, [window.start, window.stop]))]):
            yield window, picked - start


def _frame(
    results: ResultRows, arrays: Mapping[str, np.ndarray], window: slice, options: FileOptions
) -> pl.DataFrame:
    """The ids, then the results, then the joined columns."""
    table, id_column = results.table, results.id_column
    columns = pl.DataFrame(_result_columns(results, arrays, details=options.details))
    if (dropped := arrays["labels"] == DROPPED_LABEL).any():
        columns = columns.select(pl.when(pl.Series(~dropped)).then(pl.all()))
    taken = {*columns.columns, *(["row"] if id_column is None else [])}
    if id_column is None:
        ids = pl.Series("row", np.arange(window.start, window.stop))
    else:
        ids = table.text(id_column, window).alias(_free_name(id_column, taken, table))
    inputs = [
        _as_sent(results, name, window).alias(_free_name(name, taken, table))
        for name in (table.names if options.join else ())
        if name != id_column
    ]
    return pl.DataFrame([ids, *columns, *inputs])


def _result_columns(
    results: ResultRows, arrays: Mapping[str, np.ndarray], *, details: bool
) -> dict[str, np.ndarray | pl.Series]:
    others = dict(arrays)
    labels, outliers = others.pop("labels"), others.pop("outliers")
    columns: dict[str, np.ndarray | pl.Series] = {"cluster": labels}
    # A stored fit's arrays come in any order.
    for path, array in ({"memberships": others.pop("memberships")} | others).items():
        name = _STEMS.get(path) or path.rpartition(".")[2]
        if array.ndim == 1:
            columns[name] = array
        elif array.ndim == 2:
            columns |= _by_cluster(array, name)
        else:
            for level, matrix in zip(results.alpha_levels, array, strict=True):
                columns |= _by_cluster(matrix, name, f"_at_{level:.15g}")
    if details:
        names = pl.Series([*results.cluster_names, None], dtype=pl.String)
        nameless = len(results.cluster_names)  # Noise, and the clusters of an older fit.
        columns["outlier"] = outliers
        columns["cluster_name"] = names.gather(
            np.where(labels < 0, nameless, labels.clip(max=nameless))
        )
        columns["top_membership"] = arrays["memberships"].max(axis=1)
    return columns


def _by_cluster(matrix: np.ndarray, name: str, suffix: str = "") -> dict[str, np.ndarray]:
    return {f"{name}_{cluster}{suffix}": values for cluster, values in enumerate(matrix.T)}


def _texts(results: ResultRows, options: FileOptions) -> Iterator[pl.Series]:
    """The input's columns in the file that may hold long text."""
    for column in results.table.columns:
        if (options.join or column.name == results.id_column) and (
            column.is_worded or not column.is_numeric
        ):
            yield results.table.text(column.name).alias(column.name)


def _as_sent(results: ResultRows, name: str, rows: slice) -> pl.Series:
    """A number column with words or times in it comes back as it was written."""
    table = results.table
    is_spelled = name in table.places or (
        name in table.texts and table.column(name).storage == "numbers"
    )
    if table.column(name).is_worded or (is_spelled and name in results.labels):
        return table.text(name, rows)
    series = table.series(name, rows)
    return as_text(series) if series.dtype.is_nested() else series


def _free_name(name: str, taken: set[str], table: Table) -> str:
    """The results keep their names: an input column called `cluster` becomes `cluster_input`."""
    if name in taken:
        while name in taken or name in table:
            name += "_input"
        taken.add(name)
    return name


def report_bytes(table: Table) -> int:
    """An upper estimate of the memory that a report takes."""
    return _FIGURE_BYTES + table.numbers.nbytes + 4 * _BYTES_A_SCANNED_ROW * table.rows


def render_report(clustering: Clustering, model: ModelDocument, table: Table) -> str:
    return render(clustering, model, table, METHODS[model.algorithm].read(model, table, ()).points)
