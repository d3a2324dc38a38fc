"""From a JSON body to a validated request and the table that it brings or names."""

from typing import TypeVar

from service.jobs.engine import Engine
from service.limits import Limits
from service.schemas.rows import RowSource
from service.schemas.validation import validated
from service.tables.building.inline import table_from_rows
from service.tables.json.body import parse_body
from service.tables.json.scanning import Body
from service.tables.table import Table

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
