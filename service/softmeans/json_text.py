"""JSON from documents that may hold NumPy arrays."""

from typing import Any

import orjson

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z


def json_bytes(value: Any) -> bytes:
    return orjson.dumps(value, _listed, _OPTIONS)


def _listed(array: Any) -> Any:
    """orjson hands over the arrays that it cannot read in place, such as transposed ones."""
    return array.tolist()
