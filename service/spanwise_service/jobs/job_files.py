"""A job's input and result in the store. docs/storage.md describes the format.

Each attempt writes into its own folder, which nobody reads until the job's record names it.
"""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from spanwise import Intervals
from spanwise.methods import METHODS, Blocks, Document
from spanwise_service.operations.operation import Operation
from spanwise_service.operations.parsing import Parsed
from spanwise_service.runtime.encoding import (
    BYTES_PER_PIECE,
    json_pieces,
    list_fragments,
    to_json,
)
from spanwise_service.storage import FORMAT
from spanwise_service.storage.archive import Archive, ArchivePieces, read_archive, read_header
from spanwise_service.storage.file_store import FileStore
from spanwise_service.storage.pieces import JsonLists, Rows


def input_archive(
    owner: str, kind: str, request: Parsed, reading: Document | None = None
) -> Archive:
    """A job's input: the `request` of an `owner` to the method named `kind`.

    `reading` is the summary of its stored data set, which the job may outlive.
    """
    header = {"owner": owner, "kind": kind, "options": request.options, **request.stored}
    if reading is not None:
        header["reading"] = reading
    return Archive(header | dict.fromkeys(request.unfilled, "neighbors"), request.sets)


class JobFiles:
    """The folder of the job `job_id` in the store."""

    def __init__(self, files: FileStore, job_id: str) -> None:
        self._files, self.folder = files, f"jobs/{job_id}"

    def write_input(self, archive: Archive) -> None:
        """Stores its input, which `input_archive` has made."""
        archive.store(self._files, f"{self.folder}/input.npz")

    def read_operation(self) -> Operation:
        """Its input, checked again and ready to run."""
        return self.read_input()[0]

    def read_input(self) -> tuple[Operation, Document | None]:
        """That operation, and how its data were read, if they were a stored set."""
        header, sets = self._read_archive()
        operation = Operation.from_json(METHODS[header["kind"]], header["options"], sets)
        return operation, header.get("reading")

    def read_sets(self) -> dict[str, Intervals]:
        """Its input's data sets, by their roles."""
        return self._read_archive()[1]

    def input_pieces(self) -> ArchivePieces:
        """Its input's data, to be read a piece at a time."""
        return ArchivePieces(self._files, f"{self.folder}/input.npz")

    def write_result(self, attempt: str, owner: str, reply: Document) -> None:
        """`Blocks` are computed and stored one by one, so memory does not grow with them."""
        folder, blocks, rest = self._results(attempt), {}, {}
        for name, value in reply.items():
            if isinstance(value, Blocks):
                blocks[name] = 0
                for array in value.arrays:
                    with self._files.writing(f"{folder}/{name}-{blocks[name]}.npy") as file:
                        np.save(file, np.ascontiguousarray(array), allow_pickle=False)
                    blocks[name] += 1
            else:
                rest[name] = value
        header = to_json({"format": FORMAT, "owner": owner, "blocks": blocks})
        self._files.put(f"{folder}/reply.jsonl", b"".join([header, b"\n", *json_pieces(rest)]))

    def read_result(self, attempt: str) -> "StoredResult":
        """The result that an `attempt` wrote."""
        return StoredResult(self._files, self._results(attempt))

    def delete_result(self, attempt: str) -> None:
        """Removes what an `attempt` wrote."""
        self._files.delete(self._results(attempt))

    def attempts(self) -> list[str]:
        """Those that have written something."""
        return self._files.subfolders(f"{self.folder}/results")

    def delete(self) -> None:
        """Removes the whole folder."""
        self._files.delete(self.folder)

    def _results(self, attempt: str) -> str:
        return f"{self.folder}/results/{attempt}"

    def _read_archive(self) -> tuple[dict[str, Any], dict[str, Intervals]]:
        return read_archive(self._files, f"{self.folder}/input.npz")


class StoredResult:
    """Only `document` holds all of it in memory."""

    def __init__(self, files: FileStore, folder: str) -> None:
        self._files, self._folder = files, folder
        with self._open() as file:
            header = read_header(file.readline())
        self.format: int = header["format"]
        self.block_counts: dict[str, int] = header["blocks"]

    def has_field(self, name: str) -> bool:
        """Whether the reply has a field of that `name`, at any depth. It is not parsed."""
        sought, tail = b'"%s":' % name.encode(), b""
        with self._open() as file:
            while piece := file.read(BYTES_PER_PIECE):
                if sought in tail + piece:
                    return True
                tail = piece[-len(sought) :]
        return False

    def document(self) -> Document:
        """The reply. Its `Blocks` are fetched only as they are read."""
        blocks = {name: Blocks(self.blocks(name)) for name in self.block_counts}
        with self._open() as file:
            file.readline()
            return {**orjson.loads(file.read()), **blocks}

    def lists(self) -> JsonLists:
        """Its lists, but for `Blocks`, to be read a piece at a time."""
        return JsonLists(self._open)

    def json_pieces(self) -> Iterator[bytes]:
        """The same bytes as the synchronous reply, without parsing what is stored as JSON."""
        with self._open() as file:
            file.readline()
            piece = file.read(BYTES_PER_PIECE)
            while following := file.read(BYTES_PER_PIECE):
                yield piece
                piece = following
        yield piece.removesuffix(b"}")
        for name in self.block_counts:
            yield b',"%s":' % name.encode()
            yield from list_fragments(self.blocks(name))
        yield b"}"

    def blocks(self, name: str) -> Iterator[NDArray[np.float64]]:
        """The field `matrix` or `condensed`, a few rows at a time."""
        for index in range(self.block_counts[name]):
            with self._files.open(f"{self._folder}/{name}-{index}.npy") as file:
                yield from Rows(file)

    def _open(self) -> IO[bytes]:
        return self._files.open(f"{self._folder}/reply.jsonl")
