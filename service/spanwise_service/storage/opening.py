"""Opens the database and the store: made on first use, and checked to belong together."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from dbos import DBOS

from spanwise_service.errors import RefusalError, StartupError, UnavailableError
from spanwise_service.settings import Settings
from spanwise_service.storage import FORMAT
from spanwise_service.storage.database import Database, first_line
from spanwise_service.storage.files import MARKER, Files, folder_of
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.quota import Quota
from spanwise_service.storage.tables import FORMAT_TABLE, METADATA, WORKERS

_SETUP_LOCK = 0x5350414E


class Stores(NamedTuple):
    database: Database
    files: Files
    quota: Quota

    def check(self) -> None:
        self.database.check()
        self.files.check()


@contextmanager
def open_stores(settings: Settings) -> Iterator[Stores]:
    with ExitStack() as stack:
        try:
            database = Database(settings)
            stack.callback(database.engine.dispose)
            if database.embedded:
                stack.enter_context(_alone_in(settings.data_dir))
            if folder := folder_of(settings):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stores = Stores(database, Files(settings), Quota(database, settings.max_stored_bytes))
            _set_up(stores)
        except (UnavailableError, OSError, ValueError, sa.exc.SQLAlchemyError) as error:
            raise StartupError(
                f"cannot open the database or the store: {first_line(error.__cause__ or error)}. "
                "Check SPANWISE_DATA_DIR, SPANWISE_DATABASE_URL and SPANWISE_STORAGE_URL."
            ) from error
        yield stores


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(
                f"another process is using {folder.resolve()}. Stop it, or choose another "
                "SPANWISE_DATA_DIR. For several processes, set SPANWISE_DATABASE_URL to PostgreSQL."
            ) from None
        yield


def _set_up(stores: Stores) -> None:
    database, files, _ = stores
    with database.transaction() as connection:
        if database.embedded:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        else:  # processes start side by side
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))
        FORMAT_TABLE.create(connection, checkfirst=True)
        known, marker = connection.execute(FORMAT_TABLE.select()).first(), _read_marker(files)
        if known is None:
            store_id = marker or new_id()
            files.put(MARKER, store_id.encode())
            connection.execute(FORMAT_TABLE.insert().values(version=FORMAT, store_id=store_id))
        elif known.version > FORMAT:
            raise StartupError(
                f"the database has format {known.version}, and this release reads up to {FORMAT}. "
                "Run the newer release."
            )
        elif known.store_id != marker:
            raise StartupError(
                "the store is not the one that this database's files are in. Every process needs "
                "the same SPANWISE_STORAGE_URL: a shared folder, or S3."
            )
        elif known.version < FORMAT:  # format 2 only adds fields, so nothing is rewritten
            connection.execute(FORMAT_TABLE.update().values(version=FORMAT))
        METADATA.create_all(connection)
        if database.embedded:  # we hold the lock, so any worker on record is dead
            connection.execute(WORKERS.delete())
    DBOS.migrate(database.url)


def _read_marker(files: Files) -> str | None:
    try:
        return files.get(MARKER).decode()
    except UnavailableError:
        raise
    except RefusalError:
        return None
