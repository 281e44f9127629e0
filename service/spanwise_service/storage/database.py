"""SQLite in the data folder, or PostgreSQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from spanwise_service.runtime.refusals import UnavailableError, first_line
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage import postgres
from spanwise_service.storage.outage import Outage
from spanwise_service.storage.sql_tables import FORMAT_TABLE

_log = logging.getLogger("spanwise")

_SQLITE = {"timeout": 30}
# `InternalError` is how a standby that has not yet been promoted refuses a write.
_PASSING = sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError
_FAILING = "The database is failing. Try again shortly."


class Database:
    """The database that the `settings` name. It is `embedded` if it is SQLite."""

    def __init__(self, settings: Settings) -> None:
        self.embedded = settings.database_url is None
        if settings.database_url is None:
            path = settings.data_dir.resolve() / "spanwise.db"
            self._url = sa.URL.create("sqlite", database=str(path))
        else:
            self._url = postgres.parse_url(settings.database_url.get_secret_value())
        self.url = self._url.render_as_string(hide_password=False)
        self.engine = self.new_engine()
        self._outage = Outage(sa.exc.OperationalError, _FAILING)

    def new_engine(self, patient: bool = False) -> sa.Engine:
        """Another pool of connections. Those of a `patient` one wait as long as it takes."""
        if self.embedded:
            options = {"connect_args": _SQLITE, "pool_timeout": 10, "hide_parameters": True}
            return sa.create_engine(self._url, **options)
        return postgres.create_engine(self._url, patient)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """A connection whose changes are committed together. An outage is a 503."""
        try:
            with self._connect() as connection, connection.begin():
                yield connection
        except _PASSING as error:
            _log.warning("The database failed: %s", first_line(error))
            raise UnavailableError(_FAILING) from error

    def _connect(self) -> sa.Connection:
        with self._outage.contact():
            return self.engine.connect()

    @contextmanager
    def turn(self) -> Iterator[sa.Connection]:
        """A transaction that no other `turn` overlaps, on either kind of database."""
        with self.transaction() as connection:
            connection.execute(FORMAT_TABLE.update().values(version=FORMAT_TABLE.c.version))
            yield connection

    def check(self) -> None:
        """Fail unless it can be written."""
        with self.turn():
            pass
