"""The algorithms that the service offers, and the reading of their models."""

from dataclasses import replace
from typing import Any

from softmeans.errors import InvalidInputError
from softmeans.methods import fcm, linguistic, mixed, spectral, viewpoints
from softmeans.methods.base import Method
from softmeans.schemas.model import MODEL_FORMAT_VERSION, ModelDocument, ModelJson
from softmeans.schemas.validation import validated
from softmeans.wording import listed, quoted

_OFFERED: tuple[Method[Any, Any], ...] = (
    fcm.METHOD,
    viewpoints.METHOD,
    linguistic.METHOD,
    spectral.METHOD,
    mixed.METHOD,
)

METHODS = {method.name: method for method in _OFFERED}


def load_model(document: ModelJson) -> ModelDocument:
    """Validate a model that was sent or stored, which is input like any other."""
    version, algorithm = document.get("format_version"), document.get("algorithm")
    if version != MODEL_FORMAT_VERSION:
        found = "no format_version" if version is None else f"format_version {quoted(version)}"
        raise InvalidInputError.at(
            "unknown_model_version",
            f"The model has {found}, and this server reads version {MODEL_FORMAT_VERSION}. Send "
            "the document as GET /v1/jobs/{id}/model gave it, to a server at least as new.",
            field="model.format_version",
        )
    if not isinstance(algorithm, str) or algorithm not in METHODS:
        raise InvalidInputError.at(
            "invalid_model",
            f"The model's algorithm is {quoted(algorithm)}. Known are {listed(list(METHODS))}.",
            field="model.algorithm",
        )
    try:
        model: ModelDocument = validated(METHODS[algorithm].model_type, document)
    except InvalidInputError as error:
        faults = [
            replace(fault, field=f"model.{fault.field or ''}".rstrip(".")) for fault in error.errors
        ]
        detail = f"The model document is not valid. {error.detail}"
        raise InvalidInputError("invalid_model", detail, faults) from None
    return model
