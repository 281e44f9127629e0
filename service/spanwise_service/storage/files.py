"""Whole files by key, in a folder or in S3. A file is there in full or not at all."""

import io
import logging
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from spanwise_service.errors import RefusalError, UnavailableError
from spanwise_service.settings import Settings
from spanwise_service.storage.database import first_line

_log = logging.getLogger("spanwise")

MARKER = "store-id"
_ROOM_TO_SPARE = 2**20


def folder_of(settings: Settings) -> Path | None:
    """None for S3."""
    url = settings.storage_url or str(settings.data_dir / "files")
    if url.startswith("s3://"):
        return None
    return Path(unquote(url.removeprefix("file://")) if "://" in url else url).resolve()


class Files:
    def __init__(self, settings: Settings) -> None:
        self._folder = folder = folder_of(settings)
        with self._failing_as_unavailable():
            self._store = LocalStore(folder) if folder else _open_s3(str(settings.storage_url))

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file to write to. It is in the store, and durable, once the block ends."""
        with self._failing_as_unavailable():
            if self._folder:
                with _replacing(self._folder, Path(key)) as file:
                    yield file
            else:
                buffer = io.BytesIO()
                yield buffer
                self._store.put(key, buffer.getbuffer(), use_multipart=False)

    def put(self, key: str, content: bytes) -> None:
        with self.writing(key) as file:
            file.write(content)

    def get(self, key: str) -> bytes:
        with self._failing_as_unavailable():
            try:
                return bytes(self._store.get(key).bytes())
            except FileNotFoundError:
                if key != MARKER:
                    self._store.head(MARKER)  # else the whole store is away, and may come back
                raise RefusalError("not_found", "Its files have been deleted.") from None

    def subfolders(self, folder: str) -> list[str]:
        with self._failing_as_unavailable():
            found = self._store.list_with_delimiter(folder)["common_prefixes"]
        return [prefix.rpartition("/")[2] for prefix in found]

    def delete(self, folder: str) -> None:
        with self._failing_as_unavailable():
            if not self._folder:
                for page in obstore.list(self._store, folder, chunk_size=1000):
                    self._store.delete([entry["path"] for entry in page])
                return
            self._store.head(MARKER)  # or a store that is away would look as if it were empty
            if (self._folder / folder).exists():
                shutil.rmtree(self._folder / folder)

    def capacity(self) -> float:
        """The bytes that it could hold if it were empty."""
        with self._failing_as_unavailable():
            return shutil.disk_usage(self._folder).total if self._folder else math.inf

    def check(self, room: int = 0) -> None:
        """Fail unless this is the store in use, and it can take `room` more bytes."""
        with self._failing_as_unavailable():
            self._store.head(MARKER)
            if self._folder and shutil.disk_usage(self._folder).free < room + _ROOM_TO_SPARE:
                raise UnavailableError(
                    f"The store has no room for {room + _ROOM_TO_SPARE:,} more bytes. "
                    "Delete jobs, or give it more space."
                )
            self._store.put("probe", b"writable")

    @staticmethod
    @contextmanager
    def _failing_as_unavailable() -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            _log.warning("The store failed: %s", first_line(error))
            raise UnavailableError(
                "The store is full, unwritable or out of reach. Try again shortly."
            ) from error


@contextmanager
def _replacing(folder: Path, key: Path) -> Iterator[IO[bytes]]:
    """obstore does not sync, and the database must never name a file that a power cut lost."""
    partial = folder / f"{key}.partial"
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(folder / key)
    finally:
        partial.unlink(missing_ok=True)
    for path in (key, *key.parents):
        descriptor = os.open(folder / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _open_s3(url: str) -> S3Store:
    """The endpoint, region and credentials come from the usual AWS_* variables."""
    return S3Store.from_url(
        url,
        client_options={"allow_http": True, "connect_timeout": timedelta(seconds=3)},
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )
