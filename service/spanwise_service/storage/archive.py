"""Data sets with a JSON header, as one `.npz` file. Nothing in it is pickled."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from spanwise import Intervals
from spanwise_service.errors import UnavailableError
from spanwise_service.storage import FORMAT
from spanwise_service.storage.files import Files

_LISTS = ("ids", "features", "classes", "histograms")
_IF_ANY = ("keys", "warnings")
_ARRAYS = ("mean", "std")


class Archive:
    def __init__(self, header: Mapping[str, Any], sets: Mapping[str, Intervals]) -> None:
        self._header = {**header, "sets": {role: _names(data) for role, data in sets.items()}}
        self._arrays: dict[str, Any] = {"header": self._stamped_header(FORMAT)}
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
        """The same for the same content, however its JSON was spelled, and in every release."""
        digest = hashlib.sha256()
        for name, array in (self._arrays | {"header": self._stamped_header(1)}).items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()

    def _stamped_header(self, format: int) -> NDArray[Any]:
        return np.frombuffer(orjson.dumps({"format": format, **self._header}), np.uint8)


def _names(data: Intervals) -> dict[str, Any]:
    added = {field: value for field in _IF_ANY if (value := getattr(data, field))}
    return {field: getattr(data, field) for field in _LISTS} | added


def read_archive(content: bytes) -> tuple[dict[str, Any], dict[str, Intervals]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        header = read_header(file["header"].tobytes())
        sets = {}
        for role, names in header["sets"].items():
            arrays = {field: file.get(f"{role}.{field}") for field in _ARRAYS}
            warnings = tuple(names.pop("warnings", ()))
            sets[role] = Intervals.from_pairs(
                file[f"{role}.intervals"], **arrays, **names, missing="keep", copy=False
            )
            sets[role].warnings = warnings
    return header, sets


def read_archive_header(content: bytes) -> dict[str, Any]:
    """The header alone, without the cells being unpacked."""
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        return read_header(file["header"].tobytes())


def read_header(text: bytes) -> dict[str, Any]:
    header: dict[str, Any] = orjson.loads(text)
    if header["format"] > FORMAT:
        raise UnavailableError("A newer release stored this. Upgrade every process.")
    return header
