"""Whatever holds a caller's rows, as a file, a NumPy matrix or an Arrow table; and the way back.

Files need neither NumPy nor Arrow, so that the command line starts quickly against a server.
"""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import orjson

from softmeans.errors import InvalidInputError
from softmeans.library.files import path_of

Data: TypeAlias = Any
"""A pandas, polars, Arrow or Dask table, an array, a list of rows, a path or an open file."""


def is_from(library: str, data: object) -> bool:
    """Without importing the library, which may not be installed."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(data).__mro__)


@dataclass(frozen=True)
class Style:
    """How answers are handed back: pandas for pandas, with its index, and otherwise NumPy."""

    index: Any = None
    has_names: bool = True

    def rows(self, values: Any, name: str) -> Any:
        """One value a row, or one for each cluster."""
        if self.index is None:
            return values
        pandas = sys.modules["pandas"]
        if values.ndim == 1:
            return pandas.Series(values, self.index, name=name, copy=False)
        names = [f"{name}_{cluster}" for cluster in range(values.shape[1])]
        return pandas.DataFrame(values, self.index, names, copy=False)

    def centers(self, rows: Sequence[Sequence[float | str]], names: list[str]) -> Any:
        if self.index is not None:
            return sys.modules["pandas"].DataFrame(rows, columns=names).rename_axis("cluster")
        if self.has_names:
            import polars as pl

            return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
        import numpy as np

        return np.array(rows, object if any(isinstance(each, str) for each in rows[0]) else float)


@dataclass(frozen=True)
class Source:
    content: Any  # A path or an open file, a NumPy matrix of numbers, or an Arrow table.
    style: Style
    column_types: Mapping[str, object] = field(default_factory=dict)  # What the dtypes declare.

    @classmethod
    def of(cls, data: Data, columns: Sequence[str] | None = None) -> "Source":
        """`columns` names the columns of an array, or of a list of lists."""
        if isinstance(data, Source):
            source = data
        elif path_of(data) or isinstance(data, io.IOBase):
            source = cls(path_of(data) or data, Style())
        elif is_from("dask", data):
            detail = "Dask data is fitted on its own cluster. Remove `url`, or `.compute()` it."
            raise InvalidInputError.at("invalid_request", detail, field="data")
        elif is_from("pandas", data):
            source = _from_pandas(data.to_frame() if data.ndim == 1 else data)
        elif is_from("polars", data) or hasattr(data, "__arrow_c_stream__"):
            source = cls(_exported(data), Style())
        elif isinstance(data, Mapping):
            is_row = any(isinstance(v, str) or not isinstance(v, Sized) for v in data.values())
            source = cls.of([data]) if is_row else cls(_arrow(list(data.items())), Style())
        elif isinstance(data, Sequence) and data and all(isinstance(r, Mapping) for r in data):
            names = dict.fromkeys(name for row in data for name in row)
            source = cls.of({name: [row.get(name) for row in data] for name in names})
        else:
            return _from_array(data, columns)
        if columns is not None:
            detail = "`columns` names the columns of an array. To choose some, use `features`."
            raise InvalidInputError.at("invalid_request", detail, field="columns")
        return source

    @property
    def is_file(self) -> bool:
        return isinstance(self.content, Path | io.IOBase)

    @property
    def names(self) -> list[str]:
        """The columns of a matrix or of an Arrow table."""
        if is_from("numpy", self.content):
            return numbered(self.content.shape[1])
        return list(self.content.column_names)

    def with_column(self, values: Any) -> tuple["Source", str]:
        """With one more column of numbers, and the name that it got."""
        if is_from("numpy", self.content):
            wider = Source(sys.modules["numpy"].column_stack([self.content, values]), self.style)
            return wider, wider.names[-1]
        name = unused_name(self.names)
        return replace(self, content=self.content.append_column(name, [values])), name

    def with_types(self, options: dict[str, Any]) -> dict[str, Any]:
        """A fit's options, with the frame's own column types wherever they state none."""
        stated = options.get("column_types", {})
        if not self.column_types or not isinstance(stated, dict):
            return options
        return options | {"column_types": {**self.column_types, **stated}}

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A file that can be read more than once, as a pipe cannot."""
        content = self.content
        if isinstance(content, Path) and content.is_file():
            yield content
            return
        with tempfile.TemporaryDirectory(prefix="softmeans-") as folder:
            copy = Path(folder, "input")
            with copy.open("wb") as sink:
                _save(content, sink)
            yield copy


def _save(content: Any, sink: io.BufferedWriter) -> None:
    if isinstance(content, io.TextIOBase):
        sink.writelines(line.encode() for line in content)
    elif isinstance(content, Path | io.IOBase):
        opened: Any = content.open("rb") if isinstance(content, Path) else nullcontext(content)
        with opened as stream:
            shutil.copyfileobj(stream, sink)
    elif is_from("numpy", content):
        sys.modules["numpy"].save(sink, content)
    else:
        with sys.modules["pyarrow"].ipc.new_stream(sink, content.schema) as writer:
            writer.write_table(content)


def _from_pandas(frame: Any) -> Source:
    pandas, columns = sys.modules["pandas"], []
    types: dict[str, object] = {}
    for name, cells in frame.items():
        if isinstance(cells.dtype, pandas.CategoricalDtype):
            levels = cells.cat.categories
            if cells.cat.ordered and len(levels) > 1:
                are_plain = levels.dtype.kind in "biuf"
                cells = cells if are_plain else cells.cat.rename_categories(str)
                types[str(name)] = cells.cat.categories.tolist()
            elif levels.dtype.kind in "iuf":
                types[str(name)] = "category"
        elif isinstance(cells.dtype, pandas.IntervalDtype):
            cells = [None if pandas.isna(each) else [each.left, each.right] for each in cells]
        elif isinstance(cells.dtype, pandas.PeriodDtype):
            cells = cells.dt.start_time
        columns.append((name, cells))
    return Source(_arrow(columns), Style(frame.index), types)


def _exported(data: Data) -> Any:
    import pyarrow as pa

    if not is_from("polars", data):
        return pa.table(data)
    frame = data.to_frame() if hasattr(data, "to_frame") else data
    frame = frame.lazy().collect()
    if "Int128" not in str(frame.dtypes):
        return frame.to_arrow()
    from softmeans.tables.text import as_arrow  # Slow to load.

    return as_arrow(frame)


def _from_array(data: Data, columns: Sequence[str] | None) -> Source:
    import numpy as np

    if is_from("scipy", data):
        raise _not_a_table("a sparse matrix, which `.toarray()` makes dense")
    # In a list, NumPy would turn numbers beside words into words.
    array = np.asarray(data, object if isinstance(data, Sequence) else None)
    if array.dtype.names and array.ndim == 1:
        return Source.of({name: array[name] for name in array.dtype.names}, columns)
    if np.ma.is_masked(data):
        array = np.where(np.ma.getmaskarray(data), np.array(None), array)
    if array.ndim not in (1, 2, 3):
        raise _not_a_table(f"of type {type(data).__name__}, with {array.ndim} dimensions")
    if array.ndim == 1 and array.dtype == object and any(np.ndim(cell) for cell in array):
        detail = "The rows differ in length. Give each the same cells, with None for a blank."
        raise InvalidInputError.at("ragged_rows", detail, field="data")
    array = array[:, None] if array.ndim == 1 else array
    if columns is None and array.ndim == 2 and array.dtype.kind in "biuf":
        return Source(array, Style(has_names=False))
    names = numbered(array.shape[1]) if columns is None else list(columns)
    if len(names) != array.shape[1]:
        detail = f"`columns` has {len(names):,} names, but a row has {array.shape[1]:,} cells."
        raise InvalidInputError.at("wrong_column_count", detail, field="columns")
    cells = [column.tolist() if array.ndim == 3 else column for column in array.swapaxes(0, 1)]
    return Source(_arrow(list(zip(names, cells, strict=True))), Style(None, columns is not None))


def unused_name(names: Sequence[str]) -> str:
    name = "weight"
    while name in names:
        name += "_"
    return name


def numbered(columns: int) -> list[str]:
    return [f"x{at}" for at in range(columns)]


def _arrow(columns: Sequence[tuple[object, Any]]) -> Any:
    import pyarrow as pa

    def column(cells: Any) -> Any:
        try:
            # Among floats NaN is a blank already, and looking for it would cost a pass.
            return pa.array(cells, from_pandas=getattr(cells, "dtype", None) != "float64")
        except (pa.ArrowException, TypeError, OverflowError):
            # Cells of several types go as text, and are then typed as those of a CSV file are.
            return pa.array([_text(cell) for cell in cells], pa.string())

    arrays = [column(cells) for _, cells in columns]
    if len(set(map(len, arrays))) > 1:
        raise _not_a_table("columns of different lengths")
    return pa.Table.from_arrays(arrays, [str(name) for name, _ in columns])


def _text(cell: object) -> str | None:
    if isinstance(cell, list | tuple | dict):
        return orjson.dumps(cell, str, orjson.OPT_SERIALIZE_NUMPY).decode()
    is_blank = not isinstance(cell, str) and str(cell) in ("None", "nan", "NaT", "<NA>")
    return None if is_blank else str(cell)


def _not_a_table(what: str) -> InvalidInputError:
    detail = f"The data is {what}. Pass a data frame, an array of rows × columns, or a path."
    return InvalidInputError.at("not_a_table", detail, field="data")
