"""What the core raises, and the checks on arguments that its modules share."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np

__all__ = [
    "MAX_FAULTS",
    "Fault",
    "InputError",
    "MemoryLimitError",
    "check_choice",
    "invalid_parameter",
    "listed",
    "quoted",
    "renaming",
    "within",
]

MAX_FAULTS = 20
"""The most faults that an error holds."""
_MAX_QUOTED = 60


class Fault(NamedTuple):
    """One thing that is wrong with an input.

    Attributes:
        field: Its place, such as `intervals[3][1]`.
        message: What is wrong there, and the remedy.

    Examples:
        >>> from spanwise.errors import Fault
        >>> Fault("k", "is missing.").field
        'k'
    """

    field: str
    message: str


class InputError(ValueError):
    """Input that has no answer.

    Args:
        code: The kind of fault, such as `invalid_data` or `invalid_parameter`. It is stable.
        faults: Each place that is wrong. The first `MAX_FAULTS` are kept.

    Examples:
        >>> try:
        ...     sw.Intervals([[5]], [[1]])
        ... except sw.InputError as error:
        ...     error.code, error.faults[0].field
        ('invalid_data', 'intervals[0][0]')
    """

    def __init__(self, code: str, faults: Iterable[Fault]) -> None:
        self.code = code
        self.faults = tuple(islice(faults, MAX_FAULTS))
        super().__init__(code, self.faults)

    def __str__(self) -> str:
        return " ".join(f"{field}: {message}" for field, message in self.faults)


class MemoryLimitError(MemoryError):
    """Work that cannot be done within the memory that it was allowed.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.hierarchical(data, memory=8)  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        spanwise.errors.MemoryLimitError: A tree of 3 objects needs at least 72 bytes...
    """


def invalid_data(field: str, message: str) -> InputError:
    """Makes the error for a fault in the data at `field`. `message` says what to do."""
    return InputError("invalid_data", [Fault(field, message)])


def invalid_parameter(field: str, message: str) -> InputError:
    """Makes the error for an option that is wrong.

    Args:
        field: The option.
        message: What is wrong with it, and the remedy.

    Returns:
        The error, to raise.

    Examples:
        >>> from spanwise.errors import invalid_parameter
        >>> str(invalid_parameter("k", "is too large. Ask for fewer."))
        'k: is too large. Ask for fewer.'
    """
    return InputError("invalid_parameter", [Fault(field, message)])


def within(parent: str) -> AbstractContextManager[None]:
    """Reports the faults that are found inside a block as lying under another field.

    Args:
        parent: That field.

    Returns:
        A context manager.

    Examples:
        >>> from spanwise.errors import invalid_parameter, within
        >>> with within("metric"):
        ...     raise invalid_parameter("alpha", "is too large.")
        Traceback (most recent call last):
        spanwise.errors.InputError: metric.alpha: is too large.
    """
    return renaming(lambda field: f"{parent}.{field}")


@contextmanager
def renaming(rename: Callable[[str], str]) -> Iterator[None]:
    """Gives another field to each fault that is found inside the block.

    Args:
        rename: Takes a fault's field, and returns the name by which the caller knows it.

    Returns:
        A context manager.

    Examples:
        >>> from spanwise.errors import invalid_parameter, renaming
        >>> with renaming({"k": "n_clusters"}.get):
        ...     raise invalid_parameter("k", "is too large.")
        Traceback (most recent call last):
        spanwise.errors.InputError: n_clusters: is too large.
    """
    try:
        yield
    except InputError as error:
        moved = (Fault(rename(field), message) for field, message in error.faults)
        raise InputError(error.code, moved) from None


def quoted(text: str) -> str:
    """Makes a caller's text fit to stand in a message.

    Args:
        text: Any text.

    Returns:
        The text in quotes, on one line, and cut short if it is long.

    Examples:
        >>> from spanwise.errors import quoted
        >>> print(quoted("Oslo"))
        'Oslo'
    """
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def listed(names: Iterable[str], count: int = 0, most: int = MAX_FAULTS) -> str:
    """Lists a caller's names in a message.

    Args:
        names: The names.
        count: Their number, if `names` holds only the first few.
        most: How many to show.

    Returns:
        The names in quotes, and the number of those left out.

    Examples:
        >>> from spanwise.errors import listed
        >>> print(listed(["Jan", "Feb", "Mar"], most=2))
        'Jan', 'Feb' and 1 more
    """
    given = list(names)
    rest = max(count, len(given)) - most
    return ", ".join(map(quoted, given[:most])) + (f" and {rest:,} more" if rest > 0 else "")


def all_of(words: Sequence[str]) -> str:
    """`words` as a sentence lists them: a, b and c."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def counted(count: int, noun: str) -> str:
    """A `count` with its `noun`, such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(field: str, value: object, choices: Collection[str]) -> None:
    """Checks that an option is one of some words.

    Args:
        field: The option.
        value: What the caller gave.
        choices: The words.

    Raises:
        InputError: If it is none of them.

    Examples:
        >>> from spanwise.errors import check_choice
        >>> check_choice("format", "gif", ["svg", "png"])
        Traceback (most recent call last):
        spanwise.errors.InputError: format: 'gif' is not known. Use one of: svg, png.
    """
    if not isinstance(value, str) or value not in choices:
        raise invalid_parameter(
            field, f"{quoted(str(value))} is not known. Use one of: {', '.join(choices)}."
        )


def check_whole(field: str, value: object, least: int | None, most: float | None = None) -> None:
    """Refuses a `value` of `field` that is not a whole number from `least` to `most`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or (least is not None and int(cast(int, value)) < least):
        limit = "" if least is None else f" of at least {least}"
        raise invalid_parameter(field, f"must be a whole number{limit}.")
    if most is not None and int(cast(int, value)) > most:
        raise invalid_parameter(field, f"must be at most {most:,}.")


def check_list(field: str, value: object, wanted: str) -> None:
    """Refuses a `value` of `field` that is not a list. `wanted` ends the message: "of names".

    A mapping or a set can be iterated too, but not in the order that its owner meant.
    """
    if not np.iterable(value) or isinstance(value, Mapping | Set):
        raise invalid_parameter(field, f"must be a list {wanted}.")


def check_number(
    field: str,
    value: object,
    most: float | None,
    above: float | None = None,
    least: float | None = 0,
) -> None:
    """Refuses a `value` of `field` that is not a number from `least`, or `above`, to `most`."""
    number: Any = value.item() if isinstance(value, np.generic) else value
    lowest = -sys.float_info.max if least is None else least
    highest = sys.float_info.max if most is None else most
    is_number = isinstance(number, Real) and not isinstance(number, bool)
    if is_number and lowest <= number <= highest and (above is None or number > above):
        return
    wanted = "a finite number" if most is None else "a number"
    if above is not None:
        wanted += f" above {above:g}" if most is None else f" above {above:g}, up to {most:g}"
    elif least is not None:
        wanted += f" of at least {least:g}" if most is None else f" from {least:g} to {most:g}"
    elif most is not None:
        wanted += f" up to {most:g}"
    raise invalid_parameter(field, f"must be {wanted}.")


def check_k(k: int, count: int, field: str = "k") -> None:
    """Refuses a number of clusters `k` that `count` objects cannot have."""
    check_whole(field, k, 1)
    if k > count:
        raise invalid_parameter(
            field,
            f"is more than the number of objects, {count}. Ask for {count} clusters or fewer.",
        )
