"""Request bodies, from bytes to Python values."""

from typing import Any

import orjson

from service.errors import InvalidInputError
from service.limits import Limits


def parse_body(body: bytes | bytearray, limits: Limits) -> dict[str, Any]:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError.at("invalid_json", f"The body is not JSON: {error}.") from error
    if not isinstance(document, dict):
        raise InvalidInputError.at("invalid_json", "The body must be a JSON object.")
    return document
