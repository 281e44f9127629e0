"""A job's input and result in the store. docs/storage.md describes the format.

Each attempt writes into its own folder, which nobody reads until the job's record names it.
"""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from spanwise import Intervals
from spanwise.arrays import Floats
from spanwise_service.encoding import BYTES_PER_PIECE, Blocks, json_pieces, list_fragments, to_json
from spanwise_service.operations import OPERATIONS
from spanwise_service.operations.base import Document, Operation
from spanwise_service.operations.parsing import Parsed
from spanwise_service.storage import FORMAT
from spanwise_service.storage.archive import Archive, read_archive, read_archive_header, read_header
from spanwise_service.storage.files import Files


def input_archive(owner: str, kind: str, request: Parsed) -> Archive:
    options = request.options.model_dump(mode="json", exclude_none=True)
    header = {"owner": owner, "kind": kind, "options": options, **request.stored}
    return Archive(header | dict.fromkeys(request.unfilled, "neighbors"), request.sets)


class JobFiles:
    def __init__(self, files: Files, job_id: str) -> None:
        self._files, self._folder = files, f"jobs/{job_id}"

    def write_input(self, archive: Archive) -> None:
        archive.store(self._files, f"{self._folder}/input.npz")

    def read_operation(self) -> Operation[Any]:
        header, sets = self._read_input()
        kind = OPERATIONS[header["kind"]]
        return kind(kind.options_type.model_validate(header["options"]), sets)

    def read_sets(self) -> dict[str, Intervals]:
        return self._read_input()[1]

    def read_keys(self) -> dict[str, list[str]]:
        """The objects' keys, without their cells being unpacked."""
        names = read_archive_header(self._files.get(f"{self._folder}/input.npz"))["sets"]["data"]
        return dict(names.get("keys", {}))

    def write_result(self, attempt: str, owner: str, reply: Document) -> None:
        """`Blocks` are computed and stored one by one, so memory does not grow with them."""
        folder, blocks, rest = self._results(attempt), {}, {}
        for name, value in reply.items():
            if isinstance(value, Blocks):
                blocks[name] = 0
                for array in value.arrays:
                    with self._files.writing(f"{folder}/{name}-{blocks[name]}.npy") as file:
                        np.save(file, array, allow_pickle=False)
                    blocks[name] += 1
            else:
                rest[name] = value
        header = to_json({"format": FORMAT, "owner": owner, "blocks": blocks})
        self._files.put(f"{folder}/reply.jsonl", b"".join([header, b"\n", *json_pieces(rest)]))

    def read_result(self, attempt: str) -> "StoredResult":
        return StoredResult(self._files, self._results(attempt))

    def delete_result(self, attempt: str) -> None:
        self._files.delete(self._results(attempt))

    def attempts(self) -> list[str]:
        """Those that have written something."""
        return self._files.subfolders(f"{self._folder}/results")

    def delete(self) -> None:
        self._files.delete(self._folder)

    def _results(self, attempt: str) -> str:
        return f"{self._folder}/results/{attempt}"

    def _read_input(self) -> tuple[dict[str, Any], dict[str, Intervals]]:
        return read_archive(self._files.get(f"{self._folder}/input.npz"))


class StoredResult:
    def __init__(self, files: Files, folder: str) -> None:
        self._files, self._folder = files, folder
        header, _, self._text = files.get(f"{folder}/reply.jsonl").partition(b"\n")
        self.block_counts: dict[str, int] = read_header(header)["blocks"]

    def document(self) -> Document:
        """The reply. Its `Blocks` are fetched only as they are read."""
        blocks = {name: Blocks(self._blocks(name)) for name in self.block_counts}
        return {**orjson.loads(self._text), **blocks}

    def json_pieces(self) -> Iterator[bytes]:
        """The same bytes as the synchronous reply, without parsing what is stored as JSON."""
        opened = memoryview(self._text)[:-1]
        for start in range(0, len(opened), BYTES_PER_PIECE):
            yield bytes(opened[start : start + BYTES_PER_PIECE])
        for name in self.block_counts:
            yield b',"%s":' % name.encode()
            yield from list_fragments(self._blocks(name))
        yield b"}"

    def _blocks(self, name: str) -> Iterator[Floats]:
        for index in range(self.block_counts[name]):
            content = self._files.get(f"{self._folder}/{name}-{index}.npy")
            yield np.load(io.BytesIO(content), allow_pickle=False)
