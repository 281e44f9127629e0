"""Answers HTTP from a thread of its own, so that probes are answered while the kernels load."""

import signal
import socket
import threading
from contextlib import ExitStack
from functools import partial
from typing import Self

import uvicorn
from anyio.from_thread import start_blocking_portal
from fastapi import FastAPI

from spanwise_service.api.connections import WatchedConnection
from spanwise_service.api.context import Service
from spanwise_service.api.middleware import Observed, UnderPrefix
from spanwise_service.runtime.chores import sleep_until
from spanwise_service.runtime.refusals import StartupError
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.opening import Stores

_GRACE_SECONDS = 60


def check_address(host: str, port: int) -> None:
    """Refuses a `host` and `port` that cannot be listened on, before any store is opened."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise StartupError(
            f"cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from None


class Listener:
    """Has `app` listen on `host` and `port` within a `with` block.

    Until `serve_until` is called, `/ready` says no, and every request but the probes waits.
    """

    def __init__(
        self, app: FastAPI, settings: Settings, stores: Stores, host: str, port: int
    ) -> None:
        config = uvicorn.Config(
            Observed(UnderPrefix(app, settings.root_path)),
            host,
            port,
            log_config=None,
            access_log=False,
            http=partial(WatchedConnection, settings.body_timeout_seconds),  # type: ignore[arg-type]
            timeout_keep_alive=settings.keep_alive_seconds,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = server = uvicorn.Server(config)
        self._service = app.state.service = Service(settings, stores, lambda: server.should_exit)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        options = {"loop_factory": self._server.config.get_loop_factory()}
        self.portal = self._stack.enter_context(start_blocking_portal(backend_options=options))
        self._serving = self.portal.start_task_soon(self._server.serve)
        return self

    def __exit__(self, *error: object) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._stack.close()

    def serve_until(self, stop: threading.Event) -> None:
        """Serves every route until `stop` is set, and then lets the calls in hand finish."""
        self.portal.call(self._service.started.set)
        sleep_until(lambda: stop.is_set() or self._serving.done())
        self._server.should_exit = True
        signal.signal(signal.SIGINT, lambda *_: setattr(self._server, "force_exit", True))
        sleep_until(self._serving.done)
        self._serving.result()
