"""Scoring new rows against a model: all at once, or a batch at a time into a file."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from softmeans.encoding import rows_to_keep
from softmeans.methods.base import NewRows, Scored
from softmeans.methods.registry import METHODS
from softmeans.operations.downloads import Download, ResultRows, file_of
from softmeans.operations.drift import TOO_FEW_ROWS, drift_of, sample_of
from softmeans.operations.results import row_arrays_of, row_fields, row_fields_bytes, warnings_of
from softmeans.operations.rules import estimates_of, target_feature
from softmeans.schemas.downloads import FileOptions
from softmeans.schemas.drift import Drift
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.predict import Estimates, Prediction, ScoreOptions
from softmeans.schemas.result import ENDS, WarningEntry
from softmeans.tables.table import Table
from softmeans.work import DROPPED_LABEL, in_all_rows
from softmeans_algorithms.analysis.drift import FEWEST_ROWS
from softmeans_algorithms.core.results import Notice

_BYTES_A_MEMBERSHIP = 32
_BYTES_AN_ID = 100


class Scoring:
    """A table that a model has read. Any fault in the rows is raised here, before one is scored.

    `reserve` sets more bytes of memory aside, or refuses to.
    """

    def __init__(
        self,
        model: ModelDocument,
        table: Table,
        options: ScoreOptions,
        reserve: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.model, self.table, self._options, self._reserve = model, table, options, reserve
        self._method = METHODS[model.algorithm]
        target = options.target
        self._target = None if target is None else target_feature(model.encoding, target)
        self._absent = model.encoding.names_from(self._target.source) if self._target else []
        self._rows = self._method.read(model, table, self._absent)
        missing = options.missing or model.encoding.missing
        self._kept, blank_notices = rows_to_keep(self._rows.blanks, missing, needs_rows=False)
        self.notices = (*self._rows.notices, *blank_notices)

    @cached_property
    def drift(self) -> Drift | None:
        if self.model.baseline is None:
            return None
        if self.table.rows < FEWEST_ROWS:
            return TOO_FEW_ROWS
        sample = self._rows.take(sample_of(self._rows.points))
        drops = self.model.encoding.missing == "drop"
        kept, _ = rows_to_keep(sample.blanks, "drop" if drops else "keep", needs_rows=False)
        kept = np.arange(sample.points.rows) if kept is None else kept
        if sample is not self._rows:
            self._reserve(self._bytes_to_score(sample))
        assignment = self._score(sample).assignment
        return drift_of(self.model, sample.points, assignment, kept, self._absent)

    @property
    def warnings(self) -> list[WarningEntry]:
        drift = self.drift
        drifted = [Notice("drift", drift["summary"])] if drift and drift["drifted"] else []
        return warnings_of([*drifted, *self.notices])

    @property
    def id_column(self) -> str | None:
        """The fit's, or else the first column that names these rows."""
        if self.model.id_column is not None and self.model.id_column in self.table:
            return self.model.id_column
        ids = (column.name for column in self.table.columns if column.names_rows)
        return next((name for name in ids if name not in self.model.encoding.names), None)

    def arrays(self) -> dict[str, np.ndarray]:
        """Every row's results, as in `Clustering.row_arrays`."""
        return self._arrays(self._rows, self._all_scored, 0)

    def answer(self) -> Prediction:
        arrays, id_column = self.arrays(), self.id_column
        dropped = np.flatnonzero(arrays["labels"] == DROPPED_LABEL).tolist()
        id_bytes = 0 if id_column is None else _BYTES_AN_ID * self.table.rows
        self._reserve(row_fields_bytes(arrays, dropped) + id_bytes)
        estimates = Estimates()
        if self._target:
            estimates = estimates_of(self.model, self._all_scored, self._target, dropped)
        return {
            "ids": None if id_column is None else self.table.text(id_column).to_list(),
            **row_fields(arrays, dropped),
            "drift": self.drift,
            "warnings": self.warnings,
            **estimates,
        }

    def download(self, options: FileOptions, folder: Path | None = None) -> Download:
        """A file like a fit's, whose rows are scored as it is read."""
        results = ResultRows(
            self.table,
            self._batch,
            self.id_column,
            self.model.cluster_names,
            getattr(self.model, "alpha_levels", ()),
            cells_read=self._rows.points.dimensions + len(self._rows.points.codes),
        )
        rows = range(self.table.rows)
        head = {"total": len(rows), "drift": self.drift, "warnings": self.warnings}
        file = file_of(results, rows, options, head, folder)
        self._reserve(file.memory)
        return file

    def _score(self, rows: NewRows) -> Scored:
        return self._all_scored if rows is self._rows else self._method.predict(self.model, rows)

    @cached_property
    def _all_scored(self) -> Scored:
        self._reserve(self._bytes_to_score(self._rows))
        return self._method.predict(self.model, self._rows)

    def _bytes_to_score(self, rows: NewRows) -> int:
        matrices = self.model.matrices + self._options.distances
        return rows.points.rows * self.model.clusters * matrices * _BYTES_A_MEMBERSHIP

    def _batch(self, window: slice) -> dict[str, np.ndarray]:
        rows = self._rows.take(np.arange(window.start, window.stop))
        scored = self._score(rows)
        arrays = self._arrays(rows, scored, window.start)
        if self._target:
            found = estimates_of(self.model, scored, self._target, [])
            arrays["estimate"] = np.array(found["estimates"])
            if bounds := found.get("estimate_bounds"):
                arrays |= {f"estimate_{end}": np.array(bounds[end]) for end in ENDS}
        return arrays

    def _arrays(self, rows: NewRows, scored: Scored, first: int) -> dict[str, np.ndarray]:
        """`rows` are those of the table from `first` on."""
        model, count = self.model, rows.points.rows
        arrays = row_arrays_of(scored.assignment, model) | scored.row_arrays
        if self._options.distances:
            each = [self._method.distance_to(model, rows, k) for k in range(model.clusters)]
            arrays["distances"] = np.fmin(np.column_stack(each), np.finfo(np.float32).max)
        if self._kept is None:
            return arrays
        kept = self._kept[slice(*self._kept.searchsorted([first, first + count]))] - first
        return {
            name: in_all_rows(array.take(kept, axis=max(array.ndim - 2, 0)), kept, count)
            for name, array in arrays.items()
        }
