"""Streams a multipart upload to disk."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from anyio import to_thread
from fastapi import Request
from python_multipart import create_form_parser
from python_multipart.multipart import Field, File

from spanwise.errors import Fault, InputError
from spanwise.file_options import MOST_FILES
from spanwise_service.api.bodies import limited
from spanwise_service.api.forms import read_options, text_of
from spanwise_service.api.scratch import Scratch
from spanwise_service.runtime.refusals import RefusalError, UnavailableError
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.common import Strict

_MOST_FIELDS, _LONGEST_FIELD, _LONGEST_NAME = 20_000, 2000, 255
_REMEDY = (
    "Send multipart/form-data with each file in a part named file, as in: curl -F file=@table.csv"
)


class Upload(NamedTuple):
    files: list[tuple[str, Path]]
    """Each one's name as it was sent, and where it is now."""
    options: dict[str, Any]


@asynccontextmanager
async def received(
    request: Request, kind: type[Strict], settings: Settings
) -> AsyncIterator[Upload]:
    """The request's files, which last until the block ends, and its other fields."""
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
            async for chunk in limited(request, settings, "max_upload_bytes"):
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
