"""A reply's fields: how they are declared, and how their values are held and read back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, get_type_hints

import numpy as np

from spanwise._engine.arrays import Floats

Document = dict[str, Any]
"""A reply on its way to JSON. NumPy arrays stand for lists of numbers."""

Columns = Mapping[str, str | Callable[[Any], Mapping[str, Any]]]
"""For each list in a reply, its column in a table; or a function that lays a piece of it out."""


class Fields:
    """Declares the fields of a JSON object, by annotations alone.

    `Annotated[type, "text"]` gives a field its description. One that is `= None` is optional. The
    OpenAPI document names the object after the class, less any ending `Fields`. Where a
    field's type is such a class, its value in the result is a named tuple.

    Examples:
        >>> from spanwise.methods import Fields
        >>> class BestFields(Fields):
        ...     k: int
        >>> BestFields.annotations()
        {'k': <class 'int'>}
    """

    @classmethod
    @cache
    def annotations(cls) -> Mapping[str, Any]:
        """Each field's annotation, by its name. Those of base classes come first."""
        return get_type_hints(cls, include_extras=True)


@dataclass(frozen=True)
class Blocks:
    """One long list in a reply, which need never be held whole.

    Attributes:
        arrays: Its consecutive parts, which may be computed only as they are read.

    Examples:
        >>> from spanwise.methods import Blocks
        >>> np.concatenate(list(Blocks([[1, 2], [3]]).arrays)).tolist()
        [1, 2, 3]
    """

    arrays: Iterable[Any]


class ReplyPieces(Protocol):
    """A reply whose lists are read a piece at a time, whether it is stored or in memory.

    A list is found by its name at any depth, and the first of that name counts. `name in reply`
    says whether there is one.

    Examples:
        >>> from spanwise.methods import ReplyPieces
        >>> def count_objects(reply: ReplyPieces) -> int:
        ...     return sum(len(ids) for (ids,) in reply.pieces("ids"))
    """

    @property
    def key_lists(self) -> Mapping[str, str]:
        """For each of the objects' keys, the name of a list that holds its values."""

    def __contains__(self, name: str) -> bool: ...

    def pieces(self, *names: str) -> Iterator[Sequence[Any]]:
        """For each run of rows, a piece of each of the equally long lists that have `names`."""

    def blocks(self, name: str) -> Iterator[Floats]:
        """The arrays of the field with that `name`, which is `Blocks`."""


class HeldPieces:
    """The `ReplyPieces` of a `reply` that is in memory, about objects that have those `keys`.

    Examples:
        >>> from spanwise.methods import HeldPieces
        >>> list(HeldPieces({"best": {"labels": [0, 1]}}, {}).pieces("labels"))
        [[[0, 1]]]
    """

    def __init__(self, reply: Document, keys: Mapping[str, Sequence[str]]) -> None:
        self.key_lists = {name: f"key {name}" for name in keys}
        self.fields: Document = {self.key_lists[name]: values for name, values in keys.items()}
        self._add_fields(reply)

    def _add_fields(self, document: Document) -> None:
        for name, value in document.items():
            if value is not None:
                self.fields.setdefault(name, value)
            if isinstance(value, dict):
                self._add_fields(value)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def pieces(self, *names: str) -> Iterator[Sequence[Any]]:
        """The whole of each list that has one of `names`, as one piece."""
        yield [self.fields[name] for name in names]

    def blocks(self, name: str) -> Iterator[Any]:
        """The arrays of the field with that `name`."""
        yield from self.fields[name].arrays


def as_json_value(value: Any) -> Any:
    """A result's attribute as a reply holds it: named tuples and models become mappings."""
    if hasattr(value, "_asdict"):
        return {name: as_json_value(part) for name, part in value._asdict().items()}
    if hasattr(value, "to_document"):
        return value.to_document()
    if isinstance(value, list) and value and hasattr(value[0], "_asdict"):
        return list(map(as_json_value, value))
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    return value
