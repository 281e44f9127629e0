"""Files too large to unpack at once, as batches of a limited size. Only a batch is in memory."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any, ClassVar, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from spanwise._engine.threads import Progress
from spanwise.errors import invalid_data
from spanwise.file_options import FileOptions
from spanwise.tables.formats import format_of
from spanwise.tables.formats.delimited import Delimited, count_line_ends
from spanwise.tables.report import Notes
from spanwise.tables.sources import (
    Source,
    check_depth,
    check_size,
    decompressor_of,
    is_office_document,
    is_tar,
    is_wanted,
    is_zip,
    naming_errors,
    refusing_damage,
)

BATCH_BYTES = 2**25
_FILES_IN_A_BATCH = 2000
_LINES_TRIED = 200  # for an end that is not within quotes
_BYTES_PER_CELL = 8


@dataclass(frozen=True)
class LargeFile:
    r"""A file that is read as a stream, wherever it is.

    Attributes:
        name: What messages call it, and what gives the `file` key.
        size: Its length in bytes.
        open: Opens it to read bytes, and to seek.

    Examples:
        >>> import io
        >>> from spanwise import tables
        >>> tables.LargeFile("a.csv", 4, lambda: io.BytesIO(b"x\n1\n")).likely_bytes()
        4
    """

    PACKING: ClassVar[int] = 10
    """How many times larger a packed file is taken to be."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]

    def likely_bytes(self) -> int:
        """Guesses its size once it is unpacked and loaded."""
        with self.open() as file:
            start = file.read(512)
        is_packed = decompressor_of(start) or is_zip(start) or start.startswith(b"PAR1")
        return self.size * (self.PACKING if is_packed else 1)

    def read(self) -> bytes:
        """Reads all of it."""
        with self.open() as file:
            return file.read()

    def reporting(self, progress: Progress) -> LargeFile:
        """The same file, which tells `progress` how far it has been read."""
        return replace(self, open=lambda: io.BufferedReader(_Reporting(self, progress)))


class Batch(NamedTuple):
    """Whole files, or one stretch of a file with that file's header."""

    sources: list[Source]
    rows_before: int = 0
    """Those of data that came before that stretch."""
    has_no_header: bool = False


class Batches:
    """Cuts files up. One that cannot be cut may take `most_bytes`, once unpacked."""

    def __init__(self, options: FileOptions, most_bytes: int, size: int) -> None:
        self._options, self._most_bytes, self._size = options, most_bytes, size
        self.entries: list[str] = []
        """The names of the first members of archives, whether they were wanted or not."""

    def of(self, files: Iterable[LargeFile], only_starts: bool = False) -> Iterator[Batch]:
        """All of the `files` in their order, or `only_starts`: the first stretch of each table."""
        sources, room = list[Source](), BATCH_BYTES
        for file in files:
            with file.open() as stream, _own_errors():
                for batch in self._unpacked(file.name, stream, 0, only_starts):
                    room -= (source := batch.sources[0]).size
                    if sources and (
                        room < 0 or batch.rows_before or len(sources) == _FILES_IN_A_BATCH
                    ):
                        yield Batch(sources)
                        sources, room = [], BATCH_BYTES - source.size
                    if batch.rows_before:
                        yield batch
                    else:
                        sources.append(source)
        if sources:
            yield Batch(sources)

    def _unpacked(
        self, name: str, given: IO[bytes], depth: int, only_starts: bool
    ) -> Iterator[Batch]:
        """The stretches of the tables in a file that lies `depth` archives deep."""
        members: Iterable[tuple[str, IO[bytes]]] = ()
        with naming_errors(Source(name, b"")), refusing_damage():
            check_depth(depth)
            buffered = io.BufferedReader(_OneWay(given), 2**16)
            start = buffered.peek()
            stream: IO[bytes] = buffered
            if is_zip(start) or start.startswith(b"PAR1"):  # these are read from their ends
                stream = io.BytesIO(self._rest(stream)) if depth else given
            if decompressing := decompressor_of(start):
                members = [(name, decompressing(stream))]
            elif is_tar(start):
                members = self._tar_members(stream)
            elif is_zip(start) and not is_office_document(archive := zipfile.ZipFile(stream)):
                members = self._zip_members(archive)
            else:
                if stream.seekable():
                    stream.seek(0)
                yield from islice(self._stretches(name, stream, start), 1 if only_starts else None)
        with refusing_damage(Source(name, b"").title):
            for inner_name, inner in members:
                yield from self._unpacked(inner_name, inner, depth + 1, only_starts)

    def _tar_members(self, stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        """In the archive's own order, since a stream cannot go back."""
        forgetful: dict[str, Any] = {"stream": True}  # or it would keep a record of each member
        with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16, **forgetful) as archive:
            for each in archive:
                if each.isfile() and self._wants(each.name):
                    yield each.name, tarfile.ExFileObject(archive, each)

    def _zip_members(self, archive: zipfile.ZipFile) -> Iterator[tuple[str, IO[bytes]]]:
        for each in sorted(archive.infolist(), key=lambda each: each.filename):
            if not each.is_dir() and self._wants(each.filename):
                with archive.open(each) as member:
                    yield each.filename, member

    def _wants(self, name: str) -> bool:
        self.entries += [name] * (len(self.entries) < _FILES_IN_A_BATCH)
        return is_wanted(name, self._options.members)

    def _stretches(self, name: str, stream: IO[bytes], start: bytes) -> Iterator[Batch]:
        kind = format_of(Source(name, start))
        if kind == "text":
            yield from self._of_text(name, stream)
        elif kind == "parquet":
            yield from self._of_parquet(name, stream)
        else:
            yield Batch([Source(name, self._rest(stream))])

    def _of_text(self, name: str, stream: IO[bytes]) -> Iterator[Batch]:
        content = stream.read(self._size)
        if len(content) < self._size:
            yield Batch([Source(name, content)])
            return
        start = Source(name, _without_an_open_quote(content))
        _, header_rows, offset = Delimited(start, self._options, Notes()).first
        if offset is None:  # its lines do not end in plain line feeds
            yield Batch([Source(name, content + self._rest(stream))])
            return
        header, body, rows = content[:offset], content[offset:], 0
        while body:
            content = b"".join([header, body, *_rest_of_the_row(body, stream, self._size)])
            yield Batch([Source(name, content)], rows, not header_rows)
            rows += count_line_ends(memoryview(content)[offset:])
            body = stream.read(self._size)

    def _of_parquet(self, name: str, stream: IO[bytes]) -> Iterator[Batch]:
        try:
            file, rows = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20), 0
        except pa.ArrowInvalid:
            raise invalid_data("file", "is damaged or cut short. Write it again.") from None
        step = max(1, self._size // (_BYTES_PER_CELL * max(1, len(file.schema_arrow))))
        if file.metadata.num_rows <= step:
            stream.seek(0)
            yield Batch([Source(name, self._rest(stream))])
            return
        for stretch in file.iter_batches(step):
            pq.write_table(pa.table(stretch), content := io.BytesIO(), compression="none")
            yield Batch([Source(name, content.getvalue())], rows)
            rows += len(stretch)

    def _rest(self, stream: IO[bytes]) -> bytes:
        chunks, size = [], 0
        while chunk := stream.read(2**22):
            chunks.append(chunk)
            check_size(size := size + len(chunk), self._most_bytes)
        return b"".join(chunks)


def _without_an_open_quote(start: bytes) -> bytes:
    """The `start` of a file, without the quoted cell that it may end in."""
    opening = start.rfind(b'"', len(start) // 2)
    is_open = opening > 0 and start.count(b'"') % 2 and b"\0" not in start  # as UTF-16 has
    return start[:opening] if is_open else start


def _rest_of_the_row(content: bytes, stream: IO[bytes], longest: int) -> list[bytes]:
    """What follows `content` in `stream`, until a line ends outside any quotes."""
    more, quotes = [], content.count(b'"') if b'"' in content else 0
    for _ in range(_LINES_TRIED):
        more.append(line := stream.readline(longest))
        if len(line) == longest:
            raise invalid_data(
                "file", f"has a line of over {longest:,} bytes. Check its line ends."
            )
        if not line or (quotes := quotes + line.count(b'"')) % 2 == 0:
            break
    return more


class _NotDamageError(Exception):
    """Carries an error of the store or of `progress` past the code that blames the file."""


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except _NotDamageError as carrier:
        raise carrier.args[0] from None


class _OneWay(io.RawIOBase):
    """Any `stream`, as one that a buffer can look ahead in."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._stream.read(min(len(buffer), 2**20))
        buffer[: len(content)] = content
        return len(content)


class _Reporting(_OneWay):
    """A `file` that tells `progress` the share that lies before each read."""

    def __init__(self, file: LargeFile, progress: Progress) -> None:
        super().__init__(file.open())
        self._size, self._progress = file.size, progress

    def readinto(self, buffer: Any) -> int:
        try:
            self._progress(min(1, self._stream.tell() / (self._size or 1)))
            return super().readinto(buffer)
        except Exception as error:
            raise _NotDamageError(error) from None

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def close(self) -> None:
        self._stream.close()
        super().close()
