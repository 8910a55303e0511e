"""What programs may rely on. Lines are added to public_surface.txt, and never removed."""

import ast
import importlib
import inspect
from pathlib import Path

import typer

import dcomp
from dcomp.fronts.cli.app import build_app

LISTED = Path(__file__).with_name("public_surface.txt")
DOCS = Path(__file__).parents[1] / "docs"
# What `Comparisons` has from `Table` for the methods' own use.
INTERNAL = {"first_pass", "known_rows", "unchecked"}


def public_names():
    for package in ("dcomp", "dcomp.datasets", "dcomp.metrics", "dcomp.oracles", "dcomp.plot"):
        module = importlib.import_module(package)
        for name in module.__all__:
            if not inspect.ismodule(value := getattr(module, name)):
                yield f"{package}.{name}", value


def arguments(name, function):
    parameters = inspect.signature(function).parameters.values()
    for position, parameter in enumerate(each for each in parameters if each.name != "self"):
        if parameter.kind == parameter.VAR_KEYWORD:
            yield f"{name}(**{parameter.name})"
            continue
        yield f"{name}({parameter.name}{'=' if parameter.kind == parameter.KEYWORD_ONLY else f' at {position}'})"


def surface():
    for name, value in public_names():
        yield name
        if not inspect.isclass(value):
            yield from arguments(name, value)
            continue
        ours = [vars(base) for base in value.__mro__ if base.__module__.startswith("dcomp")]
        if value is not dcomp.Comparisons and any("__init__" in members for members in ours):
            yield from arguments(name, value)
        # scikit-learn adds its own set_*_request methods to each estimator.
        for member in {
            each for members in ours for each in members if not each.startswith(("_", "set_"))
        } - INTERNAL:
            yield f"{name}.{member}"
            if inspect.isroutine(method := getattr(value, member)):
                yield from arguments(f"{name}.{member}", method)
    for name, command in commands().items():
        yield f"dcomp {name}"
        yield from (f"dcomp {name} {flag}" for flag in flags(command))


def commands():
    return typer.main.get_command(build_app()).commands


def flags(command):
    return [
        flag
        for each in command.params
        for flag in [*each.opts, *each.secondary_opts]
        if flag.startswith("--")
    ]


def test_the_public_surface_is_the_listed_one():
    listed, found = set(LISTED.read_text().splitlines()), set(surface())
    assert sorted(listed - found) == [], "programs rely on these"
    assert sorted(found - listed) == [], "list these, if they are meant to last"


def test_the_manual_names_everything_public():
    api, usage = (DOCS / "api.md").read_text(), (DOCS / "commands.md").read_text()
    assert [name for name, _ in public_names() if f"`{name.split('.')[-1]}" not in api] == []
    words = [word for name, command in commands().items() for word in (f"`{name}", *flags(command))]
    assert sorted({word for word in words if word not in usage}) == []


def test_no_kernel_module_imports_dask_or_pandas():
    sources = {path: path.read_text() for path in Path(dcomp.__file__).parent.rglob("*.py")}
    kernels = {path: source for path, source in sources.items() if "\n@kernel" in source}
    assert kernels
    for path, source in kernels.items():
        imports = [
            ast.unparse(node)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        heavy = ("dask", "distributed", "pandas", "dcomp.base.runtime.tasks")
        assert not [line for line in imports if line.split()[1].startswith(heavy)], path
