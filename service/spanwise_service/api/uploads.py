"""Streams a multipart upload to a temporary folder, and reads its other fields as options.

A folder that a killed server left behind is removed by the next server.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

from anyio import to_thread
from fastapi import Request
from pydantic import ValidationError
from python_multipart import create_form_parser
from python_multipart.multipart import Field, File, parse_options_header
from starlette.datastructures import QueryParams

from spanwise.errors import Fault, InputError
from spanwise.file_options import MOST_FILES
from spanwise_service.api.bodies import limited
from spanwise_service.runtime.refusals import RefusalError, UnavailableError, schema_error
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.common import Strict

_MOST_FIELDS, _LONGEST_FIELD, _LONGEST_NAME = 20_000, 2000, 255
_REMEDY = (
    "Send multipart/form-data with each file in a part named file, as in: curl -F file=@table.csv"
)


class Upload(NamedTuple):
    """What a multipart request held: its files, and its other fields as options."""

    files: list[tuple[str, Path]]
    """Each one's name as it was sent, and where it is now."""
    options: dict[str, Any]


@asynccontextmanager
async def received(
    request: Request, kind: type[Strict], settings: Settings, limit: str = "max_upload_bytes"
) -> AsyncIterator[Upload]:
    """The request's files, which last until the block ends, and its other fields.

    `limit` names the setting that limits its size.
    """
    fields: list[Field] = []
    files: list[tuple[str, Path]] = []

    def on_file(file: File) -> None:
        if file.field_name != b"file":
            raise _wrong("has a file in a part that is not named file")
        if len(files) == MOST_FILES:
            raise RefusalError(
                "file_too_large",
                f"There are over the limit of {MOST_FILES:,} files. Join them, or send fewer.",
            )
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        name = text_of(file.file_name)[-_LONGEST_NAME:]
        files.append((name, Path(os.fsdecode(file.actual_file_name or ""))))

    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise _wrong("is not multipart")
    try:
        folder = Scratch()
    except OSError as error:
        raise _no_room() from error
    try:
        config: dict[str, object] = {"UPLOAD_DIR": folder.name, "UPLOAD_DELETE_TMP": False}
        config |= {"MAX_FIELDS": _MOST_FIELDS, "MAX_FIELD_SIZE": _LONGEST_FIELD}
        try:
            headers = {"Content-Type": request.headers["content-type"].encode("latin-1")}
            parser = create_form_parser(headers, fields.append, on_file, config)
            async for chunk in limited(request, settings, limit):
                parser.write(chunk)
            parser.finalize()
            if not files:
                raise _wrong("has no complete file in a part named file")
        except InputError:
            raise
        except OSError as error:
            raise _no_room() from error
        except ValueError as error:
            raise _wrong("is broken, or has a field that is too long") from error
        yield Upload(files, read_options(kind, fields, request.query_params).given())
    finally:
        await to_thread.run_sync(folder.cleanup)


def _wrong(finding: str) -> InputError:
    return InputError("invalid_request", [Fault("body", f"{finding}. {_REMEDY}")])


def _no_room() -> UnavailableError:
    return UnavailableError("The server's temporary folder is full or unwritable. Try again later.")


def read_options(kind: type[Strict], fields: list[Field], query: QueryParams) -> Strict:
    """From the query and the form alike. An empty value is one that a form left blank."""
    repeatable = {
        name for name, field in kind.model_fields.items() if list[str] in get_args(field.annotation)
    }
    given: dict[str, list[str]] = {}
    parts = [(text_of(field.field_name), _value_of(field)) for field in fields]
    for name, value in query.multi_items() + parts:
        if value:
            given.setdefault(name, []).append(value)
    try:
        return kind.model_validate(
            {
                name: all_ if name in repeatable or all_[1:] else all_[0]
                for name, all_ in given.items()
            }
        )
    except ValidationError as error:
        raise schema_error(error) from None


def _value_of(field: Field) -> str:
    """Java's clients send Latin-1, and say so."""
    _, parameters = parse_options_header(field.content_type)
    is_latin = parameters.get(b"charset", b"").upper() == b"ISO-8859-1"
    return (field.value or b"").decode("latin-1" if is_latin else "utf-8", errors="replace")


def text_of(raw: bytes | None) -> str:
    """A name in a form, as text."""
    return (raw or b"").decode(errors="replace")


_PREFIX = "spanwise-upload-"
_TO_LOCK_SECONDS = 2  # a folder this new may be about to be locked


class Scratch:
    """A new folder in `TMPDIR`, locked for as long as it is in use."""

    def __init__(self) -> None:
        Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)  # it may have been cleaned
        self.name = tempfile.mkdtemp(prefix=_PREFIX)
        self._lock = os.open(self.name, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def cleanup(self) -> None:
        """Removes the folder."""
        shutil.rmtree(self.name, ignore_errors=True)
        os.close(self._lock)


def clear_scratch() -> None:
    """Removes the folders that no process has locked."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, another user's, or gone
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(lock).st_mtime < time.time() - _TO_LOCK_SECONDS:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            finally:
                os.close(lock)
