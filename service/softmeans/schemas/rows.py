"""The two ways in which a request brings its rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator


@dataclass(frozen=True)
class RowBatches:
    """Rows that are decoded a batch at a time, so that few are ever Python objects at once."""

    loaders: Sequence[Callable[[], list[Any]]]
    lists_columns: bool = False  # Whether a batch is a list of columns rather than of rows.

    def __iter__(self) -> Iterator[list[Any]]:
        return (load() for load in self.loaders)


Rows = list | np.ndarray | RowBatches  # type: ignore[type-arg]  # Bare, for isinstance.


def _rows(value: object) -> Rows | None:
    # The cells are checked a column at a time as the table is built, which is far faster.
    if value is None or isinstance(value, Rows):
        return value
    raise ValueError("send a list of rows, each an array or an object, such as [[1, 2], [3, 4]]")


class RowSource(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data: Annotated[
        Any, PlainValidator(_rows, json_schema_input_type=list[list[Any] | dict[str, Any]] | None)
    ] = Field(None, description="The rows, all arrays or all objects. `null` is a blank cell.")
    columns: list[str] | None = Field(
        None,
        description="Names for the cells of array rows, by default `x0`, `x1`, … "
        "For object rows, the keys to read.",
    )
    dataset: str | None = Field(None, description="A stored dataset's id, in place of `data`.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data is None) == (self.dataset is None):
            raise ValueError("send either `data` (rows) or `dataset` (an uploaded dataset's id)")
        if self.dataset is not None and self.columns is not None:
            raise ValueError("`columns` names the cells of `data`; with `dataset`, use `features`")
        return self


class ClusterRequest(RowSource):
    """Rows or a dataset, with a fit route's options, and `algorithm` if you would choose it."""

    model_config = ConfigDict(extra="allow")
