"""Data sets with a JSON header, as one `.npz` file. Nothing in it is pickled."""

import hashlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from spanwise import Intervals
from spanwise_service.runtime.refusals import UnavailableError
from spanwise_service.storage import FORMAT
from spanwise_service.storage.file_store import FileStore
from spanwise_service.storage.pieces import JsonLists, Rows, in_step

_ENOUGH_OBJECTS, _MOST_CELLS = 512, 2**20


class Archive:
    """A `header` and data `sets`, by their roles, ready to be stored."""

    def __init__(self, header: Mapping[str, Any], sets: Mapping[str, Intervals]) -> None:
        lists, arrays = {}, {}
        for role, data in sets.items():
            contents = data.to_arrays()
            for field in [field for field in contents if isinstance(contents[field], np.ndarray)]:
                arrays[f"{role}.{field}"] = contents.pop(field)
            lists[role] = _with_flat_keys(contents)
        self._header = {**header, "sets": lists}
        self._arrays: dict[str, Any] = {"header": self._stamped_header(FORMAT), **arrays}

    @property
    def size(self) -> int:
        """About the bytes of its file."""
        return sum(array.nbytes for array in self._arrays.values())

    def store(self, files: FileStore, key: str) -> None:
        """Writes it to `files` at `key`, if there is room."""
        files.check(room=self.size)
        with files.writing(key) as file:
            np.savez(file, allow_pickle=False, **self._arrays)

    def fingerprint(self) -> str:
        """The same for the same content, however its JSON was spelled, and in every release."""
        digest = hashlib.sha256()
        for name, array in (self._arrays | {"header": self._stamped_header(1)}).items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _stamped_header(self, format: int) -> NDArray[Any]:
        return np.frombuffer(orjson.dumps({"format": format, **self._header}), np.uint8)


def _with_flat_keys(lists: Mapping[str, Any]) -> dict[str, Any]:
    """Each key becomes a list under a name of ours, so that `JsonLists` can find it."""
    flat = {}
    for field, value in lists.items():
        if field == "keys":
            flat["key_names"] = list(value)
            flat |= {at: value[name] for name, at in _key_lists(list(value)).items()}
        else:
            flat[field] = value
    return flat


def _key_lists(key_names: Sequence[str] | None) -> dict[str, str]:
    """The name of each key's list."""
    return {name: f"key_{at}" for at, name in enumerate(key_names or ())}


def read_archive(files: FileStore, key: str) -> tuple[dict[str, Any], dict[str, Intervals]]:
    """The header, and the data sets by their roles."""
    with files.open(key) as stored, np.load(stored, allow_pickle=False) as file:
        header = read_header(file["header"].tobytes())
        sets = {}
        for role, lists in header.pop("sets").items():
            key_lists = _key_lists(lists.pop("key_names", None))
            keys = {name: lists.pop(at) for name, at in key_lists.items()}
            own = [name for name in file if name.startswith(f"{role}.")]
            arrays = {name.removeprefix(f"{role}."): file[name] for name in own}
            sets[role] = Intervals.from_arrays({**arrays, **lists, "keys": keys})
    return header, sets


class ArchivePieces:
    """An archive of one data set, to be read a piece at a time. `keys` name lists of `lists`."""

    def __init__(self, files: FileStore, key: str) -> None:
        self._files, self._key = files, key
        self.lists = JsonLists(partial(self._member, "header"))
        self.keys = _key_lists(self.lists.whole("key_names"))

    def rows(self, field: str) -> Rows | None:
        """The array `intervals`, `mean` or `std`, if it is there."""
        try:
            return Rows(self._member(f"data.{field}"))
        except KeyError:
            return None

    def objects(self) -> Iterator[Intervals]:
        """The data set, as smaller ones."""
        arrays = [each for each in map(self.rows, ("intervals", "mean", "std")) if each is not None]
        shared: dict[str, Any] = {
            name: self.lists.whole(name) for name in ("features", "histograms")
        }
        named = [name for name in ("ids", "classes", *self.keys.values()) if name in self.lists]
        # Each part costs its readers something for each feature, so wide ones have more bytes.
        step = max(arrays[0].at_once, min(_ENOUGH_OBJECTS, _MOST_CELLS // arrays[0].shape[1]), 1)
        names = in_step(*map(self.lists.cursor, named), most=step)
        while True:
            texts: dict[str, Any] = dict(zip(named, next(names, ()), strict=False))
            cells = [each.take(len(texts[named[0]]) if texts else step) for each in arrays]
            if not len(cells[0]):
                return
            keys = {name: texts.pop(at) for name, at in self.keys.items()}
            yield Intervals.from_pairs(*cells, **shared | texts, keys=keys, missing="keep")

    def _member(self, name: str) -> IO[bytes]:
        return zipfile.ZipFile(self._files.open(self._key)).open(f"{name}.npy")


def read_header(text: bytes) -> dict[str, Any]:
    """Parses a file's header from its `text`, and refuses a later format."""
    header: dict[str, Any] = orjson.loads(text)
    if header["format"] > FORMAT:
        raise UnavailableError("A newer release stored this. Upgrade every process.")
    return header
