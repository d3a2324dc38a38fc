"""Short ways for tests to make and encode tables."""

import json

import pytest

from softmeans.encoding import encode
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import ColumnOptions
from softmeans.tables import table_from_rows
from softmeans.tables.readers.json_body import parse_body

LIMITS = Limits()


def table_of(**columns):
    """From cells by column, as a JSON request would send them."""
    cells = [each.tolist() if hasattr(each, "tolist") else each for each in columns.values()]
    return table_from_rows(list(map(list, zip(*cells, strict=True))), list(columns), LIMITS)


def table_from_body(body, limits=LIMITS):
    text = body if isinstance(body, str) else json.dumps(body)
    document = parse_body(text.encode(), limits)
    return table_from_rows(document["data"], document.get("columns"), limits)


def encoded(table, categories=True, **options):
    return encode(table, ColumnOptions(**options), categories=categories, limits=LIMITS)


def refusal(call, *arguments, **options):
    """The code, row and column of the error that a call raises."""
    with pytest.raises(InvalidInputError) as caught:
        call(*arguments, **options)
    [fault, *_] = caught.value.errors
    return caught.value.code, fault.row, fault.column


def cells_of(table, name):
    return table.series(name).to_list()


def rows_of(table):
    return [list(row) for row in zip(*(cells_of(table, name) for name in table.names), strict=True)]


def codes(notices):
    return {notice.code for notice in notices}
