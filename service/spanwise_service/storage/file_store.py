"""Whole files by key, in a folder or in S3. A file is there in full or not at all."""

import io
import logging
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from spanwise_service.runtime.refusals import RefusalError, UnavailableError, first_line
from spanwise_service.runtime.settings import Settings
from spanwise_service.storage.outage import Outage

_log = logging.getLogger("spanwise")

MARKER = "store-id"
_ROOM_TO_SPARE = 2**20
_READ_AHEAD = 2**20
_MOST_IN_MEMORY = 2**26  # of a file on its way to S3
# obstore's time limit is for a whole request. So large files go in parts, each with time to spare,
# and a small read soon shows a store that hangs.
_SMALL_BYTES, _PART_BYTES, _MOST_PARTS, _PARTS_AT_ONCE = 2**16, 2**23, 10_000, 4
_SMALL_SECONDS, _USUAL_SECONDS, _UPLOAD_SECONDS = 5, 90, 600
_FAILING = "The store is full, unwritable or out of reach. Try again shortly."


def folder_of(settings: Settings) -> Path | None:
    """None for S3."""
    url = settings.storage_url or str(settings.data_dir / "files")
    if url.startswith("s3://"):
        return None
    return Path(unquote(url.removeprefix("file://")) if "://" in url else url).resolve()


class FileStore:
    """The store that the `settings` name. A failure of it is an `UnavailableError`."""

    def __init__(self, settings: Settings) -> None:
        self._folder, self._settings = folder_of(settings), settings
        self._clients: dict[float, LocalStore | S3Store] = {}
        self._outage = Outage(BaseError, _FAILING)
        with self._failing_as_unavailable():
            self._store = self._client(_SMALL_SECONDS)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file to write to. It is in the store, and durable, once the block ends."""
        with self._failing_as_unavailable():
            if self._folder:
                with _replacing(self._folder, Path(key)) as file:
                    yield file
            else:
                with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as buffer:
                    yield buffer
                    size = buffer.seek(0, os.SEEK_END)
                    part = max(_PART_BYTES, math.ceil(size / _MOST_PARTS))
                    buffer.seek(0)
                    self._client(_USUAL_SECONDS if size <= _SMALL_BYTES else _UPLOAD_SECONDS).put(
                        key, buffer, chunk_size=part, max_concurrency=_PARTS_AT_ONCE
                    )

    def put(self, key: str, content: bytes) -> None:
        """Writes `content` as the file at `key`."""
        with self.writing(key) as file:
            file.write(content)

    def open(self, key: str) -> IO[bytes]:
        """A file to read and seek in, which is fetched only as far as it is read."""
        with self._reading(key):
            size = self._size_of(key)
        return io.BufferedReader(_Ranges(partial(self._fetch, key), size), _READ_AHEAD)

    def open_part(self, key: str, start: int, size: int) -> IO[bytes]:
        """As `open`, for the `size` bytes from `start` on."""
        part = _Ranges(lambda place, length: self._fetch(key, start + place, length), size)
        return io.BufferedReader(part, min(_READ_AHEAD, size + 1))

    def get(self, key: str) -> bytes:
        """The whole file at `key`."""
        with self.open(key) as file:
            return file.read()

    def size(self, key: str) -> int:
        """The bytes of the file at `key`, or 0 if it has been deleted."""
        with self._failing_as_unavailable(), suppress(FileNotFoundError):
            return self._size_of(key)
        return 0

    def subfolders(self, folder: str) -> list[str]:
        """The names of the folders in `folder`."""
        with self._failing_as_unavailable():
            found = self._store.list_with_delimiter(folder)["common_prefixes"]
        return [prefix.rpartition("/")[2] for prefix in found]

    def delete(self, folder: str) -> None:
        """Removes `folder` with all that it holds."""
        with self._failing_as_unavailable():
            self._size_of(MARKER)  # or a store that is away would look as if it were empty
            if not self._folder:
                client = self._client(_USUAL_SECONDS)
                for page in obstore.list(client, folder, chunk_size=1000):
                    client.delete([entry["path"] for entry in page])
            elif (self._folder / folder).exists():
                shutil.rmtree(self._folder / folder)

    def capacity(self) -> float:
        """The bytes that it could hold if it were empty."""
        with self._failing_as_unavailable():
            return shutil.disk_usage(self._folder).total if self._folder else math.inf

    def check(self, room: int = 0) -> None:
        """Fail unless this is the store in use, and it can take `room` more bytes."""
        with self._failing_as_unavailable():
            self._size_of(MARKER)
            if self._folder and shutil.disk_usage(self._folder).free < room + _ROOM_TO_SPARE:
                raise UnavailableError(
                    f"The store has no room for {room + _ROOM_TO_SPARE:,} more bytes. "
                    "Delete jobs, or give it more space."
                )
            self._client(_USUAL_SECONDS).put("probe", b"writable")

    def _client(self, seconds: float) -> LocalStore | S3Store:
        """One that allows a request so long. Each is made when it is first needed."""
        if seconds not in self._clients:
            folder = self._folder
            self._clients[seconds] = (
                LocalStore(folder) if folder else _open_s3(self._settings, seconds)
            )
        return self._clients[seconds]

    def _size_of(self, key: str) -> int:
        with self._outage.contact():
            return self._store.head(key)["size"]

    def _fetch(self, key: str, start: int, length: int) -> obstore.Bytes:
        with self._reading(key):
            client = self._store if length <= _SMALL_BYTES else self._client(_USUAL_SECONDS)
            return client.get_range(key, start=start, length=length)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        with self._failing_as_unavailable():
            try:
                yield
            except FileNotFoundError:
                if key != MARKER:
                    self._store.head(MARKER)  # else the whole store is away, and may come back
                raise RefusalError("not_found", "Its files have been deleted.") from None

    @staticmethod
    @contextmanager
    def _failing_as_unavailable() -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            _log.warning("The store failed: %s", first_line(error))
            raise UnavailableError(_FAILING) from error


class _Ranges(io.RawIOBase):
    """A file of `size` bytes, which `fetch(start, length)` gives."""

    def __init__(self, fetch: Callable[[int, int], obstore.Bytes], size: int) -> None:
        self._fetch, self._size, self._place = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(0, (0, self._place, self._size)[whence] + offset)
        return self._place

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), _PART_BYTES // 2, max(0, self._size - self._place))
        if length:
            buffer[:length] = memoryview(self._fetch(self._place, length))
            self._place += length
        return length

    def readall(self) -> bytes:
        return b"".join(iter(partial(self.read, min(self._size, _PART_BYTES)), b""))


@contextmanager
def _replacing(folder: Path, key: Path) -> Iterator[IO[bytes]]:
    """obstore does not sync, and the database must never name a file that a power cut lost."""
    unfinished = folder / f"{key}.partial"
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(folder / key)
    finally:
        unfinished.unlink(missing_ok=True)
    for path in (key, *key.parents):
        descriptor = os.open(folder / path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _open_s3(settings: Settings, seconds: float) -> S3Store:
    """The endpoint, the region and any other credentials come from the usual AWS_* variables."""
    keys = {"access_key_id": settings.s3_key_id, "secret_access_key": settings.s3_secret_key}
    given: dict[str, Any] = {name: key.get_secret_value() for name, key in keys.items() if key}
    return S3Store.from_url(
        str(settings.storage_url),
        **given,
        client_options={
            "allow_http": True,
            "connect_timeout": timedelta(seconds=3),
            "timeout": timedelta(seconds=seconds),
        },
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=_SMALL_SECONDS - 1)},
    )
