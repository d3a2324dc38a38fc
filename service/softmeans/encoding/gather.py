"""Collecting a model's features from a table, without a copy where the table has them as such."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from softmeans.encoding.choice import Pick
from softmeans.encoding.conversion import (
    is_stored_as,
    read_codes,
    read_values,
    stray_notices,
)
from softmeans.schemas.encoding import Encoding
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Codes, Flags, Floats, Indices
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.results import Notice


class Gathered(NamedTuple):
    values: Floats  # Holds the numeric features, in the places that `columns` gives.
    columns: Indices
    has_blank_numbers: bool
    codes: Codes
    blanks: dict[str, Flags]  # The blank rows of each feature that has any.
    unknown_levels: dict[str, int]  # The first row with a level that a feature lacks.
    notices: list[Notice]

    def only_complete(self, rows: Indices) -> "Gathered":
        """A copy of the given rows, which have no blanks."""
        values = np.empty((len(self.columns), len(rows)))
        for kept, column in zip(values, self.columns, strict=True):
            self.values[column].take(rows, out=kept, mode="clip")
        return self._replace(
            values=values,
            columns=np.arange(len(values)),
            has_blank_numbers=False,
            codes=self.codes.take(rows, axis=1),
        )

    def with_absent(self, encoding: Encoding, absent: Collection[str]) -> "Gathered":
        """Make room, among the features gathered, for the encoding's absent ones, all blank."""
        rows = self.values.shape[1]
        has_number = [feature.name not in absent for feature in encoding.numeric]
        values = np.full((len(has_number), rows), np.nan)
        values[has_number] = self.values[self.columns]
        has_codes = [feature.name not in absent for feature in encoding.categorical]
        codes = np.full((len(has_codes), rows), BLANK_CODE, np.int32)
        codes[has_codes] = self.codes
        return self._replace(
            values=values,
            columns=np.arange(len(values)),
            has_blank_numbers=self.has_blank_numbers or not all(has_number),
            codes=codes,
        )


def gather(table: Table, picks: Sequence[Pick]) -> Gathered:
    """Read each pick as its type. Ordered and category picks bring their levels."""
    numbers: list[int | Floats] = []
    categories: list[Codes] = []
    blanks: dict[str, Flags] = {}
    unknown_levels: dict[str, int] = {}
    notices: list[Notice] = []
    for column, feature_type, levels in picks:
        if is_stored_as(column, feature_type):
            numbers.append(column.slot)
            if column.missing:
                blanks[column.name] = np.isnan(table.numbers[column.slot])
                notices += stray_notices(column.name, column.note)
            continue
        if levels:
            codes, unknown_row = read_codes(table, column, levels)
            blank = codes == BLANK_CODE
            if unknown_row is not None:
                unknown_levels[column.name] = unknown_row
            if feature_type == "category":
                categories.append(codes)
            else:
                numbers.append(np.where(blank, np.nan, codes))
        else:
            values, strays = read_values(table, column, feature_type)
            blank = np.isnan(values)
            numbers.append(values)
            notices += strays
        if blank.any():
            blanks[column.name] = blank

    codes = _stacked(table, categories, picks)
    has_blanks = any(pick.column.name in blanks and pick.type != "category" for pick in picks)
    return Gathered(*_as_matrix(table, numbers), has_blanks, codes, blanks, unknown_levels, notices)


def _stacked(table: Table, categories: list[Codes], picks: Sequence[Pick]) -> Codes:
    stored = [(column.name, column.levels) for column in table.columns if column.storage == "codes"]
    wanted = [(pick.column.name, pick.levels) for pick in picks if pick.type == "category"]
    if wanted == stored and len(stored) == len(table.codes):
        return table.codes
    return np.array(categories, np.int32).reshape(len(categories), table.rows)


def _as_matrix(table: Table, numbers: list[int | Floats]) -> tuple[Floats, Indices]:
    if all(isinstance(each, int) for each in numbers):
        return table.numbers, np.array(numbers, np.intp)
    columns = [table.numbers[each] if isinstance(each, int) else each for each in numbers]
    return np.array(columns), np.arange(len(columns))
