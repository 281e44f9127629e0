"""A job's input and result in the store. docs/storage.md describes the format.

Each attempt writes into its own folder, which nobody reads until the job's record names it.
"""

import io
import json
import math
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from spanwise import Intervals
from spanwise.methods import METHODS, Blocks, Document, Kept, Piece
from spanwise_service.operations.admission import too_much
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
from spanwise_service.storage.pieces import JsonLists, Opener, Rows

_ARRAY = "$array"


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
    """The folder of the job `job_id` in the store. Parts may keep so much `room` through this."""

    def __init__(self, files: FileStore, job_id: str, room: float = math.inf) -> None:
        self._files, self.folder = files, f"jobs/{job_id}"
        self._room, self._kept_bytes = room, 0

    def write_sources(self, archive: Archive, paths: Sequence[Path]) -> None:
        """Stores the input of an aggregation: its `archive`, and the files at `paths` as one."""
        self.write_input(archive)
        self._files.check(room=sum(path.stat().st_size for path in paths))
        with self._files.writing(f"{self.folder}/sources/all") as joined:
            for path in paths:
                with path.open("rb") as file:
                    shutil.copyfileobj(file, joined, BYTES_PER_PIECE)

    def read_sources(self) -> tuple[dict[str, Any], list[tuple[str, int, Opener]]]:
        """An aggregation's options; and each file's name, its size, and what opens it."""
        header, key = self._read_archive()[0], f"{self.folder}/sources/all"
        starts = accumulate((size for _, size in header["files"]), initial=0)
        return header["options"], [
            (name, size, partial(self._files.open_part, key, start, size))
            for (name, size), start in zip(header["files"], starts, strict=False)
        ]

    def delete_sources(self) -> None:
        """Removes an aggregation's files."""
        self._files.delete(f"{self.folder}/sources")

    def write_piece(self, attempt: str, step: int, piece: Piece) -> None:
        """Stores what an `attempt` found in a `step`: as JSON, with its arrays beside that."""
        arrays: dict[str, Any] = {}

        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                arrays[name := str(len(arrays))] = value
                return {_ARRAY: name}
            return list(value) if isinstance(value, tuple) else value.item()

        header = np.frombuffer(orjson.dumps({"format": FORMAT, "piece": piece}, plain), np.uint8)
        with self._files.writing(f"{self._results(attempt)}/piece-{step}.npz") as file:
            np.savez(file, allow_pickle=False, header=header, **arrays)

    def read_piece(self, attempt: str, step: int) -> Piece:
        """What `write_piece` stored."""
        content = self._files.get(f"{self._results(attempt)}/piece-{step}.npz")
        with np.load(io.BytesIO(content), allow_pickle=False) as file:

            def with_arrays(fields: dict[str, Any]) -> Any:
                return file[fields[_ARRAY]] if _ARRAY in fields else fields

            piece: Piece = json.loads(file["header"].tobytes(), object_hook=with_arrays)["piece"]
        return piece

    def write_kept(self, attempt: str, number: int, array: np.ndarray) -> Document:
        """Stores one of an `attempt`'s large arrays, and returns its handle."""
        self._kept_bytes += array.nbytes
        if self._kept_bytes > self._room:
            remedy = "raise SPANWISE_MAX_RESULT_BYTES"
            raise too_much(
                "result_too_large", self._kept_bytes, self._room, "bytes of storage", remedy
            )
        key = f"{attempt}/kept/{number}.npy"
        with self._files.writing(self._results(key)) as file:
            np.save(file, np.ascontiguousarray(array), allow_pickle=False)
            start = file.tell() - array.nbytes
        return {"key": key, "start": start, "type": array.dtype.str, "shape": array.shape}

    def read_kept(self, handle: Document, rows: slice) -> np.ndarray:
        """Only those `rows` of the array that has this `handle`."""
        (count, *others), kind = handle["shape"], np.dtype(handle["type"])
        first, last, _ = rows.indices(count)
        found = np.empty((last - first, *others), kind)
        start = handle["start"] + first * math.prod(others) * kind.itemsize
        with self._files.open_part(self._results(handle["key"]), start, found.nbytes) as file:
            file.readinto(found.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return found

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

    def write_result(self, attempt: str, owner: str, reply: Document) -> list[str]:
        """`Blocks` are computed and stored one by one, so memory does not grow with them.

        Those that parts have kept stay where they are. Returns the attempts that hold them.
        """
        folder, blocks, kept, rest = self._results(attempt), {}, {}, {}
        for name, value in reply.items():
            if isinstance(value, Blocks) and isinstance(value.arrays, Kept):
                kept[name] = [handle["key"] for handle in value.arrays.handles]
                blocks[name] = len(kept[name])
            elif isinstance(value, Blocks):
                blocks[name] = 0
                for array in value.arrays:
                    with self._files.writing(f"{folder}/{name}-{blocks[name]}.npy") as file:
                        np.save(file, np.ascontiguousarray(array), allow_pickle=False)
                    blocks[name] += 1
            else:
                rest[name] = value
        header = to_json({"format": FORMAT, "owner": owner, "blocks": blocks, "kept": kept})
        self._files.put(f"{folder}/reply.jsonl", b"".join([header, b"\n", *json_pieces(rest)]))
        holders = sorted({key.partition("/")[0] for keys in kept.values() for key in keys})
        if self._kept_bytes and attempt not in holders:
            self._files.delete(f"{folder}/kept")
        return holders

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
        self._kept: dict[str, list[str]] = header.get("kept", {})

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
        results, _, attempt = self._folder.rpartition("/")
        own = [f"{attempt}/{name}-{index}.npy" for index in range(self.block_counts[name])]
        for key in self._kept.get(name, own):
            with self._files.open(f"{results}/{key}") as file:
                yield from Rows(file)

    def _open(self) -> IO[bytes]:
        return self._files.open(f"{self._folder}/reply.jsonl")
