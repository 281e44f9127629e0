"""Connections to PostgreSQL that wait for nothing for ever."""

import time
from typing import Any

import psycopg
import sqlalchemy as sa

from spanwise_service.runtime.refusals import StartupError

_TCP = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
# A process that freezes within a transaction loses its locks, and others do not queue behind it.
# Set in a statement, since a pooler such as PgBouncer refuses them as start-up options.
_SESSION = "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s'"
_ANSWER_SECONDS = 8
_POOL_SECONDS = 3


class _ImpatientConnection(psycopg.Connection[Any]):
    """TCP's time-outs miss a server that hangs, as its kernel still acknowledges what is sent."""

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        if "timeout" in options:  # a wait for notifications, which need never come
            return super().wait(gen, *args, **options)
        deadline = time.monotonic() + _ANSWER_SECONDS
        try:
            return super().wait(gen, *args, **options | {"timeout": _ANSWER_SECONDS})
        except psycopg.OperationalError:
            if time.monotonic() < deadline:
                raise
            self.close()
            raise psycopg.OperationalError(f"no answer came in {_ANSWER_SECONDS} s") from None


def parse_url(text: str) -> sa.URL:
    """The value of SPANWISE_DATABASE_URL, for our driver."""
    try:
        url = sa.make_url(text)
        if "@" in f"{url.host}{url.database}":
            raise ValueError("part of the password was taken for the host")
    except ValueError, sa.exc.ArgumentError:  # whose message may quote the password
        raise StartupError(
            "SPANWISE_DATABASE_URL is wrong: write postgresql://user:password@host/name, "
            "with %40 for an @ in the password."
        ) from None
    return url.set(drivername="postgresql+psycopg")


def create_engine(url: sa.URL, patient: bool) -> sa.Engine:
    """A `patient` one has only TCP's time-outs, since a migration may rightly take long."""
    engine = sa.create_engine(
        url,
        connect_args={name: value for name, value in _TCP.items() if name not in url.query},
        pool_pre_ping=True,
        pool_timeout=_POOL_SECONDS,
        hide_parameters=True,
    )
    if not patient:
        sa.event.listen(engine, "do_connect", _connect)
    return engine


def _connect(
    dialect: Any, record: Any, args: list[Any], options: dict[str, Any]
) -> _ImpatientConnection:
    connection = _ImpatientConnection.connect(*args, **options)
    connection.execute(_SESSION)
    connection.commit()
    return connection
