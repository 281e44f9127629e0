"""Logs, as one JSON object a line. They hold nothing that a caller sent but its request id."""

import logging
import traceback
from contextvars import ContextVar
from typing import Any

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.orjson import OrjsonFormatter

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Formatter(OrjsonFormatter):
    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: Any
    ) -> None:
        super().add_fields(log_data, record, message_dict)
        if request_id := REQUEST_ID.get():
            log_data["request_id"] = request_id

    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Without the exceptions' messages, which may quote a request."""
        parts, error = list[str](), ei[1]
        while error is not None and len(parts) < 10:
            frames = "".join(traceback.format_tb(error.__traceback__))
            parts.insert(
                0, f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}"
            )
            error = error.__cause__ or error.__context__
        return "\n".join(parts)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    renamed = {"levelname": "level", "name": "logger", "timestamp": "time", "exc_info": "error"}
    handler.setFormatter(
        _Formatter(
            ["levelname", "name", "message"],
            rename_fields=renamed,
            reserved_attrs=[*RESERVED_ATTRS, "color_message"],
            timestamp=True,
        )
    )
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("spanwise", "uvicorn"):
        logging.getLogger(name).setLevel(level.upper())
    logging.getLogger("dbos").handlers = [handler]  # or it would add one in its own format
    logging.getLogger("dbos").propagate = False
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes a broken body
