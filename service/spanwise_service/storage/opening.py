"""Opens the database and the store: made on first use, and checked to belong together."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from dbos import DBOS

from spanwise_service.runtime.refusals import (
    RefusalError,
    StartupError,
    UnavailableError,
    first_line,
)
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage import FORMAT
from spanwise_service.storage.database import Database
from spanwise_service.storage.drafts import ABANDONED, Drafts
from spanwise_service.storage.file_store import MARKER, FileStore, folder_of
from spanwise_service.storage.ids import new_id
from spanwise_service.storage.quota import Quota
from spanwise_service.storage.reserve import draw_on_reserve
from spanwise_service.storage.sql_tables import DRAFTS, FORMAT_TABLE, WORKERS

_SETUP_LOCK = 0x5350414E


class Stores(NamedTuple):
    """The database and the store, with what keeps account of them."""

    database: Database
    files: FileStore
    quota: Quota
    drafts: Drafts

    def check(self) -> None:
        """Fails unless both can be written."""
        self.database.check()
        self.files.check()


@contextmanager
def open_stores(settings: Settings) -> Iterator[Stores]:
    """Opens those that the `settings` name, and migrates them if need be."""
    with ExitStack() as stack:
        try:
            database = Database(settings)
            stack.callback(database.engine.dispose)
            if database.embedded:
                stack.enter_context(_alone_in(settings.data_dir))
                draw_on_reserve(settings.data_dir)
            if folder := folder_of(settings):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            files, quota = FileStore(settings), Quota(database, settings.max_stored_bytes)
            drafts = Drafts(database, files, lease=2 * settings.worker_timeout_seconds)
            stores = Stores(database, files, quota, drafts)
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
    database = stores.database
    engine = database.new_engine(patient=True)
    with engine.begin() as connection:
        if database.embedded:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        _read_format(connection)
    # Not under our lock: it builds indices that wait for every transaction, even those in line.
    DBOS.migrate(database.url)
    with engine.begin() as connection:
        if database.embedded:  # or the driver would commit each change to a table by itself
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:  # processes start side by side
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))
        known = _read_format(connection)
        store_id = _check_store(known, stores.files)
        if known is None or known.version < FORMAT:
            from spanwise_service.storage import migrations  # most starts have no need of Alembic

            migrations.upgrade(connection, FORMAT, stores.files.size)
            connection.execute(FORMAT_TABLE.delete())
            connection.execute(FORMAT_TABLE.insert().values(version=FORMAT, store_id=store_id))
        if database.embedded:  # we hold the folder's lock, so whoever else is on record is dead
            connection.execute(WORKERS.delete())
            connection.execute(DRAFTS.update().values(expires_at=ABANDONED))
    engine.dispose()


def _read_format(connection: sa.Connection) -> sa.Row[*tuple[Any, ...]] | None:
    """The format and the store's id, or None at the first start. A later format is refused."""
    if not sa.inspect(connection).has_table(FORMAT_TABLE.name):
        return None
    known = connection.execute(FORMAT_TABLE.select()).first()
    if known is not None and known.version > FORMAT:
        raise StartupError(
            f"the database has format {known.version}, and this release reads up to {FORMAT}. "
            "Run the newer release."
        )
    return known


def _check_store(known: sa.Row[*tuple[Any, ...]] | None, files: FileStore) -> str:
    """The store's id. `known` is the database's record of it, or None at the first start."""
    marker = _read_marker(files)
    if known is None:
        marker = marker or new_id()
        files.put(MARKER, marker.encode())
    elif known.store_id != marker:
        raise StartupError(
            "the store is not the one that this database's files are in. Every process needs "
            "the same SPANWISE_STORAGE_URL: a shared folder, or S3."
        )
    return str(marker)


def _read_marker(files: FileStore) -> str | None:
    try:
        return files.get(MARKER).decode()
    except UnavailableError:
        raise
    except RefusalError:
        return None
