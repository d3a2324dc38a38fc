"""From a JSON body to a validated request and the table that it brings or names."""

from typing import TypeVar

from softmeans.jobs.engine import Engine
from softmeans.limits import Limits
from softmeans.schemas.rows import RowSource
from softmeans.schemas.validation import validated
from softmeans.tables.building.inline import table_from_rows
from softmeans.tables.json.body import parse_body
from softmeans.tables.json.scanning import Body
from softmeans.tables.table import Table

Request = TypeVar("Request", bound=RowSource)

# Short cells of JSON swell this much on their way through Python objects.
_PARSED_BYTES_A_BYTE = 10


def read_request(
    engine: Engine, limits: Limits, owner: str, request_type: type[Request], body: Body
) -> tuple[Request, Table]:
    with engine.memory.take(len(body) * _PARSED_BYTES_A_BYTE):
        request = validated(request_type, parse_body(body, limits))
        if request.dataset is not None:
            return request, engine.datasets.open(owner, request.dataset)
        table = table_from_rows(request.data, request.columns, limits)
        request.data = []  # The parsed rows can go, now that the table holds them.
        return request, table
