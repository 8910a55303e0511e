"""The errors and warnings that dcomp raises on purpose, and the phrases that their messages share.

A message names Python arguments in backticks, such as `skip_bad=True` or `columns=`, and never a flag.
The command line and job files put their own words in their place.
"""

import importlib
import itertools
import json
import os
import sys
import warnings
from collections.abc import Collection
from numbers import Integral
from types import FrameType, ModuleType


class DcompError(Exception):
    """An expected failure, with a message that is meant for the user."""


class InputError(DcompError, ValueError):
    """Bad input or wrong usage. The command line exits with status 2."""


class DcompWarning(UserWarning):
    """The work went on, but the user should know something about its result."""


def warn(message: str) -> None:
    """Warn at the caller's line, the first one outside dcomp and its `with` blocks."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("dcomp.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DcompWarning, stacklevel=level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DcompError(f"This needs the {extra} extra, for {module}. {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    return f'Install it with: pip install ".[{extra}]", in a clone of dcomp.'


def check_type(value: object, expected: type | tuple[type, ...], what: str) -> None:
    """Name a likely slip, such as a table passed where its scores belong."""
    if not isinstance(value, expected):
        raise InputError(f"This needs {what}, not {type(value).__name__}.")


def check_count(
    what: str, value: object, least: int = 1, *, most: int | None = None, optional: bool = False
) -> None:
    if not ((optional and value is None) or (isinstance(value, Integral) and int(value) >= least)):
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and isinstance(value, Integral) and int(value) > most:
        raise InputError(f"{what} is limited to {most:,}, not {int(value):,}.")


def name_some(ids: Collection[object], limit: int = 5) -> str:
    """The first few ids, for a message."""
    named = ", ".join(str(item) for item in itertools.islice(ids, limit))
    return named if len(ids) <= limit else f"{named} and {len(ids) - limit:,} more"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def arguments(**values: object) -> str:
    """Keyword arguments for a message, such as `kind="triplet", choice="key"`. Values may hold any text."""
    return f"`{', '.join(_keywords(values))}`"


def read_call(source: object, **options: object) -> str:
    """A whole call of `dcomp.read` to copy. The command line shows the running command with these options."""
    return f"`dcomp.read({', '.join([_literal(source), *_keywords(options)])})`"


def _keywords(values: dict[str, object]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in values.items()]


def _literal(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return json.dumps(os.fspath(value), ensure_ascii=False).replace("`", r"\u0060")
    if isinstance(value, list | tuple):
        # A tuple inside a list is a condition, which stays a tuple.
        parts = (f"({_literal(each)[1:-1]})" if isinstance(each, tuple) else _literal(each) for each in value)
        return f"[{', '.join(parts)}]"
    return str(value)
