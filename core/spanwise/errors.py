"""What the core raises, and the checks on arguments that its modules share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

MAX_FAULTS = 20
_MAX_QUOTED = 60


class Fault(NamedTuple):
    """One thing wrong with an input: its place, as a path, and what to do about it."""

    field: str
    message: str


class InputError(ValueError):
    """Input that has no answer. Holds the first `MAX_FAULTS` faults and a stable `code`."""

    def __init__(self, code: str, faults: Iterable[Fault]) -> None:
        self.code = code
        self.faults = tuple(islice(faults, MAX_FAULTS))
        super().__init__(code, self.faults)

    def __str__(self) -> str:
        return " ".join(f"{field}: {message}" for field, message in self.faults)


class MemoryLimitError(MemoryError):
    """Work that cannot be done within the memory that it was allowed."""


def invalid_data(field: str, message: str) -> InputError:
    return InputError("invalid_data", [Fault(field, message)])


def invalid_parameter(field: str, message: str) -> InputError:
    return InputError("invalid_parameter", [Fault(field, message)])


def within(parent: str) -> AbstractContextManager[None]:
    """Report the faults found inside the block as lying under the field `parent`."""
    return renaming(lambda field: f"{parent}.{field}")


@contextmanager
def renaming(rename: Callable[[str], str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        moved = (Fault(rename(field), message) for field, message in error.faults)
        raise InputError(error.code, moved) from None


def quoted(text: str) -> str:
    """A caller's text as it may stand in a message: short, on one line and in quotes."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def listed(names: Iterable[str], count: int = 0, most: int = MAX_FAULTS) -> str:
    """Up to `most` of a caller's names, for a message. `count` is their number, if more."""
    given = list(names)
    rest = max(count, len(given)) - most
    return ", ".join(map(quoted, given[:most])) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(field: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise invalid_parameter(
            field, f"{quoted(str(value))} is not known. Use one of: {', '.join(choices)}."
        )


def check_optional_choice(field: str, value: object, choices: Collection[str]) -> None:
    if value is not None:
        check_choice(field, value, choices)


def check_whole(field: str, value: object, least: int, most: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise invalid_parameter(field, f"must be a whole number of at least {least}.")
    if most is not None and int(value) > most:
        raise invalid_parameter(field, f"must be at most {most:,}.")


def check_list(field: str, value: object, wanted: str) -> None:
    """A mapping or a set can be iterated too, but not in the sense that its owner meant."""
    if not np.iterable(value) or isinstance(value, Mapping | Set):
        raise invalid_parameter(field, f"must be a list {wanted}.")


def check_number(field: str, value: object, most: float, above: float | None = None) -> None:
    """From 0, unless it must be `above` some other number."""
    number = value.item() if isinstance(value, np.generic) else value
    real = isinstance(number, Real) and not isinstance(number, bool)
    if not (real and 0 <= number <= most and (above is None or number > above)):  # type: ignore[operator]
        start = "from 0" if above is None else f"above {above:g}, up"
        raise invalid_parameter(field, f"must be a number {start} to {most:g}.")


def check_k(k: int, count: int, field: str = "k") -> None:
    check_whole(field, k, 1)
    if k > count:
        raise invalid_parameter(
            field,
            f"is more than the number of objects, {count}. Ask for {count} clusters or fewer.",
        )
