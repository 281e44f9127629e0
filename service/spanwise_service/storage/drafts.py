"""How a folder enters the store and leaves it, so that a killed process leaves no file for good.

A draft is a folder that is being written, and that no record names yet. It is on record before its
first byte.
"""

import time
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from spanwise_service.runtime.refusals import UnavailableError
from spanwise_service.storage.database import Database
from spanwise_service.storage.file_store import FileStore
from spanwise_service.storage.sql_tables import DRAFTS

ABANDONED = 0
"""The `expires_at` of a draft that is to be deleted."""
_IS_LIVE = DRAFTS.c.expires_at != ABANDONED


class DraftLostError(UnavailableError):
    """A draft's lease ran out before it was adopted."""


class Drafts:
    """This process's drafts last while it calls `renew` more often than each `lease` seconds."""

    def __init__(self, database: Database, files: FileStore, lease: float) -> None:
        self._database, self._files, self._lease = database, files, lease
        self._own: set[str] = set()

    def begin(self, folder: str) -> None:
        """Before anything is written to `folder`. `adopt` or `discard` must follow."""
        with self._database.transaction() as connection:
            expires_at = time.time() + self._lease
            connection.execute(DRAFTS.insert().values(folder=folder, expires_at=expires_at))
        self._own.add(folder)

    def adopt(self, connection: sa.Connection, folder: str) -> None:
        """In the transaction that makes the folder's record, so that it is one or the other."""
        ours = DRAFTS.delete().where(DRAFTS.c.folder == folder, _IS_LIVE)
        if not connection.execute(ours).rowcount:
            raise DraftLostError("Storing this was interrupted. Send it again.")
        self._own.discard(folder)

    def discard(self, folder: str) -> None:
        """Deletes it, unless it was adopted after all. What fails here is left to `clear`."""
        try:
            with suppress(UnavailableError):
                self._delete(DRAFTS.c.folder == folder)
                # Now it cannot be adopted. Its row was gone already if it expired unwritten.
                if folder in self._own:
                    self._files.delete(folder)
        finally:
            self._own.discard(folder)

    def renew(self) -> None:
        """Extends the lease of each of this process's drafts."""
        if own := list(self._own):
            with self._database.transaction() as connection:
                live = DRAFTS.update().where(DRAFTS.c.folder.in_(own), _IS_LIVE)
                connection.execute(live.values(expires_at=time.time() + self._lease))

    def clear(self) -> None:
        """Deletes the drafts of processes that have died."""
        self._delete(DRAFTS.c.expires_at < time.time())

    def _delete(self, which: sa.ColumnElement[bool]) -> None:
        with self._database.transaction() as connection:
            abandon = DRAFTS.update().where(which).values(expires_at=ABANDONED)
            folders = connection.scalars(abandon.returning(DRAFTS.c.folder)).all()
        for folder in folders:
            self._files.delete(folder)
            with self._database.transaction() as connection:
                connection.execute(DRAFTS.delete().where(DRAFTS.c.folder == folder))


Step = Callable[[], None]


def remove(hide_record: Step, delete_files: Step, delete_record: Step) -> None:
    """The hidden record stays until the files are gone, so that they are not forgotten."""
    try:
        hide_record()
    except UnavailableError:  # SQLite may share a full disk with them, and this makes room
        delete_files()
        hide_record()
    with suppress(UnavailableError):  # a worker will finish this
        delete_files()
        delete_record()
