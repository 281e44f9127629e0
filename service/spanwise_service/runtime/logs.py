"""Logs, as one JSON object a line. They hold nothing that a caller sent but its request id."""

import logging
import traceback
from asyncio import CancelledError
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)

# A record's other attributes are the `extra` fields of its call.
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_MOST_CAUSES = 10


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"level": record.levelname, "logger": record.name, "message": record.getMessage()}
        line |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        line["time"] = datetime.fromtimestamp(record.created, UTC).isoformat()
        if record.exc_info:
            line["error"] = _frames_and_types(record.exc_info[1])
        if request_id := REQUEST_ID.get():
            line["request_id"] = request_id
        return orjson.dumps(line, default=str).decode()


def _frames_and_types(error: BaseException | None) -> str:
    """A traceback without the exceptions' messages, which may quote a request."""
    parts: list[str] = []
    while error is not None and len(parts) < _MOST_CAUSES:
        frames = "".join(traceback.format_tb(error.__traceback__))
        parts.insert(0, f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}")
        error = error.__cause__ or error.__context__
    return "\n".join(parts)


def _is_no_cancelled_call(record: logging.LogRecord) -> bool:
    """A forced stop cancels the calls in hand, which the server would report as failures."""
    return not (record.exc_info and isinstance(record.exc_info[1], CancelledError))


def configure_logs(level: str) -> None:
    """Sends all logs to standard error, and ours from `level` up."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("spanwise", "uvicorn"):
        logging.getLogger(name).setLevel(level.upper())
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancelled_call)
    logging.getLogger("dbos").handlers = [handler]  # or it would add one in its own format
    logging.getLogger("dbos").propagate = False
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes a broken body
