"""The files to read: those that were given, and those that they unpack to, in memory."""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple, Protocol

import pyarrow as pa
from isal import igzip, isal_zlib

from spanwise._engine.threads import map_in_parallel
from spanwise.errors import Fault, InputError, invalid_data, invalid_parameter, listed, quoted
from spanwise.file_options import MOST_FILES
from spanwise.resources import available_memory
from spanwise.tables.in_memory import as_parquet, is_table, read_open_file

_DEEPEST = 4  # such as gzip files in a tar file, in gzip, in a zip
_CHUNK_BYTES = 2**22
_TERMS_PER_BYTE = 50
_STREAMS: dict[bytes, Callable[[IO[bytes]], IO[bytes]]] = {
    rb"\x1f\x8b": lambda file: igzip.open(file),  # several times as quick as zlib
    rb"BZh[1-9]1AY": partial(pa.CompressedInputStream, compression="bz2"),
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    rb"\xfd7zXZ": lzma.LZMAFile,
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, isal_zlib.error, lzma.LZMAError)
_DAMAGE_TO_ARCHIVES = (zipfile.BadZipFile, tarfile.TarError)
_SUFFIXES = re.compile(r"(?<=.)(\.[a-z][a-z0-9]{0,7})?(\.(gz|bz2|xz|zst))*$", re.IGNORECASE)
_ARCHIVE_NAME = re.compile(r"\.(zip|tgz|tar(\.\w+)?)$", re.IGNORECASE)
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^/]+$|Thumbs\.db$|desktop\.ini$)")


class Source(NamedTuple):
    r"""A file to read, on disk or in memory, under the name that its owner knows it by.

    Attributes:
        name: What messages call it, and what gives the `file` key. It is never used as a path.
        content: Where the file is, or its bytes.
        siblings: The members of its archive, largest first, where no pattern has chosen among them.

    Examples:
        >>> from spanwise import tables
        >>> source = tables.Source("upload.csv", b"id,x_min,x_max\na,1,2\nb,3,4\n")
        >>> tables.read_intervals(source).data.bounds.tolist()
        [[[1.0, 2.0]], [[3.0, 4.0]]]
    """

    name: str
    content: Path | bytes
    siblings: Sequence[str] = ()

    @property
    def size(self) -> int:
        """Its length in bytes."""
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def stem(self) -> str:
        """Its name without folder or suffixes. `St.Louis.csv.gz` gives `St.Louis`."""
        return _SUFFIXES.sub("", _without_folder(self.name)[-255:], count=1)

    @property
    def title(self) -> str:
        """What messages call it, such as `file 'a.csv'`."""
        return f"file {quoted(_without_folder(self.name))}"

    def open(self) -> IO[bytes]:
        """Opens it to read bytes."""
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        return self.content.open("rb")

    def read(self, size: int = -1) -> bytes:
        """Reads its first `size` bytes, or by default all."""
        with self.open() as file:
            return file.read(size)


class DataFrame(Protocol):
    """A pandas or Polars frame."""

    def head(self) -> object:
        """Returns its first rows."""


File = str | PathLike[str] | Source | IO[bytes] | IO[str] | DataFrame
Files = File | Iterable[File]


def unpack(files: Files, members: str | None, limit: int | None) -> list[Source]:
    """Lists `files` in their order, each archive replaced by its `members` in order of name.

    `limit` is the most bytes that they may unpack to together; by default, a quarter of the free
    memory.
    """
    given, unpacker = as_sources(files), _Unpacker(members, limit)
    unpacker.count_files(len(given))
    sources = unpacker.unpack_all(given, len(given) > 1)
    check_members(members, unpacker.entries, len(sources))
    return sources


def as_sources(files: Files) -> list[Source]:
    """Lists `files` as they are."""
    is_one = isinstance(files, str | PathLike | Source) or is_table(files) or hasattr(files, "read")
    given: list[Any] = [files] if is_one else list(files)  # type: ignore[arg-type]
    if not given:
        raise invalid_parameter("file", "is missing. Give at least one.")
    return list(map(_as_source, given))


def check_members(members: str | None, entries: Sequence[str], found: int) -> None:
    """Refuses a pattern of `members` that has no archive's `entries` to pick, or `found` none."""
    if members is not None and not entries:
        raise invalid_parameter("members", "is for zip and tar archives. Leave it out.")
    if not found:
        if members is None:
            raise invalid_data("file", "is an empty archive. Put the tables in it.")
        raise invalid_parameter(
            "members", f"{quoted(members)} fits none of {listed(entries)}. Use * for any letters."
        )


def decompressor_of(start: bytes) -> Callable[[IO[bytes]], IO[bytes]] | None:
    """What unpacks a file that begins with `start`, if it is a compressed stream."""
    return next((each for signature, each in _STREAMS.items() if re.match(signature, start)), None)


def is_zip(start: bytes) -> bool:
    """Whether a file that begins with `start` is a zip archive, or an office document."""
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(start: bytes) -> bool:
    """Whether a file that begins with `start` is a tar archive."""
    return start[257:263] in (b"ustar\0", b"ustar ")


def is_office_document(archive: zipfile.ZipFile) -> bool:
    """Whether that `archive` is one file to its owner."""
    return not {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}.isdisjoint(archive.namelist())


def is_wanted(name: str, pattern: str | None) -> bool:
    """Whether the member of an archive with that `name` is to be read, under any `pattern`."""
    if _CLUTTER.search(name):
        return False
    if pattern is None or _ARCHIVE_NAME.search(name):
        return True
    pattern, name = pattern.casefold(), name.casefold()
    return fnmatchcase(name, pattern) or fnmatchcase(_without_folder(name), pattern)


def check_depth(depth: int) -> None:
    """Refuses a file that lies too many archives deep."""
    if depth > _DEEPEST:
        raise invalid_data("file", f"is packed over {_DEEPEST} times. Unpack it first.")


@contextmanager
def refusing_damage(field: str = "file") -> Iterator[None]:
    """Turns the errors of unpacking in the block into a fault of `field`."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, *_DAMAGE_TO_ARCHIVES):
        raise invalid_data(
            field, "is damaged, cut short or locked. Pack it again, with no password."
        ) from None


@contextmanager
def naming_errors(source: Source, among_others: bool = True) -> Iterator[None]:
    """Adds the name of `source` to errors raised in the block, if it is read `among_others`."""
    try:
        yield
    except InputError as error:
        if not among_others:
            raise
        faults = [_within(source.title, fault) for fault in error.faults]
        if len(source.siblings) > 1:
            held = f"the archive has, from the largest down, {listed(source.siblings, most=4)}"
            advice = "Set it to a pattern, such as *.csv, that fits only the tables."
            faults.insert(0, Fault("members", f"may be needed: {held}. {advice}"))
        raise type(error)(error.code, faults) from None


def check_size(size: int, limit: int | None) -> None:
    """Refuses files that take `size` bytes once unpacked, if that is over `limit`."""
    if limit is not None and size > limit:
        raise _too_large(
            f"would unpack to about {size:,} bytes, over the limit of {limit:,}. "
            "Leave out rows or columns that are not needed."
        )


def _within(file: str, fault: Fault) -> Fault:
    if fault.field == "file":
        return Fault(file, fault.message)
    if fault.field.isidentifier():  # an option
        return Fault(fault.field, f"in {file}, {fault.message}")
    return Fault(f"{file}, {fault.field}", fault.message)


def _too_large(message: str) -> InputError:
    return InputError("file_too_large", [Fault("file", message)])


def _without_folder(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _as_source(file: Any) -> Source:
    if is_table(file):
        return Source("frame", as_parquet(file))
    if hasattr(file, "read") and not isinstance(file, Source):
        name, content = read_open_file(file)
        return Source(name, content)
    if isinstance(file, Source):
        return file
    path = Path(file)
    if path.exists() and not path.is_file():
        raise invalid_data(
            "file", "is not a regular file. Name a folder's files, or save what a pipe gives first."
        )
    return Source(path.name, path)


class _Unpacker:
    """Counts what is unpacked as it comes, since an archive's own figures may be false."""

    def __init__(self, pattern: str | None, limit: int | None) -> None:
        self._pattern = pattern
        self._lock = Lock()
        self._limit = available_memory() // 4 if limit is None else limit
        self._files = self._bytes = 0
        self.entries: list[str] = []

    def count_files(self, count: int) -> None:
        """Adds `count` files to the total, and refuses one over the limit."""
        with self._lock:
            self._files += count
        most = MOST_FILES + 1 if self.entries else MOST_FILES  # the one is the archive itself
        if self._files > most:
            raise _too_large(
                f"brings the files over the limit of {MOST_FILES:,}. Join them, or send fewer."
            )

    def unpack_all(self, sources: list[Source], named: bool, depth: int = 0) -> list[Source]:
        """Unpacks `sources`, which lie `depth` archives deep. With `named`, errors name them."""
        cost = _TERMS_PER_BYTE * sum(each.size for each in sources)
        found = map_in_parallel(lambda source: self._unpack(source, named, depth), sources, cost)
        return [source for each in found for source in each]

    def _unpack(self, source: Source, named: bool, depth: int) -> list[Source]:
        start = source.read(512)
        with naming_errors(source._replace(siblings=()), named), refusing_damage():
            inside = self._contents(source, start, depth)
        if inside is None:
            return [source]
        return self.unpack_all(inside, named or len(inside) > 1, depth + 1)

    def _contents(self, source: Source, start: bytes, depth: int) -> list[Source] | None:
        """Unpacks one layer of a file that begins with `start`, or returns None if it has none."""
        check_depth(depth)
        if decompressing := decompressor_of(start):
            with source.open() as file:
                return [source._replace(content=self._read(decompressing(file)))]
        if is_zip(start):
            return self._zip_members(source)
        return self._tar_members(source) if is_tar(start) else None

    def _zip_members(self, source: Source) -> list[Source] | None:
        with source.open() as file:
            # zipfile would first build a record of each entry, however many millions there are.
            chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
            entries = sum(chunk.count(b"PK\x01\x02") for chunk in chunks)
            if entries > 2 * MOST_FILES:
                self.count_files(entries)
            archive = zipfile.ZipFile(file)
            if is_office_document(archive):
                return None
            members = [each for each in archive.infolist() if not each.is_dir()]
            return self._chosen([(each.filename, partial(archive.open, each)) for each in members])

    def _tar_members(self, source: Source) -> list[Source]:
        with source.open() as file, tarfile.open(fileobj=file, mode="r:") as archive:
            members = []
            for count, each in enumerate(archive):
                if count > 2 * MOST_FILES:
                    self.count_files(count)
                if each.isfile():  # and so no link
                    members.append((each.name, partial(tarfile.ExFileObject, archive, each)))
            return self._chosen(members)

    def _chosen(self, members: Sequence[tuple[str, Callable[[], IO[bytes]]]]) -> list[Source]:
        """Reads those that fit the pattern. Each comes with a function that opens it."""
        names = [name for name, _ in members if not _CLUTTER.search(name)]
        self.entries += names
        self.count_files(len(members))
        wanted = {name for name in names if is_wanted(name, self._pattern)}
        chosen = [
            Source(name, self._read(opener()))
            for name, opener in sorted(members, key=lambda member: member[0])
            if name in wanted
        ]
        if self._pattern is not None:
            return chosen
        siblings = [each.name for each in sorted(chosen, key=lambda each: -each.size)]
        return [each._replace(siblings=siblings) for each in chosen]

    def _read(self, stream: IO[bytes]) -> bytes:
        chunks = []
        with stream:
            while chunk := stream.read(_CHUNK_BYTES):
                chunks.append(chunk)
                with self._lock:
                    self._bytes += len(chunk)
                if self._bytes > self._limit:
                    raise _too_large(
                        f"unpacks to over the limit of {self._limit:,} bytes. Send fewer records."
                    )
        return b"".join(chunks)
