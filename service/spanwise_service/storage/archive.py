"""Data sets with a JSON header, as one `.npz` file. Nothing in it is pickled."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from spanwise import Intervals
from spanwise_service.errors import UnavailableError
from spanwise_service.storage import FORMAT
from spanwise_service.storage.files import Files

_LISTS = ("ids", "features", "classes", "histograms")
_ARRAYS = ("mean", "std")


class Archive:
    def __init__(self, header: Mapping[str, Any], sets: Mapping[str, Intervals]) -> None:
        names = {
            role: {field: getattr(data, field) for field in _LISTS} for role, data in sets.items()
        }
        text = orjson.dumps({"format": FORMAT, **header, "sets": names})
        self._arrays: dict[str, Any] = {"header": np.frombuffer(text, np.uint8)}
        for role, data in sets.items():
            self._arrays[f"{role}.intervals"] = data.bounds
            for field in _ARRAYS:
                if (values := getattr(data, field)) is not None:
                    self._arrays[f"{role}.{field}"] = np.ascontiguousarray(values)

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def store(self, files: Files, key: str) -> None:
        files.check(room=self.size)
        with files.writing(key) as file:
            np.savez(file, allow_pickle=False, **self._arrays)

    def fingerprint(self) -> str:
        """The same for the same content, however its JSON was spelled."""
        digest = hashlib.sha256()
        for name, array in self._arrays.items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(array)
        return digest.hexdigest()


def read_archive(content: bytes) -> tuple[dict[str, Any], dict[str, Intervals]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        header = read_header(file["header"].tobytes())
        sets = {}
        for role, names in header["sets"].items():
            arrays = {field: file.get(f"{role}.{field}") for field in _ARRAYS}
            sets[role] = Intervals.from_pairs(
                file[f"{role}.intervals"], **arrays, **names, copy=False
            )
    return header, sets


def read_header(text: bytes) -> dict[str, Any]:
    header: dict[str, Any] = orjson.loads(text)
    if header["format"] > FORMAT:
        raise UnavailableError("A newer release stored this. Upgrade every process.")
    return header
