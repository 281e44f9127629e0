"""Options, each declared once for the library, HTTP and the command line.

An option is a field of a dataclass, made by `option`. Its annotation gives its type: `int`,
`float`, `bool`, `str`, `Choices`, `Metric`, `Model` or `Intervals`, or a list of one of them.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, wraps
from types import NoneType
from typing import (
    Annotated,
    Any,
    Concatenate,
    NamedTuple,
    Self,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from spanwise.errors import check_choice, check_list, check_number, check_whole, invalid_parameter

__all__ = ["REQUIRED", "Choices", "Option", "Options", "option", "options_of", "taking"]

REQUIRED: Any = MISSING
"""The `default` of an option that must be given."""


@dataclass(frozen=True, eq=False)
class Choices:
    """The words that an option may be, written as `Annotated[str, Choices(name, values)]`.

    Attributes:
        name: The name of their type in the OpenAPI document.
        values: The words.

    Examples:
        >>> from spanwise.options import Choices
        >>> Choices("Side", ("lower", "upper")).values
        ('lower', 'upper')
    """

    name: str
    values: Collection[str]


class Option(NamedTuple):
    """What an interface needs to know to offer an option.

    Attributes:
        name: Its name, which is the same in every interface.
        kind: Its type, or that of its items: a class such as `int` or `Metric`, or `Choices`.
        is_list: Whether it holds a list.
        default: Its value if it is not given, or `REQUIRED`.
        help: What it means, and its default.
        least: The lowest number that it may be.
        above: Or a number that it must be above.
        most: The highest number that it may be.

    Examples:
        >>> from spanwise.options import options_of
        >>> [(each.name, each.kind) for each in options_of(sw.Shape) if each.is_list]
        [('params', <class 'float'>)]
    """

    name: str
    kind: Any
    is_list: bool
    default: Any
    help: str
    least: int | None = None
    above: float | None = None
    most: float | None = None


def option(
    help: str,
    default: Any = None,
    *,
    least: int | None = None,
    above: float | None = None,
    most: float | None = None,
) -> Any:
    """Declares an option, as a field of a dataclass.

    Args:
        help: What it means, in a sentence or two. The default is added to it.
        default: Its value if it is not given, or `REQUIRED`.
        least: The lowest number that it, or each of its items, may be.
        above: Or a number that it must be above.
        most: The highest number that it may be.

    Returns:
        The field.

    Examples:
        >>> from spanwise.options import option
        >>> option("Restarts.", 10, least=1).metadata["help"]
        'Restarts. Default 10.'
    """
    if isinstance(default, str | int | float) and default is not False:
        help += f" Default {default}."
    elif isinstance(default, tuple) and default:
        help += f" Default {', '.join(map(str, default))}."
    return field(
        default=default, metadata={"help": help, "least": least, "above": above, "most": most}
    )


def options_of(declaring: type) -> list[Option]:
    """Lists the options that a dataclass declares.

    Args:
        declaring: The dataclass.

    Returns:
        Its options, in order.

    Examples:
        >>> from spanwise.options import options_of
        >>> [each.name for each in options_of(sw.Shape)]
        ['name', 'params']
    """
    return list(_read_options(declaring))


@cache
def _read_options(declaring: Any) -> tuple[Option, ...]:
    annotations = get_type_hints(declaring, include_extras=True)
    return tuple(
        Option(each.name, *_read_type(annotations[each.name]), each.default, **each.metadata)
        for each in fields(declaring)
        if "help" in each.metadata
    )


def _read_type(annotation: Any) -> tuple[Any, bool]:
    """An option's `kind` and `is_list`. Of a union, a sequence counts, or else the first type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        members = [_read_type(member) for member in arguments if member is not NoneType]
        lists = [(kind, is_list) for kind, is_list in members if is_list]
        return (lists or members)[0]
    if origin in (Sequence, list):
        return _read_type(arguments[0])[0], True
    if origin is Annotated:
        return arguments[1], False
    if origin is not None:
        raise TypeError(f"An option cannot be {annotation}. Use a class, a list, or Choices.")
    return annotation, False


@dataclass
class Options:
    """The base of a dataclass of options. Making one checks its choices and its limits.

    Examples:
        >>> from dataclasses import dataclass
        >>> from spanwise.options import Options, option
        >>> @dataclass
        ... class Restarting(Options):
        ...     n_init: int = option("Restarts.", 10, least=1)
        >>> Restarting(n_init=0)
        Traceback (most recent call last):
        spanwise.errors.InputError: n_init: must be a whole number of at least 1.
    """

    def __post_init__(self) -> None:
        for each in _read_options(type(self)):  # type: ignore[arg-type]
            value = getattr(self, each.name)
            if value is None and each.default is None:
                continue
            if each.is_list:
                check_list(each.name, value, "of values")
                items = enumerate(value)
                value = tuple(_checked(each, f"{each.name}[{at}]", item) for at, item in items)
            else:
                value = _checked(each, each.name, value)
            setattr(self, each.name, value)

    @classmethod
    def offered(cls) -> list[Option]:
        """The options that every interface offers."""
        return options_of(cls)

    @classmethod
    def from_arguments(cls, *arguments: Any, **keywords: Any) -> Self:
        """Makes it from a caller's `arguments` and `keywords`, which may name any `offered`."""
        return cls(*arguments, **keywords)


def _checked(declared: Option, place: str, value: Any) -> Any:
    """One value or item of an option. A number becomes a Python number."""
    if isinstance(declared.kind, Choices):
        check_choice(place, value, declared.kind.values)
    elif declared.kind is bool and not isinstance(value, bool | np.bool_):
        raise invalid_parameter(place, "must be true or false.")
    elif declared.kind is int:
        check_whole(place, value, declared.least, declared.most)
        return int(value)
    elif declared.kind is float:
        check_number(place, value, declared.most, declared.above, declared.least)
        return float(value)
    return value


def taking[**KeywordsT, OptionsT: Options, SubjectT, ResultT](
    options_type: Callable[KeywordsT, OptionsT],
) -> Callable[
    [Callable[[SubjectT, OptionsT], ResultT]], Callable[Concatenate[SubjectT, KeywordsT], ResultT]
]:
    """Spells out a function's `options` parameter, in its signature and in its docstring.

    Args:
        options_type: The dataclass of options.

    Returns:
        A decorator for a function of `(subject, options)`. The `Args:` of that function's docstring
        describe the subject, and the options' help is added to them.

    Examples:
        >>> from dataclasses import dataclass
        >>> from spanwise.options import Options, option, taking
        >>> @dataclass
        ... class Repeating(Options):
        ...     times: int = option("How often.", 2, least=0)
        >>> @taking(Repeating)
        ... def repeat(text, options):
        ...     return text * options.times
        >>> repeat("ab"), repeat("ab", times=3)
        ('abab', 'ababab')
    """
    declaring = cast(type[OptionsT], options_type)

    def decorate(
        function: Callable[[SubjectT, OptionsT], ResultT],
    ) -> Callable[Concatenate[SubjectT, KeywordsT], ResultT]:
        own = inspect.signature(function)
        subject, _ = own.parameters.values()

        @wraps(function)
        def public(*arguments: Any, **keywords: Any) -> ResultT:
            if not arguments and subject.name not in keywords:
                raise TypeError(f"{function.__name__}() is missing its {subject.name}.")
            first, *rest = arguments or [keywords.pop(subject.name)]
            try:
                options = declaring.from_arguments(*rest, **keywords)
            except TypeError as error:  # which names the dataclass, unknown to the caller
                message = re.sub(r"^[\w.<>]+(?=\(\))", function.__name__, str(error))
                raise TypeError(message) from None
            return function(first, options)

        parameters = _parameters_of(declaring)
        vars(public)["__signature__"] = own.replace(parameters=[subject, *parameters])
        public.__doc__ = _with_help(inspect.getdoc(function) or "", declaring, parameters)
        return public

    return decorate


def python_only(help: str, default: Any = None, *, is_rest: bool = False) -> Any:
    """A keyword that only Python callers have. With `is_rest` it stands for `**keywords`."""
    return field(default=default, kw_only=True, metadata={"python_help": help, "is_rest": is_rest})


def _parameters_of(declaring: Any) -> list[inspect.Parameter]:
    """The options, and after them what is for Python alone."""
    own = inspect.signature(declaring).parameters
    offered, python_alone, rest = [], [], []
    for each in fields(declaring):
        if "help" in each.metadata:
            offered.append(own[each.name])
        elif each.metadata.get("is_rest"):
            rest.append(inspect.Parameter(each.name, inspect.Parameter.VAR_KEYWORD, annotation=Any))
        else:
            python_alone.append(own[each.name])
    return sorted(offered + python_alone + rest, key=lambda parameter: parameter.kind)


def _with_help(docstring: str, declaring: Any, parameters: list[inspect.Parameter]) -> str:
    """`docstring`, with a line for each of `parameters` at the end of its `Args:`."""
    helps = {each.name: each.metadata.get("python_help", "") for each in fields(declaring)}
    for each in options_of(declaring):
        helps[each.name] = each.help
        if isinstance(each.kind, Choices) and each.kind.values:
            helps[each.name] += f" One of {', '.join(f'`{word}`' for word in each.kind.values)}."
    lines = []
    for parameter in parameters:
        stars = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
        line = f"{stars}{parameter.name}: {helps[parameter.name]}"
        lines += textwrap.wrap(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    before, title, after = docstring.partition("Args:\n")
    subject, gap, later_sections = after.partition("\n\n")
    return before + title + "\n".join([subject, *lines]) + gap + later_sections
