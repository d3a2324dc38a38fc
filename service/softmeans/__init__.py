"""Fuzzy clustering, in this process or on a server. Only the names exported here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from softmeans.errors import (
    ConflictError,
    Fault,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    OverloadedError,
    ServerError,
    SoftmeansError,
    StorageFullError,
    TooLargeError,
    UnauthorizedError,
)

if TYPE_CHECKING:
    from softmeans.library.estimators import FuzzyCMeans as FuzzyCMeans
    from softmeans.library.estimators import LinguisticCMeans as LinguisticCMeans
    from softmeans.library.estimators import MixedCMeans as MixedCMeans
    from softmeans.library.estimators import SpectralCMeans as SpectralCMeans
    from softmeans.library.estimators import ViewpointCMeans as ViewpointCMeans
    from softmeans.library.fitting import cluster
    from softmeans.library.models import Model, Prediction, load
    from softmeans.library.results import Result

# Without the estimators, or `from softmeans import *` would need scikit-learn.
__all__ = [
    "ConflictError",
    "Fault",
    "ForbiddenError",
    "InvalidInputError",
    "Model",
    "NotFoundError",
    "OverloadedError",
    "Prediction",
    "Result",
    "ServerError",
    "SoftmeansError",
    "StorageFullError",
    "TooLargeError",
    "UnauthorizedError",
    "cluster",
    "load",
]

# Each is imported on first use, so that `import softmeans` loads no numerical library.
_MODULES = {
    "cluster": "fitting",
    "Result": "results",
    **dict.fromkeys(["Model", "Prediction", "load"], "models"),
    **dict.fromkeys(["FuzzyCMeans", "ViewpointCMeans", "LinguisticCMeans"], "estimators"),
    **dict.fromkeys(["SpectralCMeans", "MixedCMeans"], "estimators"),
}


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'softmeans' has no attribute {name!r}")
        try:
            return getattr(import_module(f"softmeans.library.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] == "sklearn":
                error.add_note(f"{name} needs scikit-learn: pip install 'softmeans[sklearn]'")
            raise
