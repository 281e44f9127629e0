"""The stored data sets of every owner."""

import time
from functools import partial
from typing import Any

import sqlalchemy as sa

from spanwise import Intervals
from spanwise_service.runtime.refusals import RefusalError
from spanwise_service.schemas.dataset_schemas import Dataset
from spanwise_service.storage.archive import ArchivePieces, read_archive
from spanwise_service.storage.drafts import remove
from spanwise_service.storage.ids import is_id
from spanwise_service.storage.opening import Stores
from spanwise_service.storage.sql_tables import DATASETS


def file_of(dataset_id: str) -> str:
    """The key of a data set's file in the store."""
    return f"{_folder_of(dataset_id)}/data.npz"


def row_of(owner: str, dataset_id: str, summary: dict[str, Any]) -> dict[str, Any]:
    """The record of an `owner`'s new data set, which has that `summary`."""
    row = {"id": dataset_id, "owner": owner, "created_at": time.time(), "summary": summary}
    return row | {"stored_bytes": summary["stored_bytes"]}


def _folder_of(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


class Catalogue:
    """The table of data sets, and their files."""

    def __init__(self, stores: Stores) -> None:
        self._database, self._files, self._quota, self._drafts = stores

    def begin(self, owner: str, dataset_id: str) -> None:
        """Before a file is read, and its size known. `add` or `abandon` must follow."""
        with self._quota.claim(owner, 1):
            self._drafts.begin(_folder_of(dataset_id))

    def add(self, owner: str, dataset_id: str, summary: dict[str, Any]) -> Dataset:
        """Its file is in the store already."""
        row = row_of(owner, dataset_id, summary)
        with (
            self._quota.claim(owner, row["stored_bytes"]),
            self._database.transaction() as connection,
        ):
            return self.record(connection, row)

    def record(self, connection: sa.Connection, row: dict[str, Any]) -> Dataset:
        """Adds a `row` from `row_of`, in the caller's transaction, unless it is there already."""
        known = connection.execute(DATASETS.select().where(DATASETS.c.id == row["id"])).first()
        if known is None:
            self._drafts.adopt(connection, _folder_of(row["id"]))
            known = connection.execute(DATASETS.insert().values(row).returning(DATASETS)).one()
        return Dataset.of(known)

    def abandon(self, dataset_id: str) -> None:
        """Removes what an upload that failed has written."""
        self._drafts.discard(_folder_of(dataset_id))

    def get(self, owner: str, dataset_id: str) -> Dataset:
        """The summary of an `owner`'s data set, or else a 404."""
        found = self._select(owner, DATASETS.c.id == dataset_id, 1) if is_id(dataset_id) else []
        if not found:
            raise RefusalError("not_found", "There is no such data set. GET /datasets lists yours.")
        return found[0]

    def page(self, owner: str, before: str | None, count: int) -> list[Dataset]:
        """Newest first."""
        return self._select(owner, DATASETS.c.id < before if before else sa.true(), count)

    def outline(self, owner: str, dataset_id: str) -> Intervals:
        """Data of its size, from the summary alone."""
        summary = self.get(owner, dataset_id)
        return Intervals.placeholder(summary.n_objects, len(summary.features), summary.has_moments)

    def reach(self, dataset_id: str) -> None:
        """Fails if its file cannot be read, so that a store that hangs holds up no computing."""
        self._files.open(file_of(dataset_id)).close()

    def load(self, dataset_id: str) -> Intervals:
        """Whoever's it is, so `outline` must have found it for its owner first."""
        return read_archive(self._files, file_of(dataset_id))[1]["data"]

    def pieces(self, owner: str, dataset_id: str) -> ArchivePieces:
        """An `owner`'s data set, to be read a piece at a time."""
        return ArchivePieces(self._files, file_of(self.get(owner, dataset_id).id))

    def delete(self, owner: str, dataset_id: str) -> None:
        """Removes an `owner`'s data set."""
        self._remove(self.get(owner, dataset_id).id)

    def clear_deleted(self) -> None:
        """Finishes the deletions that were interrupted."""
        with self._database.transaction() as connection:
            deleted = list(connection.scalars(sa.select(DATASETS.c.id).where(DATASETS.c.deleted)))
        for dataset_id in deleted:
            self._remove(dataset_id)

    def _remove(self, dataset_id: str) -> None:
        def change(statement: sa.Update | sa.Delete) -> None:
            with self._database.transaction() as connection:
                connection.execute(statement.where(DATASETS.c.id == dataset_id))

        remove(
            partial(change, DATASETS.update().values(deleted=True)),
            partial(self._files.delete, _folder_of(dataset_id)),
            partial(change, DATASETS.delete()),
        )

    def _select(self, owner: str, condition: sa.ColumnElement[bool], count: int) -> list[Dataset]:
        query = DATASETS.select().where(DATASETS.c.owner == owner, ~DATASETS.c.deleted, condition)
        with self._database.transaction() as connection:
            rows = connection.execute(query.order_by(DATASETS.c.id.desc()).limit(count))
            return list(map(Dataset.of, rows))
