"""The fit request for a table that came as a file, with its options beside it."""

from typing import Any

from service.errors import InvalidInputError
from service.methods.registry import METHODS
from service.operations.front_door import choose_algorithm
from service.schemas.fit import FitRequest
from service.schemas.rows import RowSource
from service.schemas.validation import validated
from service.tables.table import Table


def request_for(table: Table, options: dict[str, Any]) -> tuple[str, FitRequest, str | None]:
    """The algorithm, its request, and why it was chosen if `options` does not name it."""
    for name in RowSource.model_fields:
        if name in options:
            detail = f"The rows come from the file, so `{name}` has no use here. Remove it."
            raise InvalidInputError.at("invalid_request", detail, field=name)
    fields = dict(options)
    algorithm, reason = fields.pop("algorithm", "auto"), None
    if algorithm == "auto":
        algorithm, reason = choose_algorithm(table, fields)
    elif not isinstance(algorithm, str) or algorithm not in METHODS:
        detail = f"`algorithm` should be one of {', '.join(METHODS)} or auto."
        raise InvalidInputError.at("invalid_request", detail, field="algorithm")
    return algorithm, validated(METHODS[algorithm].request_type, fields | {"data": []}), reason
