"""A stored outcome as a job's `result`."""

from typing import Any

from softmeans.operations.rows import nested, row_fields
from softmeans.work import Outcome


def result_document(outcome: Outcome) -> dict[str, Any]:
    """JSON once orjson has turned its arrays into lists."""
    summary, arrays = outcome.summary, outcome.row_arrays
    if not summary["parameters"]["include_rows"]:
        return summary | dict.fromkeys(nested(arrays))
    return summary | row_fields(arrays, summary["dropped_rows"])
