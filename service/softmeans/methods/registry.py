"""The algorithms that the service offers. Nothing else lists them."""

from typing import Any

from softmeans.methods import fcm, linguistic, mixed, spectral, viewpoints
from softmeans.methods.base import Method

_OFFERED: tuple[Method[Any, Any], ...] = (
    fcm.METHOD,
    viewpoints.METHOD,
    linguistic.METHOD,
    spectral.METHOD,
    mixed.METHOD,
)

METHODS = {method.name: method for method in _OFFERED}
