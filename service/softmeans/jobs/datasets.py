"""Uploaded tables, kept until deleted."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

import sqlalchemy as sa

from softmeans.errors import NotFoundError
from softmeans.jobs.database import (
    Database,
    Page,
    Row,
    datasets,
    first_id_at,
    is_id,
    jobs,
    new_id,
    read_page,
)
from softmeans.jobs.files import Files, dataset_file, table_arrays
from softmeans.schemas.result import WarningEntry
from softmeans.schemas.upload import Dataset
from softmeans.tables.kinds import guess_notices
from softmeans.tables.table import Table

_VISIBLE = (datasets.c.owner == sa.bindparam("owner")) & ~datasets.c.deleted
_EXISTS = sa.select(datasets.c.id).where(_VISIBLE, datasets.c.id == sa.bindparam("id"))
_DESCRIBE = _EXISTS.add_columns(datasets.c.description)
_UNWANTED = datasets.c.deleted & ~sa.exists().where(jobs.c.dataset == datasets.c.id)


class Datasets:
    def __init__(self, database: Database, files: Files) -> None:
        self._database = database
        self._files = files

    def add(self, owner: str, table: Table, name: str) -> Dataset:
        notices = [*table.notices, *guess_notices(table.columns)]
        dataset = Dataset(
            id=new_id(),
            name=name,
            created_at=datetime.now(UTC),
            rows=table.rows,
            columns=[column.report() for column in table.columns],
            warnings=[cast(WarningEntry, vars(notice)) for notice in notices],
        )
        row = {"id": dataset.id, "owner": owner, "description": dataset.model_dump(mode="json")}
        self._files.write(dataset_file(dataset.id), table_arrays(table), is_read_soon=True)
        with self._files.deleted_if_refused(dataset_file(dataset.id)):
            self._database.write(datasets.insert(), row)
        return dataset

    def get(self, owner: str, dataset_id: str) -> Dataset:
        return _dataset(self._find(_DESCRIBE, owner, dataset_id))

    def page(self, owner: str, *, limit: int, after: str | None = None) -> Page[Dataset]:
        query = datasets.select().where(_VISIBLE).params(owner=owner)
        return read_page(self._database, query, _dataset, limit, after)

    def open(self, owner: str, dataset_id: str) -> Table:
        self._find(_EXISTS, owner, dataset_id)
        return self._files.table(dataset_file(dataset_id))

    def delete(self, owner: str, dataset_id: str) -> None:
        """The file goes now, or else with the last job that was fitted to it."""
        self._find(_EXISTS, owner, dataset_id)
        self._hide(datasets.c.id == dataset_id)
        self.purge(dataset_id)

    def expire(self, before: float) -> None:
        self._hide((datasets.c.id < first_id_at(before)) & ~datasets.c.deleted)

    def purge(self, dataset_id: str | None = None) -> None:
        """Remove the deleted datasets that no job needs, or just the one."""
        unwanted = _UNWANTED if dataset_id is None else _UNWANTED & (datasets.c.id == dataset_id)
        for row in self._database.read(sa.select(datasets.c.id).where(unwanted)):
            # The foreign key stops this if a job has just been added.
            with suppress(sa.exc.IntegrityError):
                self._database.write(datasets.delete().where(datasets.c.id == row.id))
                self._files.delete(dataset_file(row.id))

    def _hide(self, which: sa.ColumnElement[bool]) -> None:
        self._database.write(datasets.update().where(which).values(deleted=True))

    def _find(self, query: sa.Executable, owner: str, dataset_id: str) -> Row:
        values = {"owner": owner, "id": dataset_id}
        if is_id(dataset_id) and (rows := self._database.read(query, values)):
            return rows[0]
        raise NotFoundError(
            "dataset_not_found",
            f"There is no dataset {dataset_id[:64]!r}. It may have been deleted, or have expired.",
        )


def _dataset(row: Row) -> Dataset:
    return Dataset.model_validate(row.description)
