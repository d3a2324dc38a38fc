"""The five algorithms as scikit-learn estimators: its conventions around `softmeans.cluster`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    check_random_state,
    validate_data,
)

from softmeans.errors import InvalidInputError
from softmeans.library import local
from softmeans.library.fitting import request_fields
from softmeans.library.inputs import Data, Source, is_from
from softmeans.library.models import Prediction
from softmeans.library.progress import Progress
from softmeans.library.results import Result
from softmeans.work import Task

_FIELD_NAMES = {
    "n_clusters": "clusters",
    "init": "initial_centers",
    "n_init": "restarts",
    "max_iter": "max_iterations",
    "tol": "tolerance",
    "random_state": "seed",
}
_CHOOSE_COLUMNS = {"features", "exclude", "id_column", "weight_column"}


class RefusedError(InvalidInputError, ValueError):
    """scikit-learn's tools expect a ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise RefusedError(error.code, error.detail, error.errors) from None


@dataclass(repr=False, eq=False)
class _CMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are fields of a request, where None leaves the default; `options` has more."""

    n_clusters: int | range | str = "auto"
    _: KW_ONLY
    scale: str | None = None
    init: Any = None
    n_init: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    random_state: int | np.random.RandomState | None = None
    options: dict[str, Any] | None = None

    _algorithm: ClassVar[str]
    _takes_words: ClassVar[bool] = False

    def fit(self, X: Data, y: object = None, sample_weight: Any = None) -> Self:
        with _as_value_errors():
            result = self._fitted(X, sample_weight)
        self.model_ = result.model
        self.n_clusters_ = self._n_features_out = len(result.sizes)
        self.cluster_centers_ = np.asarray(result.centers)
        self.labels_, self.memberships_ = result.labels, result.memberships
        self.n_iter_, self.objective_ = result.iterations, result.objective
        self.profiles_, self.warnings_ = result.profiles, result.warnings
        return self

    def predict(self, X: Data) -> Any:
        """Each row's strongest cluster."""
        return self._scored(X).labels

    def predict_proba(self, X: Data) -> Any:
        """Each row's memberships."""
        return self._scored(X).memberships

    def transform(self, X: Data) -> Any:
        """Each row's distance from each center, in scaled units."""
        return self._scored(X, distances=True).distances.astype(np.float64)

    def score(self, X: Data, y: object = None, sample_weight: Any = None) -> float:
        """Minus the c-means objective of these rows, Σ w·uᵐ·d²."""
        scored = self._scored(X, distances=True)
        given = (
            scored.memberships,
            scored.distances,
            1 if sample_weight is None else sample_weight,
        )
        u, d, w = (getattr(each, "values", each) for each in given)  # Of frames, their arrays.
        return -float(np.nansum((u ** self.model_.document["fuzzifier"] * d**2).sum(axis=1) * w))

    def _fitted(self, X: Data, sample_weight: Any) -> Result:
        given = {_FIELD_NAMES.get(name, name): value for name, value in self.get_params().items()}
        if not isinstance(self.random_state, Integral | None):
            given["seed"] = check_random_state(self.random_state).randint(2**31)
        more = given.pop("options") or {}
        fields, models = request_fields(given | more | {"algorithm": self._algorithm})
        source = self._source(X, reset=True)
        if is_lazy := is_from("dask", source):
            from softmeans.library import distributed

            source = distributed.Partitioned(source, None)
        if not self._takes_words and _CHOOSE_COLUMNS.isdisjoint(fields):
            fields["features"] = source.names  # Even those that look like ids.
        if sample_weight is not None:
            if not is_lazy:
                sample_weight = _check_sample_weight(sample_weight, source.content)
            source, fields["weight_column"] = source.with_column(sample_weight)
        if is_lazy:
            return distributed.fit(source, fields, models, Progress(False))
        # A request needs two clusters, but scikit-learn expects to be able to ask for one.
        is_one = fields["clusters"] == 1 and fields.pop("clusters")
        amend = _with_one_cluster if is_one else lambda task: task
        return Result(local.fit(source, fields, models, Progress(False), amend), source.style)

    def _scored(self, X: Data, **options: Any) -> Prediction:
        check_is_fitted(self)
        with _as_value_errors():
            return self.model_.predict(self._source(X, reset=False), **options)

    def _source(self, X: Data, *, reset: bool) -> Any:
        """A `Source`, or else Dask's own collection, whose cells are checked as they are read."""
        if is_from("dask", X):
            validate_data(self, X._meta, reset=reset, skip_check_array=True, ensure_2d=False)
            if reset:
                self.n_features_in_ = X.shape[1]
            return X
        if self._takes_words and (is_from("pandas", X) or is_from("polars", X)):
            source = Source.of(validate_data(self, X, reset=reset, skip_check_array=True))
            return replace(source, style=replace(source.style, index=None))
        array = validate_data(
            self,
            np.array(X, object) if self._takes_words and isinstance(X, list) else X,
            reset=reset,
            dtype=None if self._takes_words else np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if reset else 1,
        )
        return Source.of(array, getattr(self, "feature_names_in_", None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = self._takes_words
        return tags


def _with_one_cluster(task: Task) -> Task:
    return replace(task, request=task.request.model_copy(update={"clusters": 1}))


@dataclass(repr=False, eq=False, kw_only=True)
class FuzzyCMeans(_CMeans):
    """Fuzzy c-means on numbers, with ellipsoids and a noise cluster on request."""

    fuzzifier: float | None = None
    shape: str | None = None
    noise: bool | float | None = None

    _algorithm = "fcm"


@dataclass(repr=False, eq=False, kw_only=True)
class ViewpointCMeans(_CMeans):
    """Fuzzy c-means with some centers fixed by an expert. An array's columns are x0, x1, …"""

    viewpoints: list[dict[str, Any]] | None = None
    fuzzifier: float | None = None

    _algorithm = "viewpoints"


@dataclass(repr=False, eq=False, kw_only=True)
class LinguisticCMeans(_CMeans):
    """C-means on intervals, fuzzy numbers and words."""

    fuzzifier: float | None = None
    method: str | None = None
    terms: str | dict[str, Any] | None = None
    column_terms: dict[str, Any] | None = None
    fuzzy_columns: dict[str, Any] | None = None
    alpha_levels: int | list[float] | None = None
    width_weight: float | None = None

    _algorithm = "linguistic"
    _takes_words = True


@dataclass(repr=False, eq=False, kw_only=True)
class SpectralCMeans(_CMeans):
    """Spectral-rotation c-means, for clusters of any shape."""

    variant: str | None = None
    guidance: float | None = None
    neighbors: int | None = None
    landmarks: int | None = None
    dimensions: int | None = None
    kernel_width: float | None = None

    _algorithm = "spectral"


@dataclass(repr=False, eq=False, kw_only=True)
class MixedCMeans(_CMeans):
    """Weighted fuzzy c-centers on numbers and categories."""

    fuzzifier: float | None = None
    column_types: dict[str, Any] | None = None
    feature_weights: str | dict[str, float] | None = None
    balance: float | str | None = None
    attraction: float | None = None
    category_centers: str | None = None

    _algorithm = "mixed"
    _takes_words = True
