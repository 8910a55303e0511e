"""Other packages reach the space only through a few of its modules, and use none of its private members."""

import ast
import importlib.util
from pathlib import Path

import dcomp
from dcomp.data.oracles.base import MetricOracle

PACKAGE = dcomp.Space.__module__.rpartition(".")[0]
INTERFACE = {"estimator", "posterior", "item_map", "fitting", "terms", "guessing", "features"}
FOLDER = Path(importlib.util.find_spec(PACKAGE).origin).parent


def parsed(paths):
    return {path: list(ast.walk(ast.parse(path.read_text()))) for path in paths}


def is_own(node):
    return isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")


def private_names(nodes):
    """Those that a file defines as functions, methods or attributes."""
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and is_own(node)}
    return {name for name in names if name.startswith("_") and not name.startswith("__")}


def imported(node):
    """Each dotted name that a statement imports from the space, without the package."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        names = (start + alias.name for alias in node.names)
        yield from (
            name.split(".")[PACKAGE.count(".") + 1 :] for name in names if name.startswith(f"{PACKAGE}.")
        )


def trespasses(nodes, private):
    for node in nodes:
        for module, *rest in imported(node):
            inner = rest and (
                len(rest) > 1 or rest[0].startswith("_") or (FOLDER / module / f"{rest[0]}.py").exists()
            )
            if module not in INTERFACE or inner:
                yield ".".join([module, *rest])
        if isinstance(node, ast.Attribute) and node.attr in private and not is_own(node):
            yield node.attr


def test_other_packages_keep_to_the_interface():
    files = parsed(Path(dcomp.__file__).parent.rglob("*.py"))
    outside = {path: nodes for path, nodes in files.items() if not path.is_relative_to(FOLDER)}
    # What every oracle has is not the space's own.
    private = private_names(files[FOLDER / "estimator.py"] + files[FOLDER / "posterior.py"]) - set(
        dir(MetricOracle)
    )
    found = {
        str(path): list(trespasses(nodes, private - private_names(nodes))) for path, nodes in outside.items()
    }
    assert [(name, each) for name, each in found.items() if each] == []

    bad = f"from {PACKAGE}.model import Model; from {PACKAGE}.fitting import search; space._model"
    assert list(trespasses(ast.walk(ast.parse(bad)), private)) == ["model.Model", "fitting.search", "_model"]
