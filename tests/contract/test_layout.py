"""The rules of docs/architecture.md that import-linter cannot state."""

import ast
import doctest
import inspect
from collections import Counter
from importlib import import_module

import numpy as np
import pytest

import spanwise as sw
from docs.make_reference import PUBLIC_MODULES, public_objects
from tests.live import ROOT

CORE, SERVICE = ROOT / "core/spanwise", ROOT / "service/spanwise_service"
PUBLIC = {name: set(import_module(name).__all__) for name in PUBLIC_MODULES}
KERNELS = {"kernel", "subroutine", "reduction", "inlined"}

each_public_object = pytest.mark.parametrize(
    "public", [pytest.param(value, id=name) for name, value in public_objects()]
)


def nodes_in(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            yield path.relative_to(ROOT), node


def names_from_the_core(path):
    """Each (module, name) of the core that a file imports, or reaches through a module."""
    nodes, modules, used = list(ast.walk(ast.parse(path.read_text()))), {}, []
    for node in nodes:
        if isinstance(node, ast.Import):
            for each in node.names:
                if each.name.partition(".")[0] == "spanwise":
                    used.append((each.name, None))
                    modules[each.asname or each.name] = each.name
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "spanwise":
            for each in node.names:
                if f"{node.module}.{each.name}" in PUBLIC:
                    modules[each.asname or each.name] = f"{node.module}.{each.name}"
                else:
                    used.append((node.module, each.name))
    for node in nodes:
        is_reached = isinstance(node, ast.Attribute) and ast.unparse(node.value) in modules
        if is_reached and ast.unparse(node) not in modules:
            used.append((modules[ast.unparse(node.value)], node.attr))
    return used


def test_the_service_uses_only_the_cores_public_names():
    used = [
        (path.name, *each) for path in SERVICE.rglob("*.py") for each in names_from_the_core(path)
    ]
    assert ("file_work.py", "spanwise.tables", "aggregate") in used
    private = [
        (file, module, name)
        for file, module, name in used
        if module not in PUBLIC or (name and name not in PUBLIC[module])
    ]
    assert private == []


def test_no_two_modules_have_the_same_name():
    paths = [*CORE.rglob("*.py"), *SERVICE.rglob("*.py")]
    names = Counter(path.parent.name if path.stem == "__init__" else path.stem for path in paths)
    assert [name for name, count in names.items() if count > 1] == []


def kernels():
    return [
        node
        for _, node in nodes_in(CORE)
        if isinstance(node, ast.FunctionDef)
        and KERNELS & set(map(ast.unparse, node.decorator_list))
    ]


def test_every_kernel_says_what_it_computes():
    assert len(kernels()) > 100
    assert [each.name for each in kernels() if not ast.get_docstring(each)] == []


def test_no_kernel_has_a_whole_power_whose_rounding_would_follow_the_order_of_compiling():
    powers = [
        (each.name, ast.unparse(node))
        for each in kernels()
        for node in ast.walk(each)
        if isinstance(getattr(node, "op", None), ast.Pow) and isinstance(node.right, ast.Constant)
    ]
    assert powers == []


@each_public_object
def test_a_public_name_describes_its_parameters_and_its_result(public):
    docstring = inspect.getdoc(public)
    if inspect.isclass(public):
        members = (getattr(public, name) for name in vars(public) if not name.startswith("_"))
        assert [
            each for each in members if inspect.isroutine(each) and not inspect.getdoc(each)
        ] == []
        return
    signature = inspect.signature(public)
    assert [name for name in signature.parameters if f"{name}: " not in docstring] == []
    if signature.return_annotation is not None:
        assert "Returns:" in docstring or "Yields:" in docstring


@each_public_object
def test_a_public_name_has_an_example_that_runs(public, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert ">>> " in public.__doc__
    runner, finder = doctest.DocTestRunner(), doctest.DocTestFinder()
    for example in finder.find(public, module=False, globs={"sw": sw, "np": np}):
        assert runner.run(example).failed == 0
