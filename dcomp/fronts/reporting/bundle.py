"""Joins the modules in script/ into one script, so that dcomp needs no JavaScript tools.

They keep to two forms, `import { a, b } from "./file.js";` and `export` before a declaration. Each module
becomes a function of its own, which returns what it exports.
"""

import graphlib
import re
from importlib import resources

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)


def bundled_script() -> str:
    files = resources.files(__package__).joinpath("script").iterdir()
    sources = {file.name[:-3]: file.read_text("utf-8") for file in files if file.name.endswith(".js")}
    imports = {name: [module for _, module in _IMPORT.findall(sources[name])] for name in sorted(sources)}
    modules = [_enclosed(name, sources[name]) for name in graphlib.TopologicalSorter(imports).static_order()]
    return "\n".join(["const modules = {};", *modules])


def _enclosed(name: str, source: str) -> str:
    body = _EXPORT.sub("", _IMPORT.sub(r"const \1 = modules.\2;", source))
    return f"modules.{name} = (() => {{\n{body}return {{ {', '.join(_EXPORT.findall(source))} }};\n}})();"
