"""Cells that hold lists or objects, and the dotted names that lead into them.

In `annotations.result.1.value`, each step names a field of an object, or counts a list's elements from 1.
A step that names a field of a list goes into each of its elements.
"""

import ast
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from dcomp.data.table.kinds import fold
from dcomp.errors import InputError

DEEPEST = 32
"""The most levels of a cell that a dotted name goes through."""

# Numbers keep their digits, because they may be ids.
JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

_LONGEST_PYTHON_CELL = 2**16
_SPELLED = {"space": " ", "tab": "\t", "\\t": "\t"}


class Each(list[Any]):
    """The values that a dotted name found in the elements of a list, one for each."""


def parse(cell: Any) -> Any:
    """The list or object that a text spells, in JSON or as Python prints it. Any other cell stays as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell
    try:
        return JSON.decode(cell)
    except (ValueError, RecursionError):
        pass
    try:  # PsychoPy and pandas write ['left'].
        value = ast.literal_eval(cell.strip()) if len(cell) <= _LONGEST_PYTHON_CELL else cell
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
    return value if isinstance(value, list | dict) else cell


def split(cell: Any, separator: str) -> Any:
    """The values of a text with a separator between them. NumPy's `['a' 'b']` has spaces between its values."""
    if not isinstance(cell, str):
        return cell
    text, separator = cell.strip(), _SPELLED.get(separator, separator)
    bracketed = text.startswith("[") and text.endswith("]")
    text = text[1:-1] if bracketed else text
    values = text.split(None if separator == " " else separator) if text else []
    return [value.strip().strip("'\"") if bracketed else value.strip() for value in values]


def follow(value: Any, path: Sequence[str], depth: int = 0, in_list: bool = False) -> Any:
    """The value at the end of a path, or None. The first list that the path goes through gives an `Each`."""
    if not path:
        return value
    value = parse(value)  # JATOS and jsPsych put JSON inside JSON text.
    if depth >= DEEPEST:
        return None
    if isinstance(value, dict):
        for size in range(1, len(path) + 1):  # A field's own name may have dots.
            name = ".".join(path[:size])
            key = (
                name if name in value else next((key for key in value if fold(str(key)) == fold(name)), None)
            )
            if key is not None:
                return follow(value[key], path[size:], depth + 1, in_list)
    elif isinstance(value, list) and path[0].isdecimal() and len(path[0]) < 10:
        number = int(path[0])
        return follow(value[number - 1], path[1:], depth + 1, in_list) if 0 < number <= len(value) else None
    elif isinstance(value, list):
        found = [follow(element, path, depth + 1, True) for element in value]
        if not in_list:
            return Each(found)
        found = [each for each in found if each is not None]
        return found if len(found) > 1 else next(iter(found), None)
    return None


def leaves(cells: Iterable[Any], name: str) -> dict[str, list[str]]:
    """The dotted names that lead into a column's cells, each with the values that it finds as text."""
    found: dict[str, list[str]] = {}
    for cell in cells:
        for dotted, value in _leaves(cell, name, 0):
            found.setdefault(dotted, []).append(to_text(value))
    return found


def _leaves(value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    value = parse(value)
    if depth >= DEEPEST:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}", depth + 1)
    elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
        for element in value:
            yield from _leaves(element, name, depth + 1)
    else:
        yield name, value


def to_text(value: Any) -> str:
    """A value as a text file would hold it: lists and objects as JSON, and nothing for a missing one."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | dict | tuple | bool):
        try:
            return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
        except RecursionError:
            raise InputError("A cell is nested too deeply to be read.") from None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
