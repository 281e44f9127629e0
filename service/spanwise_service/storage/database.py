"""SQLite in the data folder, or PostgreSQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from spanwise_service.errors import StartupError, UnavailableError
from spanwise_service.settings import Settings
from spanwise_service.storage.tables import FORMAT_TABLE

_log = logging.getLogger("spanwise")

_POSTGRES = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
_SQLITE = {"timeout": 30}
# `InternalError` is how a standby that has not yet been promoted refuses a write.
_PASSING = sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError


class Database:
    def __init__(self, settings: Settings) -> None:
        self.embedded = settings.database_url is None
        if settings.database_url is None:
            url = sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "spanwise.db"))
        else:
            try:
                url = sa.make_url(settings.database_url.get_secret_value())
                if "@" in f"{url.host}{url.database}":
                    raise ValueError("part of the password was taken for the host")
            except ValueError:  # whose message may quote the password
                raise StartupError(
                    "SPANWISE_DATABASE_URL is wrong: write postgresql://user:password@host/name, "
                    "with %40 for an @ in the password."
                ) from None
            url = url.set(drivername="postgresql+psycopg")
        self.url = url.render_as_string(hide_password=False)
        self.engine = sa.create_engine(
            url,
            connect_args=_SQLITE if self.embedded else _POSTGRES,
            pool_pre_ping=not self.embedded,
            pool_timeout=10,
            hide_parameters=True,
        )

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                yield connection
        except _PASSING as error:
            _log.warning("The database failed: %s", first_line(error))
            raise UnavailableError("The database is failing. Try again shortly.") from error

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


def first_line(error: BaseException) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
