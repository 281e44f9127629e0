"""The service's own refusals, and the one table that turns any error into a problem."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from itertools import islice
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from spanwise.errors import MAX_FAULTS, Fault, InputError, MemoryLimitError, quoted
from spanwise_service.schemas.problem import Problem, ProblemFault

STATUS_BY_CODE = {
    "unauthorized": 401,
    "foreign_origin": 403,
    "not_found": 404,
    "body_timeout": 408,
    "idempotency_conflict": 409,
    "no_result": 409,
    "body_too_large": 413,
    "data_too_large": 413,
    "quota_exceeded": 413,
    "file_too_large": 413,
    "memory_limit": 413,
    "reply_too_large": 413,
    "result_too_large": 413,
    "too_slow": 413,
    "invalid_json": 422,
    "invalid_request": 422,
    "invalid_data": 422,
    "invalid_parameter": 422,
    "unreadable": 422,
    "busy": 429,
    "queue_full": 429,
    "crashed": 500,
    "internal_error": 500,
    "unavailable": 503,
}

# The API's titles for these, which are not Python's.
_TITLES = {
    413: "Request Entity Too Large",
    414: "Request-URI Too Long",
    416: "Requested Range Not Satisfiable",
    422: "Unprocessable Entity",
}

# Pydantic's words where they speak of Python, or give no remedy.
_PLAIN_WORDS = {
    "extra_forbidden": "is not a field of this request. Remove it, or check its spelling in /docs.",
    "missing": "is missing. Add it.",
    "model_type": "must be a JSON object.",
    "finite_number": "must be a finite number.",
}


class RefusalError(Exception):
    """An answer other than success. `code` is in `STATUS_BY_CODE`."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail
        self.headers: dict[str, str] = {}


class UnavailableError(RefusalError):
    """The database or the store is failing for now."""

    def __init__(self, detail: str) -> None:
        super().__init__("unavailable", detail)
        self.args = (detail,)


class StartupError(Exception):
    """Why the process will not start, and what to do about it, in one line."""


EXPECTED = (RefusalError, InputError, RequestValidationError, HTTPException, MemoryError)


def title_of(status: int) -> str:
    """An HTTP status in words."""
    return _TITLES.get(status, HTTPStatus(status).phrase)


def to_problem(error: BaseException) -> Problem:
    """Any `error` as the body of a reply. An unexpected one says nothing of its cause."""
    match error:
        case RefusalError():
            return _problem(error.code, error.detail)
        case InputError():
            return _problem(error.code, str(error), error.faults)
        case RequestValidationError():
            return to_problem(schema_error(error))
        case MemoryLimitError():
            return _problem("memory_limit", str(error))
        case MemoryError():
            return _problem("memory_limit", "The work ran out of memory. Send fewer objects.")
        case HTTPException():
            title = title_of(error.status_code)
            code = re.sub(r"\W", "_", title.lower())
            detail = f"{title}. /docs lists the routes and their methods."
            return Problem(title=title, status=error.status_code, code=code, detail=detail)
    return _problem("internal_error", "The service failed. Its log has the cause.")


def schema_error(error: ValidationError | RequestValidationError) -> InputError:
    """Pydantic's findings as our own, without the input that it would quote."""
    return InputError("invalid_request", map(_fault, islice(error.errors(), MAX_FAULTS)))


def _fault(finding: Mapping[str, Any]) -> Fault:
    field = "".join(map(_step, finding["loc"])).removeprefix(".") or "body"
    message = finding["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return Fault(field, _PLAIN_WORDS.get(finding["type"], f"{message}."))


def _step(part: int | str) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    return f".{part}" if re.fullmatch(r"[\w-]{1,60}", part) else f"[{quoted(part)}]"


def _problem(code: str, detail: str, faults: Iterable[Fault] = ()) -> Problem:
    status = STATUS_BY_CODE[code]
    errors = [ProblemFault(field=field, message=message) for field, message in faults]
    return Problem(title=title_of(status), status=status, code=code, detail=detail, errors=errors)


def first_line(error: BaseException) -> str:
    """Of its message, or of that of the driver's error within it."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
