"""Answers HTTP from a thread of its own, so that probes are answered while the kernels load."""

import signal
import socket
import time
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
    """Has each of `apps` listen on `host`, at the port that it is under, within a `with` block.

    Until `serve_until` is called, `/ready` says no, and every request but the probes waits.
    """

    def __init__(
        self, apps: dict[int, FastAPI], settings: Settings, stores: Stores, host: str
    ) -> None:
        self._servers = [_server(app, settings, host, port) for port, app in apps.items()]
        self._service = Service(settings, stores, lambda: self._servers[0].should_exit)
        for app in apps.values():
            app.state.service = self._service
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        options = {"loop_factory": self._servers[0].config.get_loop_factory()}
        self.portal = self._stack.enter_context(start_blocking_portal(backend_options=options))
        self._serving = [self.portal.start_task_soon(each.serve) for each in self._servers]
        return self

    def __exit__(self, *error: object) -> None:
        self._stop(at_once=True)
        self._stack.close()

    def serve_until(self, signals: list[int], drain_seconds: float = 0) -> None:
        """Serves every route until there are `signals`, and then lets the calls in hand finish.

        After SIGTERM it first serves on for `drain_seconds`, while its probes say no, since a load
        balancer learns only slowly that it is to send no more.
        """
        self.portal.call(self._service.started.set)
        sleep_until(lambda: bool(signals) or any(each.done() for each in self._serving))
        self._service.is_draining, until = True, time.monotonic() + drain_seconds
        sleep_until(lambda: set(signals) != {signal.SIGTERM} or time.monotonic() >= until)
        self._stop(at_once=False)
        signal.signal(signal.SIGINT, lambda *_: self._stop(at_once=True))
        sleep_until(lambda: all(each.done() for each in self._serving))
        for each in self._serving:
            each.result()

    def _stop(self, at_once: bool) -> None:
        for server in self._servers:
            server.should_exit, server.force_exit = True, at_once


def _server(app: FastAPI, settings: Settings, host: str, port: int) -> uvicorn.Server:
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
    return uvicorn.Server(config)
