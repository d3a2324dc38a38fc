"""A fitted model, and the rows that it has assigned to clusters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson

from softmeans.errors import InvalidInputError
from softmeans.json_text import json_bytes
from softmeans.library import files
from softmeans.library.inputs import Data, Source, Style, is_from
from softmeans.schemas.downloads import FileOptions
from softmeans.wording import printable

if TYPE_CHECKING:
    from softmeans.library.distributed import LazyScores
    from softmeans.library.local import Scores
    from softmeans.schemas.drift import Drift
    from softmeans.schemas.model import ModelDocument
    from softmeans.schemas.result import WarningEntry


class AssignedRows(ABC):
    """Rows in input order: pandas objects with the input's index for pandas, else NumPy arrays."""

    _style: Style

    @cached_property
    def labels(self) -> Any:
        """Each row's strongest cluster; -1 for the noise cluster, and -2 for a dropped row."""
        return self._style.rows(self._row_arrays["labels"], "cluster")

    @cached_property
    def memberships(self) -> Any:
        """Rows × clusters. A dropped row is NaN."""
        return self._style.rows(self._row_arrays["memberships"], "membership")

    @cached_property
    def outliers(self) -> Any:
        """Whether each row lies far from its cluster."""
        return self._style.rows(self._row_arrays["outliers"], "outlier")

    @cached_property
    def _row_arrays(self) -> Mapping[str, Any]:
        return self._arrays()

    @abstractmethod
    def _arrays(self) -> Mapping[str, Any]: ...


class Prediction(AssignedRows):
    """New rows against a model."""

    def __init__(self, scores: "Scores | LazyScores", style: Style) -> None:
        self._scores, self._style = scores, style

    @property
    def warnings(self) -> list["WarningEntry"]:
        return self._scores.warnings

    @property
    def drift(self) -> "Drift | None":
        """How the rows differ from the fitted ones. None from a model that predates the check."""
        return self._scores.drift

    @cached_property
    def distances(self) -> Any:
        """Rows × clusters, in scaled units, if `distances=True` was passed."""
        found = self._row_arrays.get("distances")
        return None if found is None else self._style.rows(found, "distance")

    @cached_property
    def estimates(self) -> Any:
        """Each row's estimate of the `target` column, if one was named."""
        import numpy as np

        found = self.document.get("estimates")
        return None if found is None else self._style.rows(np.array(found), "estimate")

    @cached_property
    def document(self) -> dict[str, Any]:
        """The whole answer as `POST /v1/predict` gives it."""
        return dict(orjson.loads(json_bytes(self._scores.answer())))

    def write(self, file: files.File, **options: Any) -> None:
        """Like `Result.write`, but for `threshold`. Rows are scored as they are written."""
        files.write(file, self._scores.download(files.row_options(FileOptions, file, options)))

    def _arrays(self) -> Mapping[str, Any]:
        return self._scores.arrays()

    def __repr__(self) -> str:
        warnings = [f"Warning: {warning['message']}" for warning in self.warnings]
        return "\n".join(map(printable, ["A prediction: see .labels and .memberships", *warnings]))


class Model:
    """All that scoring new rows needs. `document` is the JSON that a server takes as `model`."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self.document = dict(document)

    @cached_property
    def _checked(self) -> "ModelDocument":
        from softmeans.methods.registry import load_model

        return load_model(self.document)

    @property
    def algorithm(self) -> str:
        return self._checked.algorithm

    @property
    def features(self) -> list[str]:
        return self._checked.encoding.names

    def predict(
        self, data: Data, *, columns: Sequence[str] | None = None, **options: Any
    ) -> Prediction:
        """Score new rows in this process. They may come in any form that `cluster` takes.

        The options are `target`, `missing`, `distances`, and those for reading a file.
        """
        from softmeans.library.local import Scores

        given = {name: value for name, value in options.items() if value is not None}
        if is_from("dask", data):
            from softmeans.library.distributed import LazyScores, Partitioned

            table = Partitioned(data, columns)
            return Prediction(LazyScores(table, self, given), table.style)
        source = Source.of(data, columns)
        prediction = Prediction(Scores.of(self._checked, source, given), source.style)
        if not source.style.has_names:
            _ = prediction.labels  # An array may be read in place, and its owner may change it.
        return prediction

    def save(self, file: files.File) -> None:
        files.write(file, [json_bytes(self.document)])

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds only the document, so that later releases can read it."""
        return Model, (self.document,)

    def __repr__(self) -> str:
        return f"<softmeans.Model: {self._checked.clusters} clusters, by {self.algorithm}>"


def load(file: files.File | Mapping[str, Any]) -> Model:
    """A model that was saved, or that `GET /v1/jobs/{id}/model` gave."""
    try:
        document = file if isinstance(file, Mapping) else orjson.loads(files.read(file))
    except orjson.JSONDecodeError:
        document = None
    if not isinstance(document, Mapping):
        detail = "The file is not a model, which is the JSON that `save` or --model writes."
        raise InvalidInputError.at("invalid_model", detail, field="model")
    model = Model(document)
    _ = model.algorithm  # Refuse a faulty one now, not at its first prediction.
    return model
