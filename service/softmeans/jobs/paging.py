"""Lists, newest first, that stay in step while rows come and go."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from softmeans.errors import InvalidInputError
from softmeans.jobs.database import Database, Row
from softmeans.jobs.ids import is_id
from softmeans.jobs.records import Item, Page


def read_page(
    database: Database,
    query: sa.Select[*tuple[Any, ...]],
    convert: Callable[[Row], Item],
    limit: int,
    after: str | None,
) -> Page[Item]:
    ids = query.selected_columns.id
    if after is not None:
        if not is_id(after):
            raise InvalidInputError.at(
                "invalid_option", "`after` must be the `next` of an earlier page.", field="after"
            )
        query = query.where(ids < after)
    rows = database.read(query.order_by(ids.desc()).limit(limit + 1))
    last = rows[limit - 1].id if len(rows) > limit else None
    return Page([convert(row) for row in rows[:limit]], last)
