"""A fit's files: its rows' memberships, in input order and in any format, and its report."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from softmeans.methods.registry import METHODS
from softmeans.schemas.downloads import DEFAULT_PAGE_ROWS, DownloadOptions
from softmeans.schemas.linguistic import LinguisticFields
from softmeans.schemas.model import ModelDocument
from softmeans.tables import writing
from softmeans.tables.table import Table
from softmeans.tables.text import as_text
from softmeans.work import DROPPED_LABEL, Clustering
from softmeans_algorithms.core.arrays import Floats, Indices

_BATCH_CELLS = 1 << 19
# A batch, as a frame, as written, and in the connection.
_BYTES_A_CELL = defaultdict(lambda: 64, json=128, npy=24)
_BYTES_A_SCANNED_ROW = 16
_FIGURE_BYTES = 40 << 20
_WRITERS = {
    "csv": writing.csv_chunks,
    "parquet": writing.parquet_chunks,
    "arrow": writing.arrow_chunks,
}


class Download(NamedTuple):
    media_type: str
    suffix: str
    chunks: Iterator[bytes]
    memory: int  # An upper estimate of the bytes held while the chunks are made.


def download(clustering: Clustering, table: Table, options: DownloadOptions) -> Download:
    chunks = _chunks(clustering, table, options)
    columns = 1 + sum(array.size for array in clustering.row_arrays.values()) // table.rows
    columns += len(table.columns) if options.join else 0
    cells = min(_row_limit(options, table), table.rows) * columns
    memory = _BYTES_A_CELL[options.format] * min(cells, _BATCH_CELLS)
    memory += 0 if options.threshold is None else _BYTES_A_SCANNED_ROW * table.rows
    return Download(writing.MEDIA_TYPES[options.format], f".{options.format}", chunks, memory)


def _row_limit(options: DownloadOptions, table: Table) -> int:
    return options.limit or (DEFAULT_PAGE_ROWS if options.format == "json" else table.rows)


def _chunks(clustering: Clustering, table: Table, options: DownloadOptions) -> Iterator[bytes]:
    memberships = clustering.row_arrays["memberships"]
    end = options.offset + _row_limit(options, table)
    if options.format == "npy":
        batch_rows = _BATCH_CELLS // memberships.shape[1]
        return writing.npy_chunks(memberships[options.offset : end], batch_rows)

    rows = range(table.rows) if options.threshold is None else _core(memberships, options.threshold)
    frames = _frames(clustering, table, rows[options.offset : end], options)
    if options.format != "json":
        return _WRITERS[options.format](frames)
    following = end if end < len(rows) else None
    page = {"total": len(rows), "offset": options.offset, "next_offset": following}
    return writing.json_chunks(frames, page)


def _core(memberships: Floats, threshold: float) -> Indices:
    """The rows that belong to some cluster at least this strongly."""
    return np.flatnonzero(memberships.max(axis=1) >= threshold)


def _frames(
    clustering: Clustering, table: Table, rows: range | Indices, options: DownloadOptions
) -> Iterator[pl.DataFrame]:
    """At least one frame, so that a download of no rows still has its header."""
    results = _result_columns(clustering, details=options.details)
    id_column = clustering.summary["parameters"]["id_column"]
    joined = [name for name in table.names if name != id_column] if options.join else []
    taken = {*results, *([] if id_column else ["row"])}
    titles = {name: _free_name(name, taken, table) for name in filter(None, [id_column, *joined])}

    batch_rows = max(1, _BATCH_CELLS // (len(results) + len(titles)))
    for window, picked in _windows(rows, batch_rows):
        if id_column:
            ids = table.text(id_column, window).alias(titles[id_column])
        else:
            ids = pl.Series("row", np.arange(window.start, window.stop))
        dropped = np.flatnonzero(results["cluster"][window] == DROPPED_LABEL)
        columns = [_series(name, values[window], dropped) for name, values in results.items()]
        inputs = [_as_sent(table, name, window).alias(titles[name]) for name in joined]
        frame = pl.DataFrame([ids, *columns, *inputs])
        yield frame if picked is None else frame[picked]


def _windows(rows: range | Indices, size: int) -> Iterator[tuple[slice, Indices | None]]:
    """Runs of at most `size` of the table's rows, each with the positions wanted, if not all."""
    if not len(rows):
        yield slice(0, 0), None
        return
    first, end = int(rows[0]), int(rows[-1]) + 1
    for start in range(first, end, size):
        window = slice(start, min(start + size, end))
        if isinstance(rows, range):
            yield window, None
        elif len(picked := rows[slice(*np.searchsorted(rows, [window.start, window.stop]))]):
            yield window, picked - start


def _result_columns(clustering: Clustering, *, details: bool) -> dict[str, np.ndarray]:
    """Views of the stored arrays, by the name of the column that each becomes."""
    arrays = dict(clustering.row_arrays)
    columns = {
        "cluster": arrays.pop("labels"),
        **_by_cluster(arrays.pop("memberships"), "membership"),
    }
    for path, array in arrays.items():
        name = path.rpartition(".")[2]
        if array.ndim == 2:
            columns |= _by_cluster(array, name)
        elif array.ndim == 3:
            levels = cast(LinguisticFields, clustering.summary)["alpha_levels"]
            for level, matrix in zip(levels, array, strict=True):
                columns |= _by_cluster(matrix, name, f"_at_{level:.15g}")
    return columns | {"outlier": arrays["outliers"]} if details else columns


def _by_cluster(matrix: np.ndarray, name: str, suffix: str = "") -> dict[str, np.ndarray]:
    return {f"{name}_{cluster}{suffix}": values for cluster, values in enumerate(matrix.T)}


def _series(name: str, values: np.ndarray, dropped: Indices) -> pl.Series:
    # Always a copy: blanking rows must not write to the stored array.
    series = pl.Series(name, values.copy())
    return series.scatter(dropped, None) if len(dropped) else series


def _as_sent(table: Table, name: str, rows: slice) -> pl.Series:
    """A number column with stray words comes back as text, words and all."""
    if table.column(name).note:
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
    # Matplotlib takes a good part of a second to import, which no restart should pay.
    from softmeans.report.page import render

    return render(clustering, model, table, METHODS[model.algorithm].read(model, table, ()).points)
