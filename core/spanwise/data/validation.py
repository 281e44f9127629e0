"""Turns a caller's nested lists or arrays into float arrays, naming every cell that is not one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise.errors import (
    Fault,
    InputError,
    check_list,
    check_number,
    invalid_data,
    invalid_parameter,
)

LARGEST = 1e100
LARGEST_WEIGHT = 1e50

Namer = Callable[[Sequence[int]], str]
"""Gives the words that open a message about the object or cell at an index."""

_LISTS = (list, tuple, np.ndarray)
_KINDS: dict[type, str] = {dict: "a mapping"}
_KINDS |= {bool: "a boolean", np.bool_: "a boolean", str: "text", np.str_: "text"}
_KINDS |= dict.fromkeys(_LISTS, "a list")
_IF_MISSING = "or set missing to neighbors to have gaps filled."


def field_path(field: str, index: Sequence[int]) -> str:
    """Names a field's object or cell for an error message, as in `lower[3][1]`."""
    return field + "".join(f"[{position}]" for position in index[:2])


def read_numbers(
    values: Any, field: str, name: Namer, *, pairs: bool = False, width: int = 0, gaps: bool = False
) -> Floats:
    """Converts `values` to an array of finite floats, or raises an error that names each bad cell.

    Args:
        field: What messages call `values`.
        name: Gives the words that open a message about a cell.
        pairs: Whether to read n x p x 2 numbers, and not n x p.
        width: p, or 0 to take it from the first row.
        gaps: Whether null and NaN are let through as NaN, as is null for a whole pair.

    Returns:
        The array, which may share its memory with `values`.
    """
    depth = 3 if pairs else 2
    if not isinstance(values, list | tuple):
        values = np.asanyarray(values)
        if np.ma.is_masked(values):
            values = np.ma.filled(values.astype(float), np.nan)
        if values.ndim == 0:
            raise invalid_data(field, "must be a list with one row for each object.")
    if len(values) == 0:
        raise invalid_data(field, "has no objects. Give at least one.")
    if not _is_list(values[0]) or len(values[0]) == 0:
        raise invalid_data(
            field_path(field, [0]), f"{name([0])}must be a list with one entry for each feature."
        )
    shape = (len(values), width or len(values[0]), 2)[:depth]
    numbers = _as_floats(values, shape, gaps)
    if numbers is None:
        raise InputError("invalid_data", _faults(values, shape, (), field, name, gaps))
    if numbers.min() >= -LARGEST and numbers.max() <= LARGEST:
        return numbers
    bad = np.abs(numbers) > LARGEST
    if not gaps:
        bad |= np.isnan(numbers)
    if bad.any():
        places = map(tuple, np.argwhere(bad))
        faults = (fault for at in places for fault in _faults(numbers[at], (), at, field, name))
        raise InputError("invalid_data", faults)
    return numbers


def read_weights(field: str, weights: Iterable[float], each: str) -> tuple[float, ...]:
    """Checks the option `field`, a list of weights, and returns them as floats.

    `each` says in a message what one weight is for, such as "feature".
    """
    check_list(field, weights, f"with one number for each {each}")
    listed = list(weights)
    for index, weight in enumerate(listed):
        check_number(f"{field}[{index}]", weight, LARGEST_WEIGHT)
    if not any(listed):
        raise invalid_parameter(field, "has no weight above 0. Give at least one.")
    return tuple(map(float, listed))


def _is_list(value: Any) -> bool:
    return isinstance(value, _LISTS) and getattr(value, "ndim", 1) > 0


def _is_number(kind: type) -> bool:
    return kind not in (bool, np.timedelta64) and issubclass(kind, Real)


def _as_floats(values: Any, shape: tuple[int, ...], gaps: bool) -> Floats | None:
    """Converts `values`, or returns None for any fault. NumPy alone would take `true` and "1"."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        fits = values.dtype.kind in "fiu" and values.shape == shape
        return np.asarray(values, np.float64) if fits else None
    try:
        for depth, length in enumerate(shape[1:]):
            if gaps and depth:
                values = [(None, None) if pair is None else pair for pair in values]
            nested = all(issubclass(kind, _LISTS) for kind in set(map(type, values)))
            if not nested or set(map(len, values)) != {length}:
                return None
            values = list(chain.from_iterable(values))
        if not all(map(_is_number, set(map(type, values)) - ({type(None)} if gaps else set()))):
            return None
        return np.fromiter(values, np.float64, len(values)).reshape(shape)
    except OverflowError, TypeError:  # an integer beyond floats; an array with no length
        return None


def _faults(
    value: Any,
    shape: tuple[int, ...],
    index: tuple[int, ...],
    field: str,
    name: Namer,
    gaps: bool = False,
) -> Iterator[Fault]:
    is_nan = not shape and _is_number(type(value)) and value != value
    if gaps and len(index) > 1 and (value is None or is_nan):
        return
    if not shape:
        if problem := _number_problem(value):
            subject = ("the lower bound ", "the upper bound ")[index[2]] if index[2:] else ""
            yield Fault(field_path(field, index), f"{name(index)}{subject}{problem}")
    elif _is_list(value) and len(value) == shape[0]:
        for position, part in enumerate(value):
            yield from _faults(part, shape[1:], (*index, position), field, name, gaps)
    elif len(index) == 2 and value is None:
        yield Fault(field_path(field, index), f"{name(index)}is null. Give a pair, {_IF_MISSING}")
    elif len(index) == 2:
        yield Fault(
            field_path(field, index),
            f"{name(index)}must be a pair [lower, upper]. Write a single value x as [x, x].",
        )
    else:
        found = f"has {len(value)} entries" if _is_list(value) else "is not a list"
        yield Fault(
            field_path(field, index),
            f"{name(index)}{found}. Give a list of {shape[0]}, since every object needs the same "
            "features as the first.",
        )


def _number_problem(value: Any) -> str | None:
    if value is None:
        return f"is null. Give a number, {_IF_MISSING}"
    if not _is_number(type(value)):
        kind = _KINDS.get(type(value), f"of type {type(value).__name__}")
        return f"is {kind}. Give a number, or leave the object out."
    if value != value:
        return f"is NaN. Give a number, {_IF_MISSING}"
    if abs(value if isinstance(value, int) else float(value)) > LARGEST:
        return f"is infinite or beyond ±{LARGEST:g}. Give a finite number, in larger units."
    return None
