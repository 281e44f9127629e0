"""The names of objects and features: reading them, and finding rows and columns by them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix
from typing import Any, cast

import numpy as np

from spanwise._engine.arrays import Ints
from spanwise.errors import MAX_FAULTS, check_list, invalid_data, listed, quoted

Names = Iterable[object] | None
Keys = Mapping[str, Iterable[object]] | None

_NOT_NAMES = (type(None), list, dict)


def read_names(field: str, names: Names) -> tuple[str, ...] | None:
    """A caller's `names` as text. `field` is their place, for an error."""
    if names is None:
        return None
    check_list(field, names, "of names")
    given = tuple(names)
    if set(map(type, given)) == {str}:
        return cast(tuple[str, ...], given)
    texts = []
    for place, name in enumerate(given):
        is_float = isinstance(name, float | np.floating)
        if isinstance(name, _NOT_NAMES) or (is_float and not math.isfinite(cast(float, name))):
            raise invalid_data(f"{field}[{place}]", "is not a name. Give text or a finite number.")
        texts.append(str(name).removesuffix(".0") if is_float else str(name))  # 1.0 is 1
    return tuple(texts)


def read_keys(keys: Keys) -> dict[str, tuple[str, ...]] | None:
    """A caller's `keys` as text, or None if there are none."""
    if keys is None:
        return None
    if not isinstance(keys, Mapping):
        raise invalid_data("keys", "must map each key's name to a list of its values.")
    read = {str(name): read_names(f"keys[{quoted(str(name))}]", key) for name, key in keys.items()}
    return {name: key or () for name, key in read.items()} or None


def name_or_place(names: Sequence[str] | None, index: int) -> str:
    """An object or a feature as a message shows it: by its name if it has one."""
    return quoted(names[index]) if names and index < len(names) else str(index)


def places_of_rows(rows: Any, ids: Sequence[str] | None, count: int) -> Ints:
    """The places, among `count` objects with those `ids`, that `data[rows]` selects."""
    if isinstance(rows, slice):
        return np.arange(count)[rows]
    wanted = np.atleast_1d(rows)
    if wanted.ndim > 1 or isinstance(rows, tuple):
        raise invalid_data("rows", "must select objects only, as in data[[0, 2]].")
    if not len(wanted):
        return np.arange(0)
    if wanted.dtype.kind not in "UO":
        chosen: Ints = np.arange(count)[wanted]
        return chosen
    places: dict[str, list[int]] = {}
    for place, name in enumerate(ids or ()):
        places.setdefault(name, []).append(place)
    if unknown := [str(name) for name in wanted.tolist() if name not in places]:
        raise KeyError(f"No object has the id {listed(unknown)}. Select by ids, or by position.")
    return np.array([place for name in wanted.tolist() for place in places[name]], np.int64)


def agree_on_places(features: Sequence[str], others: Sequence[str]) -> bool:
    """Whether each name that both lists have is at the same place in both."""
    places = {name: at for at, name in enumerate(others)}
    return all(places.get(name, at) == at for at, name in enumerate(features))


def crossing_warnings(features: Sequence[str] | None, others: Sequence[str] | None) -> list[str]:
    """Warns if two lists of names are matched by position, though they look reordered."""
    if not features or not others or agree_on_places(_stems(features), _stems(others)):
        return []
    return [
        f"The columns {listed(features)} were matched with {listed(others)} by "
        "position, as their names differ. If their order differs too, give them the same names."
    ]


def _stems(names: Sequence[str]) -> list[str]:
    """The `names` in lower case, without the start and the end that they share, such as `_min`."""
    stems = [name.casefold() for name in names]
    start = len(commonprefix(stems))  # noqa: RUF071
    reversed_stems = [stem[start:][::-1] for stem in stems]
    end = len(commonprefix(reversed_stems))  # noqa: RUF071
    return [stem[end:][::-1] for stem in reversed_stems]


def order_of_features(features: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The place in `features` of each of `wanted`, which must be the same names."""
    places, wanted_names = {name: at for at, name in enumerate(features)}, set(wanted)
    if places.keys() != wanted_names:
        odd = [f"lacks {quoted(name)}" for name in wanted if name not in places]
        odd += [f"adds {quoted(name)}" for name in features if name not in wanted_names]
        raise invalid_data(
            "features", f"{', '.join(odd[:MAX_FAULTS])}. Give both data sets the same features."
        )
    return [places[name] for name in wanted]
