"""Writes the Python reference from the docstrings of the public names. `make reference` runs it."""

import inspect
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from griffe import Docstring, DocstringSection, DocstringSectionKind

PAGES = {
    "reference.md": (
        "Python reference",
        "The [tutorial](tutorial.md) and the [guide](library.md) show how these fit together.",
        ["spanwise", "spanwise.tables", "spanwise.estimators", "spanwise.plots", "spanwise.export"],
    ),
    "reference-methods.md": (
        "Reference for declaring a method",
        "[Adding a method](architecture.md#adding-a-method) shows how these fit together.",
        ["spanwise.methods", "spanwise.options", "spanwise.file_options", "spanwise.errors"],
    ),
}
PUBLIC_MODULES = [name for _, _, modules in PAGES.values() for name in modules]

_NOTE = (
    "`make reference` writes this page from the docstrings. Its examples assume "
    "`import spanwise as sw` and `import numpy as np`."
)


def public_objects() -> Iterator[tuple[str, Any]]:
    """Each public function and class, under the first dotted name that it has."""
    seen = set()
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if (inspect.isfunction(value) or inspect.isclass(value)) and value not in seen:
                seen.add(value)
                yield f"{module.__name__}.{name}", value


def page(file: str) -> str:
    """The text of one of `PAGES`."""
    title, lead, modules = PAGES[file]
    contents, body = [], []
    for module in modules:
        own = {
            name.rpartition(".")[2]: value
            for name, value in public_objects()
            if name.rpartition(".")[0] == module
        }
        links = ", ".join(f"[`{name}`](#{name.lower()}{_kind_of(own[name])})" for name in own)
        contents.append(f"- `{module}`: {links}")
        body += [f"## {module}", inspect.getdoc(import_module(module)).partition("\n\n")[0]]
        for name, value in own.items():
            body += [f"### {name}{_kind_of(value).replace('-', ' ')}", *_describe(name, value)]
    return "\n\n".join([f"# {title}", f"{lead} {_NOTE}", "\n".join(contents), *body]) + "\n"


def _kind_of(value: Any) -> str:
    """Keeps the headings of `KMeans` and `kmeans` apart."""
    return "-class" if inspect.isclass(value) else ""


def _describe(name: str, value: Any) -> Iterator[str]:
    docstring = inspect.getdoc(value)
    if not inspect.isclass(value) or "Args:" in docstring:
        call = textwrap.fill(name + _signature(value), 96, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    yield from map(_markdown, _sections(docstring))
    if inspect.isclass(value):
        yield from _members(value)


def _members(owner: type) -> Iterator[str]:
    """Those that a line describes are listed together, and the others follow in full."""
    listed, described = [], []
    for name, member in vars(owner).items():
        is_routine = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        is_property = isinstance(member, property) or hasattr(member, "attrname")
        if name.startswith("_") or not (is_routine or is_property):
            continue
        member = getattr(owner, name)
        docstring = inspect.getdoc(member)
        if "sklearn" in getattr(member, "__module__", "") or name.startswith("set_"):
            continue
        shown = name + (_signature(member) if is_routine else "")
        if "Args:" in docstring:
            described.append(f"#### `{owner.__name__}.{shown}`")
            described += map(_markdown, _sections(docstring))
        else:
            listed.append(f"| `{shown}` | {_cell(docstring)} |")
    if listed:
        yield "\n".join(["| Member | Meaning |", "|---|---|", *listed])
    yield from described


def _signature(value: Any) -> str:
    """Without annotations, and with a function that is a default shown by its name."""
    parameters = []
    for each in inspect.signature(value).parameters.values():
        if inspect.isfunction(each.default):
            each = each.replace(default=_Name(each.default.__name__))
        if each.name != "self":
            parameters.append(each.replace(annotation=each.empty))
    return str(inspect.Signature(parameters))


class _Name(str):
    __repr__ = str.__str__


def _sections(docstring: str) -> list[DocstringSection]:
    single_result = {"returns_multiple_items": False, "returns_named_value": False}
    return Docstring(docstring).parse("google", warnings=False, **single_result)


def _markdown(section: DocstringSection) -> str:
    match section.kind:
        case DocstringSectionKind.text:
            return section.value
        case DocstringSectionKind.examples:
            return "\n\n".join(
                text if kind == DocstringSectionKind.text else f"```pycon\n{text}\n```"
                for kind, text in section.value
            )
        case DocstringSectionKind.parameters | DocstringSectionKind.attributes:
            rows = [f"| `{each.name}` | {_cell(each.description)} |" for each in section.value]
            title = section.kind.value.removesuffix("s").capitalize()
            return "\n".join([f"| {title} | Meaning |", "|---|---|", *rows])
        case DocstringSectionKind.raises:
            said = [f"`{each.annotation}`: {_cell(each.description)}" for each in section.value]
            return f"**Raises** {' '.join(said)}"
    text = " ".join(_cell(each.description) for each in section.value)
    return f"**{section.kind.value.capitalize()}:** {text}"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    for file in PAGES:
        Path(__file__).with_name(file).write_text(page(file))
