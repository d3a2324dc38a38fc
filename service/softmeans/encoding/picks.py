"""Where a feature is in a table, and what reading it gives."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from softmeans.schemas.encoding import FeatureType, Part
from softmeans.schemas.linguistic import Group
from softmeans.tables.notation import CORNERS, Vocabulary
from softmeans.tables.table import Column
from softmeans_algorithms.core.arrays import Flags
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.cuts import NO_DEVIATION

Shape: TypeAlias = tuple[int, ...]
"""Which of a feature's lines each corner of its trapezoid is, and then its deviation."""

CRISP: Shape = (*CORNERS[1], NO_DEVIATION)


class FuzzyCells(NamedTuple):
    """A column to read cell by cell, as fuzzy numbers and words."""

    column: str
    words: Vocabulary


class Pick(NamedTuple):
    column: Column
    type: FeatureType  # A fuzzy number, and a position of a vector, is a "number".
    levels: tuple[str, ...] = ()
    fuzzy: Group | FuzzyCells | None = None  # Read in place of `column`, which only stands for it.
    absent: bool = False  # Left out of new rows on purpose, so blank without a word.
    blanks: tuple[str, ...] = ()  # The cells that stand for no answer.
    part: Part | None = None  # If its column gives several features.

    @property
    def has_fuzzy_cells(self) -> bool:
        is_cells = self.column.type == "fuzzy" and not self.column.is_numeric
        return self.type == "number" and is_cells and self.part is None

    @property
    def is_split(self) -> bool:
        """Whether its column's cells hold other features too."""
        return self.part is not None and (
            self.type != "number" or self.part.column == self.column.name
        )

    @property
    def name(self) -> str:
        if self.part is None or not self.is_split:
            return self.column.name
        column, index = self.part.column, self.part.index
        if self.type == "tag":
            return f"{column}: {self.part.tag}"
        if self.type == "number":
            return f"{column}_{index}"
        return f"{column} (concentration)" if index else column


class Reading(NamedTuple):
    """One feature's values, unscaled. A crisp number is a fuzzy one that has a single line."""

    lines: list[int | np.ndarray]  # An int is the slot of a line that the table already holds.
    blanks: dict[str, Flags]  # The blank rows of each column that has any.
    notices: Sequence[Notice] = ()
    shape: Shape = CRISP
    unknown_row: int | None = None  # The first with a level that the feature lacks.


def if_any(name: str, blank: Flags) -> dict[str, Flags]:
    return {name: blank} if blank.any() else {}
