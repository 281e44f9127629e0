"""Drops a connection whose caller has stopped reading, or never finishes a request's head."""

import asyncio
import logging
import socket
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.zttp_impl import ZttpProtocol

_LOOKS_PER_TIMEOUT = 4
# Or the kernel would take megabytes, and a slow reader would look like none at all.
_UNSENT_BYTES = 2**17


class WatchedConnection(ZttpProtocol):
    """Not httptools, which drops the body of a request that offers HTTP/2, as Java's all do.

    `stall_seconds` is how long a reply may wait with none of it being read.
    """

    def __init__(self, stall_seconds: float, **options: Any) -> None:
        super().__init__(**options)
        self._stall_seconds, self._drains = stall_seconds, 0
        self._state: object = None
        self._since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        with suppress(AttributeError, OSError):  # not every system has it
            option = socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES
            transport.get_extra_info("socket").setsockopt(*option)
        self._look()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def _unsupported_upgrade_warning(self) -> None:
        """To answer such an offer in HTTP/1.1 is no fault."""

    def _look(self) -> None:
        unsent, now = self.transport.get_write_buffer_size(), self.loop.time()
        is_idle = self.cycle is None or self.cycle.response_complete
        if (state := (self.cycle, is_idle, unsent, self._drains)) != self._state:
            self._state, self._since = state, now
        if unsent and now - self._since >= self._stall_seconds:
            logging.getLogger("spanwise").info("A caller that stopped reading was dropped.")
            self.transport.abort()
        elif is_idle and now - self._since >= self.timeout_keep_alive + self._stall_seconds:
            self.transport.abort()
        self._next_look = self.loop.call_later(self._stall_seconds / _LOOKS_PER_TIMEOUT, self._look)
